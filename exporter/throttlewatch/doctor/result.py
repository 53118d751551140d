"""What one check found."""

from typing import Literal, NamedTuple


class Result(NamedTuple):
    """A check whose link depends on a broken one is not checked, so one fault is named once."""

    status: Literal["ok", "failed", "not_checked"]
    detail: str
    fix: str | None = None  # a command, or YAML that begins with a comment on where it goes


def ok(detail: str) -> Result:
    return Result("ok", detail)


def failed(detail: str, fix: str) -> Result:
    return Result("failed", detail, fix)


def not_checked(why: str) -> Result:
    return Result("not_checked", why)
