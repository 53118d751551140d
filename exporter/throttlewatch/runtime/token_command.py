"""Running a program that prints a credential: a kubeconfig's plugin, or a token command."""

import asyncio
import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import structlog

from throttlewatch.runtime.login import LoginError

log = structlog.get_logger()

_MAX_OUTPUT_BYTES = 2**20


class TokenCommand(NamedTuple):
    """Attended, it shares our stderr, for its prompts. Otherwise its stderr is logged."""

    title: str  # for messages, which never quote the arguments: they may be secret
    words: Sequence[str]
    attended: bool
    seconds: float | None
    install_hint: str = ""

    def error(self, problem: str, fix: str) -> LoginError:
        return LoginError(f"the {self.title} {self.words[0]} {problem}; {fix}")

    async def run(self, interactive: bool, env: Mapping[str, str]) -> bytes:
        """Returns its output. If `interactive`, it may read our stdin."""
        output = _Output(self.words[0])
        try:
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: output,
                *self.words,
                env={**os.environ, **env},
                stdin=None if interactive else subprocess.DEVNULL,
                stderr=None if self.attended else subprocess.PIPE,
                start_new_session=not self.attended,
            )
        except FileNotFoundError:
            raise self.error("was not found", self.install_hint or "install it") from None
        except OSError as error:
            fix = self.install_hint or "check the file"
            raise self.error(f"cannot be run: {error.strerror}", fix) from None
        except ValueError:
            raise self.error("has args or env that no program can take", "check them") from None
        try:
            async with asyncio.timeout(self.seconds):
                await output.ended.wait()
        except TimeoutError:
            raise self.error(f"did not finish in {self.seconds:g} s", "try it alone") from None
        finally:
            status = process.get_returncode()
            if status is None and not self.attended:
                with contextlib.suppress(OSError):  # its children too, or each try would add some
                    os.killpg(process.get_pid(), signal.SIGKILL)
            process.close()
        if len(output.stdout) > _MAX_OUTPUT_BYTES:
            raise self.error(f"printed more than {_MAX_OUTPUT_BYTES >> 20} MiB", "try it alone")
        if status:
            how = f"exit code {status}" if status > 0 else f"signal {-status}"
            raise self.error(f"failed with {how}", "see its message above, or log in again")
        return bytes(output.stdout)


class _Output(asyncio.SubprocessProtocol):
    def __init__(self, command: str) -> None:
        self.stdout = bytearray()
        self.ended = asyncio.Event()
        self._command = command

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self.stdout += data
            if len(self.stdout) > _MAX_OUTPUT_BYTES:
                self.ended.set()
        elif text := data[:2000].decode(errors="replace").strip():
            log.warning("the login plugin says", plugin=self._command, text=text)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set()
