"""The entry point. Exit status: 0 done, 1 failed, 2 wrong usage, 3 findings."""

import errno
import importlib
import os
import sys
from typing import NoReturn

import click

from throttlewatch import __version__
from throttlewatch.errors import UserError
from throttlewatch.text import printable

_COMMANDS = (
    "top",
    "explain",
    "report",
    "try",
    "plan",
    "audit",
    "doctor",
    "serve",
    "record",
    "demo",
    "completion",
)


class _Commands(click.Group):
    """Imports a command only to run it: the daemon's memory is paid on every node."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = "trial" if cmd_name == "try" else cmd_name  # Python has that keyword
        command: click.Command = getattr(importlib.import_module(f"throttlewatch.cli.{name}"), name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="throttlewatch")
def cli() -> None:
    """Shows which pods are throttled by their CPU limits, why, and which value ends it."""


def as_plugin() -> NoReturn:
    main("kubectl throttlewatch")


def main(name: str = "throttlewatch") -> NoReturn:
    try:
        sys.exit(cli.main(prog_name=name, standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "throttlewatch"
        message = " ".join(error.format_message().split())
        stop = "" if message.endswith((".", "?", ")")) else "."
        _fail(f"{message}{stop} See '{command} --help'.", 2)
    except UserError as error:
        _fail(str(error), 1)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the exit would try to write it again
        _fail(f"cannot write the output: {error.strerror}; free some space", 1)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"throttlewatch: {printable(message)}", err=True)
    sys.exit(status)
