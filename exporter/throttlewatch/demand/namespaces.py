"""Patterns for namespaces, which the daemon matches with Python and the rules with RE2."""

import functools
import re

# Only what both read alike. No group repeats, since Python could then backtrack for hours, and no
# dash does, since `ci-*` is a shell's pattern. The chart's _validate.tpl has the same expression.
_COUNT = "(0|[1-9][0-9]?)"
_CHARACTER = r"([A-Za-z0-9_.]|\\d|\[\^?([a-z]-[a-z]|[0-9]-[0-9]|[a-z0-9_])+-?\])"
_REPEAT = rf"([*+?]|\{{{_COUNT}(,{_COUNT}?)?\}})"
SYNTAX = rf"^\^?([(|]|[-)]\??|{_CHARACTER}{_REPEAT}?)*\$?$"


def checked_pattern(text: str) -> str:
    """Raises ValueError with the fix."""
    try:
        if re.fullmatch(SYNTAX, text):
            return re.compile(text).pattern
    except (re.error, RecursionError):
        pass
    raise ValueError(
        f"{text!r} is not a namespace or a supported regular expression; "
        "write it like ci-.* or team-(a|b)-[0-9]+"
    )


@functools.lru_cache(maxsize=1024)
def matches_any(patterns: frozenset[str], namespace: str) -> bool:
    """A pattern has to match the whole name, as in PromQL."""
    return any(re.fullmatch(pattern, namespace, re.ASCII) for pattern in patterns)
