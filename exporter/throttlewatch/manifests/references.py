"""What a kustomization refers to, found without running kustomize, which would fetch it."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from throttlewatch.manifests.files import Files
from throttlewatch.manifests.source import SourceError, values_in

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

# Wider than kustomize's own test, in api/internal/git/repospec.go.
_REMOTE = re.compile(r"(?i)[a-z0-9+.-]+://|https?:|git::|gh:|[a-z0-9-]+@|github\.com[/:]")
_BASES = ("resources", "bases", "components")
_PLUGINS = ("generators", "transformers", "validators")
_ONLY_A_LIST = {"apiversion", "kind", "metadata", "resources", "bases"}
# Where a kustomization, or the configuration of a built-in plugin, names a file to load.
_FILES = (
    *("crds", "configurations", "patchesstrategicmerge", "openapi.path", "replacements.path"),
    *("patches.path", "patchesjson6902.path", "helmcharts.additionalvaluesfiles"),
    *("helmcharts.valuesfile", "helmchartinflationgenerator.values"),
    *(
        f"{generator}generator.{key}"
        for generator in ("configmap", "secret")
        for key in ("files", "envs", "env")
    ),
)
_PLUGIN_FILES = ("path", "paths", "files", "envs", "env", "targetfilepath", "replacements.path")


@dataclass
class References:
    """Everything that building one kustomization would load, through all of its bases."""

    local: set[str] = field(default_factory=set)  # real paths of files and folders
    remote: list[tuple[str, str]] = field(default_factory=list)  # by which file, and what
    inflating: list[str] = field(default_factory=list)  # the files that have helmCharts
    faults: list[SourceError] = field(default_factory=list)


def kustomization_in(folder: str) -> str | None:
    paths = (os.path.join(folder, name) for name in KUSTOMIZATION_FILES)
    return next(filter(os.path.isfile, paths), None)


def references(folder: str, files: Files) -> References:
    found = References()
    # With each folder, that of the kustomization whose plugins it configures, if it does.
    pending: list[tuple[str, str | None]] = [(folder, None)]
    seen = set()
    while pending:
        folder, configures = pending.pop()
        identity = os.path.realpath(folder), configures and os.path.realpath(configures)
        if identity not in seen and (file := kustomization_in(folder)):
            seen.add(identity)
            try:
                pending += _scan(file, configures, found, files)
            except SourceError as error:
                found.faults.append(error)
    return found


def contents_at(paths: Iterable[str], files: Files) -> dict[str, bytes]:
    """The files that a build reads at these real paths, by their own."""
    found = {}
    for path in filter(os.path.exists, paths):
        if file := path if os.path.isfile(path) else kustomization_in(path):
            found[os.path.realpath(file)] = files.read(file)
        else:  # a chart
            found |= {os.path.join(path, name): data for name, data in files.tree(path).items()}
    return found


def _scan(
    file: str, configures: str | None, found: References, files: Files
) -> list[tuple[str, str | None]]:
    """Returns the folders that it leads to."""
    folder, content = os.path.dirname(file), files.values(file)
    keys = {str(key).casefold() for each in content if isinstance(each, dict) for key in each}
    if keys & {"helmcharts", "helmchartinflationgenerator"}:
        found.inflating.append(file)
        home = next(listed(content, "helmglobals.charthome"), "charts")
        charts = (os.path.join(folder, home, name) for name in listed(content, "helmcharts.name"))
        found.local.update(map(os.path.realpath, charts))
    if configures and keys - _ONLY_A_LIST:
        found.remote.append((file, "files that only a build can tell, as it edits plugin settings"))
    _note_files(content, _FILES, file, folder, found)
    folders = []
    for key in (*_BASES, *_PLUGINS):
        root = configures or (folder if key in _PLUGINS else None)
        for entry in listed(content, key):
            if key in _PLUGINS and _is_inline(entry):
                _note_files(values_in(entry, file), _PLUGIN_FILES, file, folder, found)
            elif not (path := _note(entry, file, folder, found)):
                continue
            elif os.path.isdir(path):
                folders.append((path, root))
            elif root and os.path.isfile(path):
                settings = files.values(path)
                settings += _at(settings, ["items"])
                _note_files(settings, _PLUGIN_FILES, path, root, found)
            elif not os.path.exists(path):
                found.faults.append(SourceError(file, f"it names {entry}, which does not exist"))
    return folders


def _note_files(
    content: Any, keys: tuple[str, ...], file: str, folder: str, found: References
) -> None:
    for key in keys:
        for entry in listed(content, key):
            if not _is_inline(entry):
                named = key.endswith("files") and "=" in entry and not _REMOTE.match(entry)
                _note(entry.partition("=")[2] if named else entry, file, folder, found)


def _note(entry: str, file: str, folder: str, found: References) -> str | None:
    """Returns the path, unless it is remote."""
    if _REMOTE.match(entry):
        found.remote.append((file, entry))
        return None
    if "\0" in entry:
        raise SourceError(file, "one of its paths holds a control character")
    # kustomize resolves a folder's links before it applies a "..".
    real = os.path.realpath(os.path.normpath(os.path.join(os.path.realpath(folder), entry)))
    found.local.add(real)
    short = os.path.normpath(os.path.join(folder, entry))
    return short if os.path.realpath(short) == real else real


def _is_inline(entry: str) -> bool:
    return ("\n" in entry or entry.startswith("{")) and not re.match("(?i)https?://", entry)


def listed(content: Any, dotted: str) -> Iterator[str]:
    return (each for each in _at(content, dotted.split(".")) if isinstance(each, str))


def _at(value: Any, keys: list[str]) -> list[Any]:
    """Lists are opened, and keys match in any case, as they do for kustomize."""
    if isinstance(value, list):
        return [found for item in value for found in _at(item, keys)]
    if not keys:
        return [value]
    entries = value.items() if isinstance(value, dict) else ()
    return _at([each for key, each in entries if str(key).casefold() == keys[0]], keys[1:])
