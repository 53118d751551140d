"""Objects from files, folders and standard input."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from throttlewatch.audit.inventory import Inventory
from throttlewatch.audit.objects import CLUSTER_WIDE, KINDS, Object
from throttlewatch.audit.parts import complaint
from throttlewatch.audit.work import BASE_STEPS, STEPS_PER_BYTE, WorkLimit
from throttlewatch.audit.yamltext import MAX_DEPTH, Path, TextError, documents, line_of
from throttlewatch.errors import UserError

MAX_FILE_BYTES = 256 * 2**20
_SUFFIXES = (".yaml", ".yml", ".json")
# Without any of a kind, files say nothing of it. No ResourceQuota or LimitRange is an answer.
_UNKNOWN_IF_ABSENT = ("Node", "Pod", "Service", "PodDisruptionBudget", "PriorityClass", "Event")


def read_manifests(sources: Sequence[str], namespace: str) -> Inventory:
    objects: list[Object] = []
    recognised, work = 0, WorkLimit(BASE_STEPS)
    for path in (file for source in sources for file in _files(source)):
        name = "standard input" if path == "-" else path
        text = _text(path)
        work.allowed += STEPS_PER_BYTE * len(text)
        try:
            for number, document in enumerate(documents(text, work)):
                for raw, place in _flattened(document, (number,)):
                    work.spend(20 + len(place), "read objects")
                    recognised += 1
                    if found := _object(raw, place, name, text):
                        objects.append(found)
        except TextError as error:
            near = "".join(text.split("\n")[max(0, error.line - 2) : error.line])
            hint = "; render it with 'helm template' first" if "{{" in near else ""
            raise UserError(f"{name}, line {error.line}: {error}{hint}") from None
    if not recognised:
        where = ", ".join("standard input" if each == "-" else each for each in sources)
        raise UserError(f"found no Kubernetes object in {where}; each needs a kind")
    for each in objects:
        if each.kind not in CLUSTER_WIDE:
            each.metadata.namespace = each.metadata.namespace or namespace
    # A Pod that someone wrote tells nothing of what runs.
    present = {each.kind for each in objects if each.kind != "Pod" or each.status.phase}
    lacking = {
        kind: f"the files hold no {kind}" for kind in _UNKNOWN_IF_ABSENT if kind not in present
    }
    return Inventory(objects, lacking, live=False, work=work)


def _files(source: str) -> Iterator[str]:
    if not os.path.isdir(source):
        yield source
        return

    def refuse(error: OSError) -> None:
        raise UserError(f"cannot read {error.filename}: {error.strerror}; check its mode")

    for folder, folders, names in os.walk(source, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        wanted = (n for n in sorted(names) if n.lower().endswith(_SUFFIXES) and n[0] != ".")
        yield from (os.path.join(folder, name) for name in wanted)


def _text(path: str) -> str:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check -f") from None
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB; split it")
    # Joined files leave byte order marks in the middle. A stray Latin-1 byte is in a comment.
    return data.decode(json.detect_encoding(data), errors="replace").replace("\ufeff", "")


def _flattened(raw: Any, path: Path, kind: str = "") -> Iterator[tuple[dict[str, Any], Path]]:
    if len(path) > MAX_DEPTH:
        raise TextError(1, f"it is nested deeper than {MAX_DEPTH} levels")
    if isinstance(raw, list):
        for index, item in enumerate(raw):
            yield from _flattened(item, (*path, index), kind)
    elif isinstance(raw, dict) and isinstance(own := raw.get("kind") or kind, str) and own:
        if own.endswith("List") and "items" in raw:
            yield from _flattened(raw["items"], (*path, "items"), own.removesuffix("List"))
        else:
            yield raw | {"kind": own}, path


def _object(raw: dict[str, Any], path: Path, file: str, text: str) -> Object | None:
    if raw["kind"] not in KINDS:
        return None
    resource, model = KINDS[raw["kind"]]
    version = raw.get("apiVersion")
    # Others reuse these names, such as Knative's Service.
    groups = (resource.rpartition("/")[0].partition("/")[0], "extensions")
    if isinstance(version, str) and version.rpartition("/")[0] not in groups:
        return None
    try:
        found = model.model_validate(raw | {"throttlewatch/file": file})
    except ValidationError as error:
        raise TextError(
            line_of(text, (*path, *error.errors()[0]["loc"])), complaint(error)
        ) from None
    if not found.metadata.name:
        raise TextError(line_of(text, path), f"this {found.kind} has no metadata.name")
    return found
