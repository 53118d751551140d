"""Prometheus's XOR chunks and their checksum, as tsdb/docs/format/chunks.md describes them."""

import struct
from collections.abc import Sequence
from functools import reduce

_XOR_ENCODING = b"\x01"
_CASTAGNOLI: list[int] = [
    reduce(lambda crc, _: crc >> 1 ^ (0x82F63B78 if crc & 1 else 0), range(8), byte)
    for byte in range(256)
]
_WIDTHS = (("10", 14), ("110", 17), ("1110", 20), ("1111", 64))


def checksum(data: bytes) -> bytes:
    """CRC-32C, which the standard library lacks."""
    crc, table = 0xFFFFFFFF, _CASTAGNOLI
    for byte in data:
        crc = table[crc & 0xFF ^ byte] ^ crc >> 8
    return (crc ^ 0xFFFFFFFF).to_bytes(4)


def uvarint(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)
    return bytes(out)


def varint(number: int) -> bytes:
    return uvarint(number << 1 ^ number >> 63)


def chunk(milliseconds: Sequence[int], values: Sequence[float]) -> bytes:
    """With its length and its checksum, ready for a segment file."""
    count = len(values)
    words = struct.unpack(f">{count}Q", struct.pack(f">{count}d", *values))
    head = count.to_bytes(2) + varint(milliseconds[0]) + words[0].to_bytes(8)
    if count > 1:
        head += uvarint(milliseconds[1] - milliseconds[0])
    bits, leading, trailing = [], 64, 64
    for index in range(1, count):
        if index > 1:
            change = milliseconds[index] - 2 * milliseconds[index - 1] + milliseconds[index - 2]
            bits.append(_change_of_interval(change) if change else "0")
        if not (flipped := words[index] ^ words[index - 1]):
            bits.append("0")
            continue
        left, right = min(31, 64 - flipped.bit_length()), (flipped & -flipped).bit_length() - 1
        if left >= leading and right >= trailing:
            bits.append("10")
        else:
            leading, trailing = left, right
            bits.append(f"11{leading:05b}{(64 - leading - trailing) % 64:06b}")
        bits.append(f"{flipped >> trailing:0{64 - leading - trailing}b}")
    text = "".join(bits)
    size = (len(text) + 7) // 8
    body: bytes = _XOR_ENCODING + head + int(text.ljust(8 * size, "0") or "0", 2).to_bytes(size)
    return uvarint(len(body) - 1) + body + checksum(body)


def _change_of_interval(change: int) -> str:
    mark, width = next(each for each in _WIDTHS if abs(change) < 1 << each[1] - 1)
    return f"{mark}{change % (1 << width):0{width}b}"
