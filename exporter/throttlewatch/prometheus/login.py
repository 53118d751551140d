"""The headers that a protected Prometheus asks for. Secrets never come from the command line."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from throttlewatch.errors import UserError
from throttlewatch.runtime.credentials import as_text, basic_auth, one_line_secret, read_text
from throttlewatch.runtime.login import Credential, CredentialSource, bearer
from throttlewatch.runtime.token_command import TokenCommand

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
class Login(CredentialSource):
    """Where the headers come from. An option wins over the environment."""

    plain_headers: Sequence[Header] = ()
    header_file: str | None = None
    token_file: str | None = None
    token_command: Sequence[str] | None = None
    username: str | None = None
    password_file: str | None = None

    def __post_init__(self) -> None:
        super().__init__()
        self._secrets: set[str] = set()
        self._files: dict[str, str] = {}

    async def fetch(self) -> Credential:
        if self.token_command:
            command = TokenCommand("token command", self.token_command, True, _COMMAND_SECONDS)
            output = as_text(await command.run(interactive=True, env={}))
            origin = f"the output of the token command {self.token_command[0]}"
            return Credential(bearer(one_line_secret(output, origin)))
        if not self.username:
            return Credential(bearer(self._secret(self.token_file, TOKEN_VARIABLE)), expires=0)
        if not (password := self._secret(self.password_file, PASSWORD_VARIABLE)):
            raise UserError(f"--username needs --password-file or {PASSWORD_VARIABLE}")
        self._secrets.add(password)
        return Credential(basic_auth(self.username, password), expires=0)

    def headers(self, credential: Credential) -> dict[str, str]:
        secret = _parse_lines(os.environ.get(HEADERS_VARIABLE, ""), HEADERS_VARIABLE)
        if self.header_file:
            secret += _parse_lines(self._read(self.header_file), self.header_file)
        secret += credential.headers.items()
        for _, value in secret:  # whole, and without a scheme such as Bearer
            self._secrets.update([value, value.split(maxsplit=1)[-1]])
        return {name.lower(): value for name, value in (*secret, *self.plain_headers)}

    def without_secrets(self, text: str) -> str:
        """A proxy's error may quote the request."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "***")
        return text

    def _secret(self, path: str | None, variable: str) -> str:
        if path:
            return one_line_secret(self._read(path), path)
        text = os.environ.get(variable)
        return one_line_secret(text, variable) if text else ""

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
