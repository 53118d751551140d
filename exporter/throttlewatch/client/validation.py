"""Checks a daemon's answer against the schema, so that no odd value reaches the code that draws."""

import json
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from throttlewatch.api.schema import Document, Failure, Node, Pod, Problem
from throttlewatch.kube.client.api import ApiError

T = TypeVar("T", bound=Document)

_ADAPTERS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (Node, Pod, Failure)}
# Before 0.2.0, a daemon could not say that it was blind, or had measured too little.
_TOO_OLD = "the daemon is too old to say whether throttling can be ruled out; upgrade the chart"


def checked(kind: type[T], raw: Any) -> T:
    """Raises ApiError."""
    try:
        json.dumps(raw, allow_nan=False)  # in unknown fields too, since they are passed on
        document: T = _ADAPTERS[kind].validate_python(raw)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}"
    except (ValueError, RecursionError):
        cause = "a number is not finite, or the nesting is too deep"
    else:
        return document
    raise ApiError(0, f"its answer is not valid ({cause})")


def checked_pod(raw: Any) -> Pod:
    pod = checked(Pod, raw)
    if pod.status is None:
        raise ApiError(0, _TOO_OLD)
    return pod


def checked_node(raw: dict[str, Any]) -> Node:
    """One odd pod is left out and reported, and the others are kept."""
    listed = raw.get("pods")
    node = checked(Node, raw | {"pods": []} if isinstance(listed, list) else raw)
    if "problems" not in raw:
        raise ApiError(0, _TOO_OLD)
    errors = []
    for each in listed or ():
        try:
            node.pods.append(checked_pod(each))
        except ApiError as error:
            errors.append(error.message)
    if errors:
        message = f"{len(errors)} of {len(listed or ())} pods are left out: {errors[0]}"
        node.problems.append(Problem(reason="invalid_answer", message=message))
    return node


def failure_in(error: ApiError) -> Failure | None:
    """The daemon's own refusal, as opposed to the API server's or a proxy's."""
    try:
        return checked(Failure, error.body)
    except ApiError:
        return None
