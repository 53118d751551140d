"""Kubeconfig files, read and merged by kubectl's rules. Errors never quote a value.

The `kubernetes` package's loader merges in another order, and skips fields that choose the user.
"""

import base64
import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import yaml

from throttlewatch.kube.model.pods import Json

T = TypeVar("T", str, bool, list[Any], dict[str, Any])
_KINDS = {str: "a string", bool: "true or false", list: "a list", dict: "a mapping"}


class KubeconfigError(Exception):
    """A kubeconfig that kubectl would refuse too."""


@dataclass(frozen=True)
class Section:
    """A mapping in a kubeconfig. As in Go, an absent field is its type's empty value."""

    title: str
    file: str
    fields: Json = field(repr=False)
    name: str = ""

    def error(self, problem: str) -> KubeconfigError:
        return KubeconfigError(f"{self.title} {problem}")

    def get(self, key: str, kind: type[T]) -> T:
        value = self.fields.get(key)
        if value is None:
            return kind()
        if not isinstance(value, kind):
            raise KubeconfigError(f"{key} of {self.title} must be {_KINDS[kind]}")
        return value

    def text(self, key: str) -> str:
        return self.get(key, str)

    def texts(self, key: str) -> list[str]:
        values = self.get(key, list)
        if not all(isinstance(value, str) for value in values):
            raise KubeconfigError(f"{key} of {self.title} must be a list of strings")
        return values

    def section(self, key: str) -> "Section":
        return Section(f"{key} of {self.title}", self.file, self.get(key, dict))

    def sections(self, key: str) -> list["Section"]:
        items = self.get(key, list)
        if not all(isinstance(item, dict) for item in items):
            raise KubeconfigError(f"{key} of {self.title} must be a list of mappings")
        return [Section(f"an entry in {key} of {self.title}", self.file, item) for item in items]

    def path(self, key: str) -> str:
        """A relative path starts at the file that holds it."""
        path = self.text(key)
        if "\0" in path:
            raise KubeconfigError(f"{key} of {self.title} is not a path")
        return os.path.abspath(os.path.join(os.path.dirname(self.file), path))

    def read(self, key: str) -> bytes:
        try:
            with open(self.path(key), "rb") as file:
                return file.read()
        except OSError as error:
            raise KubeconfigError(
                f"cannot read {key} {self.path(key)} of {self.title}: {error.strerror}"
            ) from None

    def file_or_data(self, key: str) -> bytes:
        encoded = self.text(f"{key}-data")
        if self.text(key):
            if encoded:
                raise self.error(f"has both {key} and {key}-data")
            return self.read(key)
        try:
            return base64.b64decode(encoded.replace("\r", "").replace("\n", ""), validate=True)
        except ValueError:
            raise KubeconfigError(f"{key}-data of {self.title} is not base64") from None


class Context(NamedTuple):
    """The cluster, the user and the namespace that a context joins."""

    name: str
    cluster: Section
    user: Section
    namespace: str


def load_context(paths: Sequence[str], wanted: str | None = None) -> Context:
    """The first file that has a name or a current context wins."""
    present = [path for path in paths if os.path.exists(path)]
    files = [read_file(path) for path in present or paths]
    if not any(file.fields for file in files):
        raise KubeconfigError("the file is empty")
    contexts, clusters, users = (named(files, kind) for kind in ("context", "cluster", "user"))
    name = wanted or next(filter(None, (file.text("current-context") for file in files)), "")
    if name not in contexts:
        lack = f"no context {name}" if name else "no current context"
        raise KubeconfigError(f"it has {lack}, only: {', '.join(contexts) or 'none'}")
    context = contexts[name]
    cluster, user = context.text("cluster"), context.text("user")
    if cluster not in clusters:
        raise context.error(f"names the cluster {cluster!r}, which is not defined")
    if user and user not in users:
        raise context.error(f"names the user {user!r}, which is not defined")
    nobody = Section("the user", context.file, {})
    namespace = context.text("namespace") or "default"
    return Context(name, clusters[cluster], users.get(user, nobody), namespace)


def named(files: Sequence[Section], kind: str) -> dict[str, Section]:
    merged: dict[str, Section] = {}
    for file in files:
        seen = set()
        for entry in file.sections(f"{kind}s"):
            if (name := entry.text("name")) in seen:
                raise file.error(f"defines the {kind} {name} twice")
            seen.add(name)
            fields = entry.get(kind, dict)
            merged.setdefault(name, Section(f"{kind} {name}", file.file, fields, name))
    return merged


def read_file(path: str) -> Section:
    try:
        with open(path, "rb") as file:
            document = parse(file.read())
    except OSError as error:
        raise KubeconfigError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise KubeconfigError(f"{path} has {error}") from None
    if not isinstance(document, dict | None) or (document or {}).get("kind", "Config") != "Config":
        raise KubeconfigError(f"{path} is not a kubeconfig")
    return Section(path, os.path.abspath(path), document or {})


def write_file(file: Section) -> None:
    """Replace it whole, under the lock file that kubectl takes. Raises OSError."""
    lock, target = f"{file.file}.lock", os.path.realpath(file.file)
    os.close(os.open(lock, os.O_CREAT | os.O_EXCL, 0))
    try:
        with tempfile.TemporaryDirectory(dir=os.path.dirname(target)) as directory:
            draft, before = os.path.join(directory, "config"), os.stat(target)
            with open(draft, "w", encoding="utf-8") as output:
                yaml.safe_dump(file.fields, output, sort_keys=False)
            os.chmod(draft, before.st_mode)
            if os.stat(draft).st_uid != before.st_uid:  # as under sudo
                os.chown(draft, before.st_uid, before.st_gid)
            os.replace(draft, target)
    finally:
        os.remove(lock)


class _Loader(yaml.SafeLoader):
    """Go's YAML leaves dates and a lone = as strings."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def parse(data: bytes) -> Any:
    """JSON, or the first YAML document. Raises ValueError, without the text: it may be a token."""
    try:
        return json.loads(data)  # PyYAML refuses JSON that is indented with tabs
    except (ValueError, RecursionError):
        pass
    try:
        return next(yaml.load_all(data, _Loader), None)
    except yaml.reader.ReaderError:
        raise ValueError("a control character, or text that is neither UTF-8 nor UTF-16") from None
    except (yaml.YAMLError, ValueError, LookupError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"broken YAML{f' in line {mark.line + 1}' if mark else ''}") from None
