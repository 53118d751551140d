"""An object from a file, checked against its model."""

from pydantic import ValidationError

from throttlewatch.manifests.documents import Manifest
from throttlewatch.manifests.objects import CLUSTER_WIDE, KINDS, Object
from throttlewatch.manifests.parts import complaint
from throttlewatch.manifests.source import SourceError

UNUSED = "no kustomization uses it, so it may be a patch"


def model_of(manifest: Manifest, namespace: str) -> Object:
    """In that namespace, unless it names one. Raises SourceError."""
    raw, file, line_of = manifest.raw, manifest.file, manifest.line_of
    try:
        found = KINDS[manifest.kind].model.model_validate(raw | {"throttlewatch/file": file})
    except ValidationError as error:
        raise SourceError(file, complaint(error), line_of(error.errors()[0]["loc"])) from None
    if not found.metadata.name:
        raise SourceError(file, f"this {found.kind} has no metadata.name", line_of(()))
    if found.kind not in CLUSTER_WIDE:
        found.metadata.namespace = found.metadata.namespace or namespace
    return found
