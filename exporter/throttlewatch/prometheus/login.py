"""The headers that a protected Prometheus asks for. Secrets never come from the command line."""

import asyncio
import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from throttlewatch.errors import UserError
from throttlewatch.runtime.credentials import as_text, basic_auth, one_line_secret, read_text

TOKEN_VARIABLE = "THROTTLEWATCH_PROMETHEUS_BEARER_TOKEN"
PASSWORD_VARIABLE = "THROTTLEWATCH_PROMETHEUS_PASSWORD"
HEADERS_VARIABLE = "THROTTLEWATCH_PROMETHEUS_HEADERS"
_COMMAND_SECONDS = 300  # a person may have to log in first
_SHORTEST_SECRET = 4  # hiding a tenant named "1" would garble every message

Header = tuple[str, str]


def parse_header(text: str) -> Header:
    """Raises ValueError, and never quotes the text."""
    match = re.fullmatch(r"\s*([\w!#$%&'*+.^`|~-]+):\s*(\S.*?)\s*", text, re.ASCII)
    if not match or not match[2].isprintable():
        raise ValueError("that is not a header; write it like 'X-Scope-OrgID: tenant'")
    return match[1], match[2]


@dataclass
class Login:
    """Where the headers come from. An option wins over the environment."""

    plain_headers: Sequence[Header] = ()
    header_file: str | None = None
    token_file: str | None = None
    token_command: Sequence[str] = ()
    username: str | None = None
    password_file: str | None = None
    _token: str | None = field(default=None, init=False, repr=False)
    _secrets: set[str] = field(default_factory=set, init=False, repr=False)
    _files: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _one_command: asyncio.Lock = field(default_factory=asyncio.Lock, init=False, repr=False)

    async def headers(self) -> dict[str, str]:
        secret = _parse_lines(os.environ.get(HEADERS_VARIABLE, ""), HEADERS_VARIABLE)
        if self.header_file:
            secret += _parse_lines(self._read(self.header_file), self.header_file)
        if authorization := await self._authorization():
            secret.append(("Authorization", authorization))
        for _, value in secret:  # whole, and without a scheme such as Bearer
            self._secrets.update([value, value.split(maxsplit=1)[-1]])
        return {name.lower(): value for name, value in (*secret, *self.plain_headers)}

    def renew(self, refused: dict[str, str]) -> bool:
        """Whether another try could have another token."""
        if refused.get("authorization") == f"Bearer {self._token}":
            self._token = None
        return bool(self.token_command)

    def without_secrets(self, text: str) -> str:
        """A proxy's error may quote the request."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "***")
        return text

    async def _authorization(self) -> str | None:
        if self.username:
            password = self._secret(self.password_file, PASSWORD_VARIABLE)
            if password is None:
                raise UserError(f"--username needs --password-file or {PASSWORD_VARIABLE}")
            self._secrets.add(password)
            return basic_auth(self.username, password)
        if self.token_command:
            async with self._one_command:
                self._token = self._token or await _token_from(self.token_command)
                return f"Bearer {self._token}"
        token = self._secret(self.token_file, TOKEN_VARIABLE)
        return token and f"Bearer {token}"

    def _secret(self, path: str | None, variable: str) -> str | None:
        if path:
            return one_line_secret(self._read(path), path)
        text = os.environ.get(variable)
        return one_line_secret(text, variable) if text else None

    def _read(self, path: str) -> str:
        """A file is read anew, as it may rotate. A pipe, such as <(...), can be read only once."""
        if path not in self._files or os.path.isfile(path):
            self._files[path] = read_text(path)
        return self._files[path]


def _parse_lines(text: str, origin: str) -> list[Header]:
    headers = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if line.strip() and not line.startswith("#"):
                headers.append(parse_header(line))
        except ValueError as error:
            raise UserError(f"{origin}, line {number}: {error}") from None
    return headers


async def _token_from(command: Sequence[str]) -> str:
    """It shares our terminal, for its prompts and errors. Its arguments may be secret."""
    name = f"the token command {command[0]}"
    try:
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    except OSError as error:
        raise UserError(f"cannot run {name}: {error.strerror}") from None
    try:
        async with asyncio.timeout(_COMMAND_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise UserError(f"{name} did not end within {_COMMAND_SECONDS} s") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        raise UserError(f"{name} failed with status {process.returncode}")
    return one_line_secret(as_text(output), f"the output of {name}")
