from typing import NamedTuple

from throttlewatch.kube.pods import Json
from throttlewatch.kube.quantities import Amounts, parse_amounts


class Node(NamedTuple):
    name: str
    capacity: Amounts
    allocatable: Amounts


def parse_node(raw: Json) -> Node:
    """Raises ValueError for anything that is not a node."""
    try:
        status = raw.get("status") or {}
        return Node(
            str(raw["metadata"]["name"]),
            parse_amounts(status.get("capacity")),
            parse_amounts(status.get("allocatable")),
        )
    except (KeyError, TypeError, AttributeError):
        raise ValueError("it is not a Node with a name") from None
