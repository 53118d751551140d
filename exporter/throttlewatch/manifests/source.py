"""What a source is, how it may be built, and how it fails."""

import os
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from throttlewatch.errors import UserError
from throttlewatch.manifests.yamltext import documents
from throttlewatch.manifests.yamltree import TextError

STANDARD_INPUT = "standard input"


class Source(NamedTuple):
    """Something that gives manifests. A leftover is a file beside a kustomization, unused by it."""

    kind: Literal["file", "kustomization", "component", "chart", "helmfile", "leftover"]
    path: str  # a file or "-"; the folder of a kustomization; a chart's folder or archive
    file: str  # what to point at: the file itself, the kustomization's file, or Chart.yaml

    def spelled(self, absolute: str) -> str:
        """A file that it uses, as a relative path if the user gave one."""
        return absolute if os.path.isabs(self.path) else os.path.relpath(absolute)


class Capabilities(NamedTuple):
    """What a chart can ask about the cluster."""

    version: str  # empty for helm's own
    apis: Sequence[str]  # such as apps/v1, and apps/v1/Deployment


class BuildOptions(NamedTuple):
    """What the user has asked of kustomize and helm."""

    namespace: str = "default"
    values: Sequence[str] = ()  # files, for a chart
    allow_remote: bool = False
    kustomize_arguments: Sequence[str] = ()
    helm_arguments: Sequence[str] = ()
    capabilities: Capabilities | None = None  # of the cluster, where that is known


class SourceError(UserError):
    """A file, or a part of one, that could not be read or built."""

    def __init__(self, file: str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{file}, line {line}: {cause}" if line else f"{file}: {cause}")
        self.file, self.cause, self.line = file, cause, line


def values_in(text: str, file: str) -> list[Any]:
    """The documents of a file that must be sound throughout."""
    found = []
    for document in documents(text):
        if isinstance(document, TextError):
            raise SourceError(file, str(document), document.line)
        if document.value is not None:
            found.append(document.value)
    return found


class Skipped(NamedTuple):
    """A file, a build or an object that no check has seen."""

    file: str
    line: int | None
    cause: str
    unreadable: bool  # or it was read, and is of no kind that can be checked

    @property
    def reason(self) -> str:
        return str(SourceError(self.file, self.cause, self.line))
