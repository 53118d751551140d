"""The kinds of entry in the catalogue of metrics."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

View = TypeVar("View")
Rows = Iterable[tuple[tuple[str, ...], float | None]]


class Metric(NamedTuple, Generic[View]):
    """A metric with one series for each view, or none where the value is None.

    A name that ends in _total is a counter.
    """

    name: str
    help: str
    value: Callable[[View], float | None]
    group: str = "throttling"


class LabelledMetric(NamedTuple, Generic[View]):
    """A metric with labels of its own, and so any number of series for each view."""

    name: str
    help: str
    labels: tuple[str, ...]
    rows: Callable[[View], Rows]
    group: str = "throttling"


class Level(NamedTuple, Generic[View]):
    """The metrics and the views of the node, of its pods or of its containers."""

    name: str
    labels: tuple[str, ...]
    metrics: Sequence[Metric[View] | LabelledMetric[View]]
    keys: Sequence[tuple[str, ...]]  # each view's values of the labels
    views: Sequence[View]
