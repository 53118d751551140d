"""The smallest changes to a document's text that set, add or remove one value."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from throttlewatch.manifests.yamltree import Node, is_plain_text
from throttlewatch.patch.dump import NO_TEXT_IN_GO

_LINE_END = re.compile(r"\r\n?|\n|\Z")
_PROPERTIES = re.compile(r"(?:[&!][^\s,\]}]*\s*)*")
_PLAIN = re.compile(r"[\w/]([\w./-]*)", re.ASCII)
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
_NO_MORE_VALUES = re.compile(r"[ \t]*(,?)[ \t]*(#.*)?")
_FIRST_LINE = re.compile(r"[\r\n]( *)\S")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*+)*+,")


class Splice(NamedTuple):
    """New text in place of a range of the old."""

    start: int
    end: int
    text: str = ""


class Splicer:
    """Writes in the style of one document. `trail` is the nodes from its root to a value."""

    def __init__(self, text: str, root: Node | None, newline: str) -> None:
        self._text, self._newline = text, newline
        self._step, self._list_step = 2, 2
        for node in reversed(list(root.walk())) if root else ():  # the first in the text wins
            for key, value in node.entries if _is_block_mapping(node) else ():
                if value.children and not value.style:
                    step = self._column(self._first(value)) - self._column(key.start)
                    if value.kind == "list":
                        self._list_step = step
                    else:
                        self._step = step

    def begin(self, root: Node | None, value: Any) -> list[Splice]:
        """For a document that holds nothing yet."""
        if root and root.end > root.start:
            return [Splice(root.start, root.end, self._newline.join(self._block(value, 0)))]
        end = len(self._text)
        lines = "".join(each + self._newline for each in self._block(value, 0))
        if self._line_start(end) < end:
            lines = self._newline + lines.removesuffix(self._newline)
        return [Splice(end, end, lines)]

    def replace(self, trail: Sequence[Node], value: Any) -> list[Splice]:
        holder, old = trail[-2:]
        start, end = self._past_properties(old), self._end(old)
        if _has_members(value) and _is_block_mapping(holder):
            key = holder.children[holder.children.index(old) - 1]
            step = self._step if isinstance(value, dict) else self._list_step
            lines = self._block(value, self._column(key.start) + step)
            line = self._line_start(start)
            start = line + len(self._text[line:start].rstrip(" \t"))
            return [Splice(start, end), self._after(end, lines)]
        if _has_lines(value) and _is_block_mapping(holder):
            key = holder.children[holder.children.index(old) - 1]
            header, *lines = _literal(value)
            if old.style == "|" and (first := _FIRST_LINE.search(self._text, start, end)):
                start, header, indent = self._line_end(start), "", first[1]
            else:
                indent = " " * (self._column(key.start) + self._step)
            ending = self._line_break(start)
            text = header + "".join(ending + (each and indent + each) for each in lines)
            return [Splice(start, end, text)]
        if isinstance(value, str) and old.style in ("'", '"'):
            text = _quoted(value, old.style)
        else:
            text = self._flow(value, trail[:-1])
        if start == end and self._text[start - 1] != " ":
            text = f" {text}"
        return [Splice(start, end, text)]

    def add(self, trail: Sequence[Node], more: dict[str, Any] | list[Any]) -> list[Splice]:
        """The entry or the items of `more` go after the others."""
        holder = trail[-1]
        if not holder.children:
            in_block = len(trail) > 1 and _is_block_mapping(trail[-2])
            if in_block and "#" not in self._text[holder.start : holder.end]:
                return self.replace(trail, more)
            return [Splice(holder.end - 1, holder.end - 1, self._flow(more, trail)[1:-1])]
        if holder.style:
            return self._add_to_flow(trail, more)
        column = self._column(first := self._first(holder))
        lines = self._block(more, column, _quote_beside(holder))
        if holder.kind == "list":
            return [self._after(self._end(holder), lines)]
        # A line after a block scalar can change the line ends that belong to it.
        for _, value in reversed(holder.entries):
            if list(value.walk())[-1].style not in ("|", ">"):
                return [self._after(self._end(value), lines)]
        text = self._line_break(first).join([*lines, " " * column])
        return [Splice(first, first, text[column:])]

    def remove(self, holder: Node, value: Node) -> list[Splice]:
        """Comments stay, also those in the lines that go."""
        index = holder.children.index(value)
        start, end = holder.children[index - 1].start, self._end(value)
        following = holder.children[index + 1 : index + 2]
        if holder.style:
            return self._remove_from_flow(holder, index, start, end)
        if len(holder.children) == 2:
            return [Splice(start, end, "{}")]
        end, indent = self._line_end(end), " " * self._column(start)
        kept = [each + self._line_break(start) for each in _COMMENT.findall(self._text[start:end])]
        if following and self._text[self._line_start(start) : start].strip():  # after "- "
            kept += (
                c + self._line_break(start)
                for c in _COMMENT.findall(self._text[end : following[0].start])
            )
            return [Splice(start, following[0].start, "".join(each + indent for each in kept))]
        if kept:
            return [Splice(start, end, indent.join(kept).rstrip("\r\n"))]
        return [self._whole_lines(start, end)]

    def _add_to_flow(self, trail: Sequence[Node], more: Any) -> list[Splice]:
        holder = trail[-1]
        last, end = holder.children[-2 if holder.kind == "mapping" else -1], holder.children[-1].end
        indent = self._text[self._line_start(last.start) : last.start]
        rest = _NO_MORE_VALUES.fullmatch(self._text, end, self._line_end(end))
        if indent.strip() or not rest:
            comma = ", " if self._colon(trail) == ": " else ","
            return [Splice(end, end, comma + self._flow(more, trail)[1:-1])]
        if self._is_json(trail):
            closing = self._text[self._line_start(holder.end - 1) : holder.end - 1]
            step = indent.removeprefix(closing) or "  "
            dumped = json.dumps(more, indent=step, separators=(",", self._colon(trail)))
            lines = [each.removeprefix(step) for each in dumped.split("\n")[1:-1]]
        else:
            lines = [self._flow(more, trail)[1:-1]]
        lines[-1] += rest[1]
        comma_splice = Splice(end, end, "" if rest[1] else ",")
        return [comma_splice, self._after(end, [indent + each for each in lines])]

    def _remove_from_flow(self, holder: Node, index: int, start: int, end: int) -> list[Splice]:
        kept = "".join(
            f" {each}{self._line_break(start)}{' ' * self._column(start)}"
            for each in _COMMENT.findall(self._text[start:end])
        )
        splices = []
        if comma := _COMMA.match(self._text, end):
            if "#" in comma[0]:
                splices.append(Splice(comma.end() - 1, comma.end()))
            else:
                rest = self._text[comma.end() :].lstrip(" ")
                # A comment needs the space before it.
                end = comma.end() if rest.startswith("#") else len(self._text) - len(rest)
        elif index > 1 and (comma := _COMMA.match(self._text, holder.children[index - 2].end)):
            if "#" not in self._text[comma.end() : start]:
                return [Splice(comma.end() - 1, end, kept)]
            splices.append(Splice(comma.end() - 1, comma.end()))
        around = self._text[self._line_start(start) : start] + self._text[end : self._line_end(end)]
        if kept or around.strip():
            return [*splices, Splice(start, end, kept)]
        return [*splices, self._whole_lines(start, self._line_end(end))]

    def _block(self, value: Any, column: int, quote: str = "") -> list[str]:
        return [" " * column + line for line in self._block_lines(value, quote)]

    def _block_lines(self, value: Any, quote: str) -> Iterator[str]:
        if quote and isinstance(value, str):
            yield _quoted(value, quote)
        elif not _has_members(value):
            yield self._flow(value, ())
        elif isinstance(value, list):
            for item in value:
                first, *rest = self._block(item, 2)
                yield from (f"- {first[2:]}", *rest)
        else:
            for key, inner in value.items():
                if _has_members(inner):
                    yield f"{_scalar(key)}:"
                    step = self._step if isinstance(inner, dict) else self._list_step
                    yield from self._block(inner, step, quote)
                elif _has_lines(inner):
                    header, *lines = _literal(inner)
                    yield f"{_scalar(key)}: {header}"
                    yield from (" " * self._step + each for each in lines)
                else:
                    yield f"{_scalar(key)}: {self._block(inner, 0, quote)[0]}"

    def _flow(self, value: Any, trail: Sequence[Node]) -> str:
        if self._is_json(trail):
            colon = self._colon(trail)
            return json.dumps(value, separators=(colon.replace(":", ","), colon))
        if isinstance(value, dict):
            entries = (f"{_scalar(key)}: {self._flow(each, trail)}" for key, each in value.items())
            return f"{{{', '.join(entries)}}}"
        if isinstance(value, list):
            return f"[{', '.join(self._flow(each, trail) for each in value)}]"
        return _scalar(value)

    def _is_json(self, trail: Sequence[Node]) -> bool:
        """A file that is only {} may be JSON too."""
        nearest = _nearest_entries(trail)
        if not nearest:
            return bool(trail and trail[0].style)
        return bool(nearest.style) and nearest.children[0].style == '"'

    def _colon(self, trail: Sequence[Node]) -> str:
        if not (nearest := _nearest_entries(trail)):
            return ": "
        key, value = nearest.children[:2]
        return ":" if key.style and value.start - key.end == 1 else ": "

    def _first(self, block: Node) -> int:
        """Where its first key or dash is."""
        start = block.children[0].start
        if block.kind == "mapping":
            return start
        head = _COMMENT.sub(lambda found: " " * len(found[0]), self._text[block.start : start])
        return block.start + head.rindex("-", 0, len(head.rstrip()))

    def _past_properties(self, node: Node) -> int:
        found = _PROPERTIES.match(self._text, node.start, node.end)
        return found.end() if found else node.start

    def _end(self, node: Node) -> int:
        """A block scalar's mark lies behind its line end."""
        return node.start + len(self._text[node.start : node.end].rstrip())

    def _after(self, position: int, lines: Sequence[str]) -> Splice:
        """Each line begins with its line end, so a missing final one stays missing."""
        end = self._line_end(position)
        return Splice(end, end, "".join(self._line_break(end) + line for line in lines))

    def _whole_lines(self, start: int, end: int) -> Splice:
        start = self._line_start(start)
        if end < len(self._text):
            return Splice(start, end + len(self._line_break(end)))
        return Splice(start - (2 if self._text.endswith("\r\n", 0, start) else 1), end)

    def _line_start(self, position: int) -> int:
        start = self._text.rfind("\n", 0, position) + 1
        return max(start, self._text.rfind("\r", start, position) + 1)

    def _line_end(self, position: int) -> int:
        found = _LINE_END.search(self._text, position)
        return found.start() if found else position

    def _line_break(self, position: int) -> str:
        found = _LINE_END.search(self._text, position)
        return found[0] if found and found[0] else self._newline

    def _column(self, position: int) -> int:
        return position - self._line_start(position)


