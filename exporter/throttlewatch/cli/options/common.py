"""Option types, and options that are environment variables too."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from throttlewatch.daemon.web.server import Address
from throttlewatch.durations import format_duration, parse_duration

Command = TypeVar("Command", bound=Callable[..., Any])


class _Option(click.Option):
    def value_from_envvar(self, ctx: click.Context) -> Any:
        value = self.resolve_envvar_value(ctx)
        if value is not None and self.multiple:
            return [part for part in re.split(r"[\s,]+", value) if part]
        return super().value_from_envvar(ctx)


def setting(flag: str, **details: Any) -> Callable[[Command], Command]:
    """`--web.listen-address` is `web_listen_address` and THROTTLEWATCH_WEB_LISTEN_ADDRESS."""
    name = re.sub(r"[.-]", "_", flag.partition("/")[0].removeprefix("--"))
    variable = f"THROTTLEWATCH_{name.upper()}"
    details.setdefault("show_default", True)
    return click.option(flag, name, cls=_Option, envvar=variable, show_envvar=True, **details)


def combined(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def given_options(names: Collection[str]) -> Iterator[str]:
    """Those of these options that the running command was given, as words to type again."""
    context = click.get_current_context()
    for option in context.command.params:
        name = option.name or ""
        if name not in names or context.get_parameter_source(name) is ParameterSource.DEFAULT:
            continue
        flag, given = option.opts[-1], context.params[name]
        for value in given if option.multiple else [given]:
            if option.type.name == "duration":
                value = format_duration(value)
            yield flag if value is True else f"{flag}={getattr(value, 'text', value)}"


class Parsed(click.ParamType[Any]):
    """A type from a function that raises ValueError with the fix."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def duration(least: float = 0.0, most: float = 366 * 86400) -> Parsed:
    def parse(text: str) -> float:
        seconds = parse_duration(text)
        if not least <= seconds <= most:
            bounds = f"{format_duration(least)} to {format_duration(most)}"
            raise ValueError(f"{text!r} is out of range; use {bounds}")
        return seconds

    return Parsed("duration", parse)


def number(most: float, example: str) -> Parsed:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not 0 <= value <= most:
            raise ValueError(
                f"{text!r} is not a number from 0 to {most:g}; write it like {example}"
            )
        return value

    return Parsed("number", parse)


def _address(text: str) -> Address:
    match = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]*)):([0-9]{1,5})", text, re.ASCII)
    if not match or int(match[3]) > 65535:
        raise ValueError(f"{text!r} is not an address; write it like 127.0.0.1:19847 or :19847")
    return Address(match[1] or match[2], int(match[3]))


ADDRESS = Parsed("host:port", _address)


threshold_option = click.option(
    "--threshold",
    type=number(1, "0.05"),
    default="0.05",
    show_default=True,
    help="The ratio above which a pod counts as throttled.",
)


def price_options(command: Command) -> Command:
    price = number(10**9, "25.50, without a currency")
    of_memory = click.option("--price-per-gib", type=price, help="Of memory, for a month.")
    meaning = "Of a month. Totals then also show money."
    return click.option("--price-per-core", type=price, help=meaning)(of_memory(command))


def since_option(meaning: str = "How far back.") -> Callable[[Command], Command]:
    return click.option("--since", type=duration(1), default="7d", show_default=True, help=meaning)
