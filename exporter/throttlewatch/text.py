"""Text for people: other people's names made harmless, and numbers as Kubernetes writes them."""

import codecs
import json
from collections.abc import Sequence
from datetime import UTC, datetime


def encoding_of(data: bytes) -> tuple[str, str]:
    """UTF-8, or UTF-16 as from PowerShell, with the error handler that gives the bytes back."""
    name = json.detect_encoding(data).removesuffix("-sig")
    if name in ("utf-16", "utf-32"):  # these would write their own byte order
        name += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    return name, "surrogateescape" if name == "utf-8" else "strict"


def decode(data: bytes) -> str:
    """Joined files leave byte order marks in the middle. A stray Latin-1 byte is in a comment."""
    return data.decode(encoding_of(data)[0], errors="replace").replace("\ufeff", "")


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, which a cgroup's name may hold."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def one_line(error: BaseException) -> str:
    return printable(" ".join(str(error).split())) or type(error).__name__


def cpu_quantity(cores: float) -> str:
    millicores = round(cores * 1000)
    return f"{millicores}m" if millicores % 1000 or not millicores else str(millicores // 1000)


def memory_quantity(size: int) -> str:
    """Rounded, for reading."""
    units = ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10)
    unit, scale = next((each for each in units if size >= each[1]), ("", 1))
    return f"{round(size / scale, 1):g}{unit}"


def percent(ratio: float) -> str:
    return f"{ratio * 100:z.1f}%"


def milliseconds(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 10 else f"{round(seconds * 1000, seconds < 0.01):g} ms"


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def utc_minute(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M UTC")


def upper_first(text: str) -> str:
    """Unlike str.capitalize, this keeps names such as CPU."""
    return text[:1].upper() + text[1:]


def some(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
