"""How to reach an HTTP server that wants TLS or a password. Files are read anew as they rotate."""

import functools
import ssl
from dataclasses import dataclass
from urllib.parse import urlsplit

import aiohttp

from throttlewatch.errors import UserError
from throttlewatch.runtime.tls import ReloadingContext, client_context

_MAX_SECRET_BYTES = 65536


def base_url(text: str) -> str:
    """Raises ValueError, and never quotes a URL that holds a password."""
    if "@" in text:
        raise ValueError("a URL must not hold credentials; give them in a file")
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable() or set(text) & set(" ?#"):
        raise ValueError(f"{text!r} is not a URL; write it like http://HOST:PORT")
    return text.rstrip("/")


@dataclass(frozen=True)
class Credentials:
    """The files and the user name that one server asks for."""

    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    bearer_token_file: str | None = None
    username: str | None = None
    password_file: str | None = None

    def headers(self) -> dict[str, str]:
        if self.bearer_token_file:
            return {"Authorization": f"Bearer {read_secret(self.bearer_token_file)}"}
        if self.username and self.password_file:
            return {"Authorization": basic_auth(self.username, read_secret(self.password_file))}
        return {}

    def tls_for(self, url: str) -> ssl.SSLContext | bool:
        return self._tls.current() if urlsplit(url).scheme == "https" else True

    @functools.cached_property
    def _tls(self) -> ReloadingContext:
        def load() -> ssl.SSLContext:
            context = client_context(self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
            return context

        return ReloadingContext(load, self.ca_file, self.cert_file, self.key_file)


def basic_auth(username: str, password: str) -> str:
    try:
        return aiohttp.encode_basic_auth(username, password)
    except ValueError:  # which may quote the password
        raise UserError("basic auth needs UTF-8 text, and a user name without a colon") from None


def read_secret(path: str) -> str:
    return one_line_secret(read_text(path), path)


def one_line_secret(text: str, origin: str) -> str:
    secret = text.strip()
    if not secret or not secret.isprintable():
        raise UserError(f"{origin} holds no usable secret; it must be one line of UTF-8 text")
    return secret


def as_text(secret: bytes) -> str:
    """Bytes that are not UTF-8 come back as unprintable characters, which the checks refuse."""
    return secret.decode("utf-8-sig", "surrogateescape")


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return as_text(file.read(_MAX_SECRET_BYTES))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path and mode") from None
