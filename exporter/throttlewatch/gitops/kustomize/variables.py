"""Flux's postBuild variables, as github.com/fluxcd/pkg/envsubst fills them in."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from throttlewatch.gitops.unit import Spot, text_at
from throttlewatch.manifests.documents import Manifest, manifests_in

_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_USE = re.compile(r"\$\$|\$\{(\w+)(?:(:?[=-])((?:[^${}]|\$\{\w+\})*))?\}")


class Variable(NamedTuple):
    """A variable's value, and where that is set if it can be changed there."""

    value: str
    spot: Spot | None


def name_in(value: Any) -> str | None:
    """Of the variable that is the whole value."""
    found = _USE.fullmatch(value) if isinstance(value, str) else None
    return found[1] if found else None


def names_in(text: str) -> set[str]:
    return set(re.findall(r"\$\{(\w+)", text))


def substituted(built: Manifest, values: Mapping[str, str]) -> Manifest:
    """A variable that is unknown, or that a string function works on, stays as it is written."""
    switches = (text_at(built.metadata, key, _SWITCH) for key in ("labels", "annotations"))
    if "$" not in built.text or "disabled" in switches:
        return built
    filled = next(iter(manifests_in(_filled(built.text, values), built.file)), None)
    return built._replace(raw=filled.raw) if isinstance(filled, Manifest) else built


def _filled(text: str, values: Mapping[str, str]) -> str:
    def value(use: re.Match[str]) -> str:
        name, sign, default = use.groups()
        if not name:
            return "$"
        if sign and (name not in values or (sign[0] == ":" and not values[name])):
            return _filled(default, values)
        return values.get(name, use[0]).replace("\n", "")

    return _USE.sub(value, text)