def _has_members(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _has_lines(value: Any) -> bool:
    """Whether it is a text that a literal block can hold, such as an inline patch."""
    if not isinstance(value, str) or value[:1].isspace() or value.endswith("\n\n"):
        return False
    return "\n" in value and value.replace("\n", "").isprintable()


def _literal(text: str) -> list[str]:
    return ["|" if text.endswith("\n") else "|-", *text.removesuffix("\n").split("\n")]


def _is_block_mapping(node: Node) -> bool:
    return node.kind == "mapping" and not node.style


def _nearest_entries(trail: Sequence[Node]) -> Node | None:
    return next((n for n in reversed(trail) if n.kind == "mapping" and n.children), None)


def _quote_beside(holder: Node) -> str:
    """The quote that all of the other values have."""
    styles = {each.style for each in holder.children[1::2]}
    return styles.pop() if holder.kind == "mapping" and styles in ({'"'}, {"'"}) else ""


def _scalar(value: Any) -> str:
    plain = isinstance(value, str) and _PLAIN.fullmatch(value) and is_plain_text(value)
    return value if plain and not NO_TEXT_IN_GO.fullmatch(value) else json.dumps(value)


def _quoted(value: str, quote: str) -> str:
    if quote == "'" and value.isprintable() and value.isascii():
        return "'{}'".format(value.replace("'", "''"))
    return json.dumps(value)
