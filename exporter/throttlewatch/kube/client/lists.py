"""Parses a list from the API one item at a time. Parsed whole, it takes ten times its size.

Paging is no way out: the API server ignores `limit` when it answers from its cache, and without
the cache each node's list would scan all the cluster's pods in etcd.
"""

import codecs
import json
import re
from collections.abc import Callable, Generator
from typing import Any

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


class ListParser:
    """Takes a JSON object in pieces, and hands on each of its `items`. Raises ValueError."""

    def __init__(self, take: Callable[[Any], None], most_bytes: int) -> None:
        """`most_bytes` bounds one item."""
        self._take = take
        self._most_bytes = most_bytes
        self._utf8 = codecs.getincrementaldecoder("utf-8")()
        self._text, self._position = "", 0
        self._fields: dict[str, Any] = {}
        self._steps = self._object()  # it yields where it needs more text
        self._done = False

    def feed(self, data: bytes) -> None:
        self._text, self._position = self._text[self._position :] + self._utf8.decode(data), 0
        self._done = next(self._steps, True) is True
        if len(self._text) - self._position > self._most_bytes:
            raise ValueError(f"an item is broken, or larger than {self._most_bytes} bytes")

    def finish(self) -> dict[str, Any]:
        """The fields other than `items`."""
        if not self._done:
            raise ValueError("it is broken or cut off")
        return self._fields

    def _object(self) -> Generator[None, None, None]:
        yield from self._expect("{")
        while (yield from self._another("}")):
            key = yield from self._value()
            yield from self._expect(":")
            if key == "items" and (yield from self._peek()) == "[":
                self._position += 1
                while (yield from self._another("]")):
                    self._take((yield from self._value()))
            else:
                self._fields[str(key)] = yield from self._value()

    def _another(self, closing: str) -> Generator[None, None, bool]:
        character = yield from self._peek()
        self._position += character in (",", closing)
        return character != closing

    def _expect(self, wanted: str) -> Generator[None, None, None]:
        if (yield from self._peek()) != wanted:
            raise ValueError(f"expected {wanted!r}")
        self._position += 1

    def _peek(self) -> Generator[None, None, str]:
        while True:
            if space := _SPACE.match(self._text, self._position):
                self._position = space.end()
            if self._position < len(self._text):
                return self._text[self._position]
            yield

    def _value(self) -> Generator[None, None, Any]:
        yield from self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError:
                pass  # the rest may be on its way
            except RecursionError:
                raise ValueError("it is nested too deeply") from None
            else:
                if self._text[end : end + 1] not in ("", ".", "e", "E"):  # a number may go on
                    self._position = end
                    return value
            yield
