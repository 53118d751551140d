"""Pods and the node from JSON files, in place of the API."""

import json
import os
from typing import Any

import structlog

from throttlewatch.errors import UserError
from throttlewatch.kube.model.pods import Pod, parse_pod
from throttlewatch.kube.node import Node, parse_node
from throttlewatch.text import one_line

MAX_FILE_BYTES = 64 * 2**20

log = structlog.get_logger()


class PodFile:
    """A PodList that is read again when it changes. Once running, a bad edit loses nothing."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._problem: str | None = None
        self._stamp = self._stat()
        self.pods = self._load()

    def refresh(self) -> None:
        """Raises UserError for as long as the file is bad."""
        if (stamp := self._stat()) != self._stamp:
            self._stamp = stamp
            try:
                self.pods, self._problem = self._load(), None
            except UserError as error:
                self._problem = f"keeping the pods read before: {error}"
        if self._problem:
            raise UserError(self._problem)

    def _stat(self) -> tuple[int, int, int] | None:
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _load(self) -> tuple[Pod, ...]:
        fix = "give --path.pods the output of 'kubectl get pods -A -o json'"
        document = _load_json(self._path, fix)
        if document.get("kind") == "Pod":
            items = [document]
        elif "items" in document and isinstance(document["items"], list | None):
            items = document["items"] or []
        else:
            raise UserError(f"{self._path} is not a PodList; {fix}")
        pods = []
        for position, item in enumerate(items, 1):
            try:
                pods.append(parse_pod(item))
            except ValueError as error:
                log.warning("skipping a pod", path=self._path, item=position, cause=str(error))
        return tuple(pods)


def load_node(path: str) -> Node:
    fix = "give --path.node the output of 'kubectl get node NAME -o json'"
    try:
        return parse_node(_load_json(path, fix))
    except ValueError as error:
        raise UserError(f"cannot use {path}: {error}; {fix}") from None


def _load_json(path: str, fix: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UserError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB; list one node only")
        document = json.loads(data)  # from bytes it detects UTF-16 and byte order marks
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; {fix}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {one_line(error)}; {fix}") from None
    if not isinstance(document, dict):
        raise UserError(f"{path} holds no Kubernetes object; {fix}")
    return document
