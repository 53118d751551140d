"""Where a value of a release is written: in its values, or in those of its environment."""

import re
from collections.abc import Iterator
from typing import Any

from throttlewatch.gitops.draft import Draft
from throttlewatch.gitops.helm.values import list_at, mapping_at
from throttlewatch.gitops.helmfile.program import Built
from throttlewatch.gitops.unit import text_at
from throttlewatch.patch.change import Path
from throttlewatch.patch.paths import EditError, at, dotted, is_variable
from throttlewatch.patch.yamlfile import YamlFile

_OF_THE_ENVIRONMENT = re.compile(r"\.(?:State)?Values((?:\.\w+)+)")


def write(release: Built, path: Path, value: Any, draft: Draft) -> str:
    """`path` starts at the release, such as at `values`. Returns the file, or raises EditError."""
    if path[0] == "values" and isinstance(name := at(release.entry, path[:2]), str):
        file = draft.open(edited := release.beside(name))
        document, place = file.last, path[2:]
    else:
        file = draft.open(edited := release.file)
        document, start = _entry_in(file, release)
        if path[0] == "values" and not at(file.documents[document], (*start, "values")):
            file.set(document, (*start, "values"), [{}])
        place = (*start, *path)
    # The innermost part of the path that helmfile gives must be written out in the file.
    missing = next(n for n in range(len(path) + 1) if at(release.filled, path[: len(path) - n]))
    written = at(file.documents[document], place[: len(place) - missing])
    if missing > len(path) - 3 or (written is not None and not is_variable(written)):
        file.set(document, place, value)
        return edited
    template = file.to_bytes().decode(errors="replace")
    found = next(_in_environment(release, path, missing, template, draft), None)
    if found is None:
        raise EditError(f"a template computes {dotted(path[2:])}; change what it takes that from")
    name, key = found
    own = draft.open(name)
    own.set(own.last, key, value)
    return name


def _in_environment(
    release: Built, path: Path, missing: int, template: str, draft: Draft
) -> Iterator[tuple[str, Path]]:
    """The files and keys of the values that the template names, and that are the same."""
    known, present = path[: len(path) - missing], at(release.filled, path[: len(path) - missing])
    values = mapping_at(release.state, "renderedvalues")
    files = list_at(release.state, "environments", release.environment, "values")
    for start in range(2, len(known) + 1):
        for named in _OF_THE_ENVIRONMENT.findall(template):
            key = (*named.split(".")[1:], *known[start:])
            if at(values, key) is None or str(at(values, key)) != str(present):
                continue
            for name in (release.beside(each) for each in reversed(files) if isinstance(each, str)):
                if draft.has(name) and at((own := draft.open(name)).documents[own.last], key[:1]):
                    yield name, (*key, *path[len(known) :])


def _entry_in(file: YamlFile, release: Built) -> tuple[int, Path]:
    name, namespace = text_at(release.entry, "name"), text_at(release.entry, "namespace")
    found = [
        (number, ("releases", index))
        for number, document in enumerate(file.documents)
        for index, each in enumerate(list_at(document, "releases"))
        if text_at(each, "name") == name
        and (text_at(each, "namespace") in ("", namespace) or is_variable(each["namespace"]))
    ]
    if len(found) != 1:
        raise EditError(f"release {name} is not written out once; give it a values file")
    return found[0]
