"""What Kubernetes objects are made of: metadata, selectors and quantities."""

import re
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FailFast,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.quantities import Amounts, parse_amounts
from throttlewatch.kube.model.selectors import Requirement, Selector, equal_to

_QUANTITY = re.compile(
    r"\+?([0-9]++\.?[0-9]*+|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?"
)


def _quantity(value: object) -> str:
    text = str(value).strip()
    if not _QUANTITY.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a quantity such as 250m or 512Mi")
    parse_amounts({"memory": text})  # which refuses what is too large
    return text


def _count_or_share(value: object) -> int | str:
    if type(value) is int and value >= 0:
        return value
    if isinstance(value, str) and re.fullmatch("[0-9]{1,4}%", value):
        return value
    raise ValueError(f"{str(value)[:40]!r} is neither a count nor a share such as 25%")


T = TypeVar("T")
Items = Annotated[list[T], FailFast()]  # only the first error is reported
Quantities = dict[str, Annotated[str, BeforeValidator(_quantity)]]
CountOrShare = Annotated[int | str, BeforeValidator(_count_or_share)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


def complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    cause = first["msg"].removeprefix("Value error, ")
    cause = "it should be a mapping" if first["type"] == "model_type" else cause
    return f"{'.'.join(map(str, first['loc']))}: {cause[0].lower()}{cause[1:]}"


def amounts(quantities: Quantities) -> Amounts:
    try:
        return parse_amounts(quantities)
    except ValueError:  # a CPU count that only overflows in millicores
        return Amounts(2**62, parse_amounts({"memory": quantities.get("memory")}).memory_bytes)


def scaled(value: int | str, total: int, round_up: bool) -> int:
    if isinstance(value, int):
        return value
    hundredths = int(value[:-1]) * total
    return (hundredths + 99) // 100 if round_up else hundredths // 100


class Part(BaseModel):
    """The base of every model: camelCase keys, with unknown ones ignored."""

    # A default that is a model comes from a factory: pydantic's deep copy of it is far slower.
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, raw: Any) -> Any:
        """Templates leave keys without a value."""
        if not isinstance(raw, dict):
            return raw
        return {key: _without_nulls(value) for key, value in raw.items() if value is not None}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict) and None in value.values():
        return {key: each for key, each in value.items() if each is not None}
    return value


class Expression(Part):
    """One of a selector's matchExpressions."""

    key: str = Field(validation_alias=AliasChoices("key", "scopeName"))
    operator: str
    values: Items[str] = []

    @property
    def requirement(self) -> Requirement:
        return Requirement(self.key, self.operator, tuple(self.values))


class Selection(Part):
    """A label selector, a node selector term or a scope selector."""

    match_labels: dict[str, str] = {}
    match_expressions: Items[Expression] = []
    match_fields: Items[Expression] = []

    @property
    def selector(self) -> Selector:
        others = (each.requirement for each in self.match_expressions)
        return Selector((*equal_to(self.match_labels).requirements, *others))


class OwnerReference(Part):
    """A reference to another object, such as an owner."""

    kind: str
    name: str
    controller: bool = False


class Metadata(Part):
    """An object's metadata."""

    name: str = Field(default="", validation_alias=AliasChoices("name", "generateName"))
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, Any] = {}
    owner_references: Items[OwnerReference] = []
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    @property
    def controller(self) -> Owner | None:
        owners = (Owner(each.kind, each.name) for each in self.owner_references if each.controller)
        return next(owners, None)


class Condition(Part):
    """One of a status's conditions."""

    type: str
    status: str
    reason: str = ""
    message: str = ""


class Status(Part):
    """The status fields that we use, of all kinds together."""

    phase: str = ""
    conditions: Items[Condition] = []
    allocatable: Quantities = {}
    used: Quantities = {}
    desired_number_scheduled: Count = 0

    def condition(self, kind: str, status: str = "True") -> Condition | None:
        return next((c for c in self.conditions if (c.type, c.status) == (kind, status)), None)
