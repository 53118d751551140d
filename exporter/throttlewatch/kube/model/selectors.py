"""Label selectors, as kubectl's -l writes them and as objects hold them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_KEY, _VALUE = r"[\w][\w./-]*", r"[\w.-]*"
_TERM = re.compile(
    rf"\s*(?:(?P<absent>!)?\s*(?P<key>{_KEY})\s*"
    rf"(?:(?P<sign>==?|!=|[<>])\s*(?P<value>{_VALUE})"
    rf"|\b(?P<word>in|notin)\s*\((?P<values>[\w.\s,-]*)\))?)\s*(?:,(?=.)|$)",
    re.ASCII,
)
_OPERATORS = {
    **dict.fromkeys(("=", "==", "in"), "In"),
    **dict.fromkeys(("!=", "notin"), "NotIn"),
    ">": "Gt",
    "<": "Lt",
}


class Requirement(NamedTuple):
    """One condition on a label, such as `tier in (a,b)`."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Gt", "Lt"):
            try:
                difference = _int64(value or "") - _int64(self.values[0])
            except (ValueError, IndexError):
                return False
            return difference > 0 if self.operator == "Gt" else difference < 0
        return (value is not None) == (self.operator == "Exists")


class Selector(NamedTuple):
    """A label selector: requirements that must all hold."""

    requirements: tuple[Requirement, ...] = ()
    text: str = ""

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)


def _int64(text: str) -> int:
    if len(text) > 20:  # Kubernetes refuses it too, and converting it takes quadratic time
        raise ValueError("the number is too long")
    return int(text)


def parse_selector(text: str) -> Selector:
    requirements, position = [], 0
    while text[position:].strip():
        term = _TERM.match(text, position)
        if not term or (term["absent"] and (term["sign"] or term["word"])):
            raise ValueError(f"{text!r} is not a selector; write it like app=web,tier in (a,b)")
        operator = _OPERATORS.get(term["sign"] or term["word"])
        values = (term["values"] or term["value"] or "").split(",")
        requirements.append(
            Requirement(term["key"], operator, tuple(value.strip() for value in values))
            if operator
            else Requirement(term["key"], "DoesNotExist" if term["absent"] else "Exists")
        )
        position = term.end()
    return Selector(tuple(requirements), text)


def equal_to(labels: Mapping[str, str]) -> Selector:
    return Selector(tuple(Requirement(key, "In", (value,)) for key, value in labels.items()))
