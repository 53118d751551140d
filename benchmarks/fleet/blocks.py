"""Writes Prometheus's blocks, as tsdb/docs/format/index.md describes them.

promtool reads text, and a fleet's week is a billion lines. Here equal chunks are encoded once, and
copied for each series that has them.
"""

import json
import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

from benchmarks.fleet.xor import checksum, chunk, uvarint, varint

BLOCK_SECONDS = 18 * 3600  # the longest under the default retention of 15 days
_CHUNK_SAMPLES = 120

Labels = tuple[tuple[str, str], ...]
Values = float | Callable[[int], float]  # by Unix time


class Series(NamedTuple):
    """One series. Those with equal `moments` and the same `values` share the work of encoding."""

    name: str
    labels: Labels
    moments: range | tuple[int, ...]  # Unix times, rising
    values: Values


class _Stamp(NamedTuple):
    chunks: bytes
    before_reference: bytes  # of its entry in the index, around the first chunk's place
    after_reference: bytes
    samples: int
    chunk_count: int


def labels_of(**labels: str) -> Labels:
    return tuple(sorted(each for each in labels.items() if each[1]))


def write_blocks(directory: Path, series: Iterable[Series], seconds: int = BLOCK_SECONDS) -> int:
    """Returns the number of samples."""
    blocks: dict[int, list[Series]] = defaultdict(list)
    for each in sorted(series, key=lambda each: each[:2]):
        if each.moments:
            for number in range(each.moments[0] // seconds, each.moments[-1] // seconds + 1):
                blocks[number].append(each)
    return sum(
        _write_block(directory / f"{number:026d}", members, number * seconds, seconds)
        for number, members in blocks.items()
    )


def _write_block(directory: Path, series: Sequence[Series], start: int, seconds: int) -> int:
    def within(moments: Sequence[int]) -> Sequence[int]:
        return moments[bisect_left(moments, start) : bisect_left(moments, start + seconds)]

    encode = cache(_stamp)
    stamp = cache(lambda moments, values: encode(within(moments), values))
    stamped = [
        (each, its) for each in series if (its := stamp(each.moments, each.values)).chunk_count
    ]
    if not stamped:
        return 0
    (directory / "chunks").mkdir(parents=True)
    with (directory / "chunks/000001").open("wb") as out:
        out.write(bytes.fromhex("85bd40dd01000000"))
        out.writelines(its.chunks for _, its in stamped)
    with (directory / "index").open("wb") as out:
        _write_index(out, stamped)
    samples = sum(its.samples for _, its in stamped)
    chunks = sum(its.chunk_count for _, its in stamped)
    end = min(start + seconds, max(each.moments[-1] for each in series) + 1)
    meta = {
        "version": 1,
        "ulid": directory.name,
        "minTime": start * 1000,
        "maxTime": end * 1000,
        "stats": {"numSamples": samples, "numSeries": len(stamped), "numChunks": chunks},
        "compaction": {"level": 1, "sources": [directory.name]},
    }
    (directory / "meta.json").write_text(json.dumps(meta))
    return samples


def _stamp(moments: Sequence[int], values: Values) -> _Stamp:
    chunks: list[bytes] = []
    before, after, previous = b"", b"", 0
    for index in range(0, len(moments), _CHUNK_SAMPLES):
        own = moments[index : index + _CHUNK_SAMPLES]
        first, last = own[0] * 1000, own[-1] * 1000
        if chunks:
            after += uvarint(first - previous) + uvarint(last - first) + varint(len(chunks[-1]))
        else:
            before = varint(first) + uvarint(last - first)
        numbers = list(map(values, own)) if callable(values) else [values] * len(own)
        chunks.append(chunk([moment * 1000 for moment in own], numbers))
        previous = last
    return _Stamp(b"".join(chunks), uvarint(len(chunks)) + before, after, len(moments), len(chunks))


def _write_index(out: BinaryIO, stamped: Sequence[tuple[Series, _Stamp]]) -> None:
    def section(count: int, entries: bytes) -> int:
        offset, body = out.tell(), count.to_bytes(4) + entries
        out.write(len(body).to_bytes(4) + body + checksum(body))
        return offset

    names, label_sets = {each.name for each, _ in stamped}, {each.labels for each, _ in stamped}
    symbols = sorted({"", "__name__", *names, *chain(*chain(*label_sets))})
    numbers = {symbol: uvarint(number) for number, symbol in enumerate(symbols)}
    encoded = {each: b"".join(map(numbers.__getitem__, chain(*each))) for each in label_sets}
    out.write(bytes.fromhex("baaad70002"))
    symbols_at = section(len(symbols), b"".join(map(_string, symbols)))

    series_at, reference = out.tell(), 8
    out.write(bytes(-series_at % 16))
    postings: dict[tuple[str, str], list[int]] = defaultdict(list)
    place = out.tell() // 16
    for name, family in groupby(stamped, lambda each: each[0].name):
        own_name = numbers["__name__"] + numbers[name]
        for each, its in family:
            body = uvarint(len(each.labels) + 1) + own_name + encoded[each.labels]
            body += its.before_reference + uvarint(reference) + its.after_reference
            entry = uvarint(len(body)) + body + checksum(body)
            for pair in ("", ""), ("__name__", name), *each.labels:
                postings[pair].append(place)
            place += out.write(entry + bytes(-len(entry) % 16)) // 16
            reference += len(its.chunks)

    postings_at, table = out.tell(), []
    for (name, value), places in sorted(postings.items()):
        offset = section(len(places), struct.pack(f">{len(places)}I", *places))
        table.append(uvarint(2) + _string(name) + _string(value) + uvarint(offset))
    label_table_at = section(0, b"")  # Prometheus no longer reads it
    table_at = section(len(table), b"".join(table))
    offsets = symbols_at, series_at, postings_at, label_table_at, postings_at, table_at
    contents = struct.pack(">6Q", *offsets)
    out.write(contents + checksum(contents))


def _string(text: str) -> bytes:
    return uvarint(len(text.encode())) + text.encode()
