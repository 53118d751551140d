"""TLS contexts that follow their files, since Kubernetes rotates mounted secrets in place."""

import contextlib
import os
import ssl
import tempfile
from collections.abc import Callable, Iterator

import structlog

from throttlewatch.errors import UserError
from throttlewatch.text import one_line

log = structlog.get_logger()


class ReloadingContext:
    """A TLS context that is loaded again when its files change.

    It raises UserError at first. Later, a half-written file keeps the context from before.
    """

    def __init__(self, load: Callable[[], ssl.SSLContext], *paths: str | None) -> None:
        self._load = load
        self._paths = [path for path in paths if path]
        self._stamps = self._stat()
        self._context = self._loaded()

    def current(self) -> ssl.SSLContext:
        if (stamps := self._stat()) != self._stamps:
            self._stamps = stamps
            try:
                self._context = self._loaded()
            except UserError as error:
                log.warning("keeping the certificate loaded before", cause=str(error))
        return self._context

    def _stat(self) -> list[tuple[int, int]]:
        try:
            return [(status.st_ino, status.st_mtime_ns) for status in map(os.stat, self._paths)]
        except OSError:
            return []

    def _loaded(self) -> ssl.SSLContext:
        try:
            return self._load()
        except OSError as error:
            raise UserError(
                f"cannot load {' and '.join(self._paths)}: {error.strerror or one_line(error)}; "
                "give readable PEM files, with a key that has no passphrase"
            ) from None


def client_context(
    ca_file: str | None = None, ca_pem: str | None = None, verify: bool = True
) -> ssl.SSLContext:
    """Checks the chain and the host name. It takes the chains that Go takes, but no weak keys."""
    context = ssl.create_default_context(cafile=ca_file, cadata=ca_pem)
    # Python 3.13 asks for key identifiers, which the CAs of older clusters lack.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Go trusts each certificate that it is given, be it a root or not.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def allow_old_rsa_keys(context: ssl.SSLContext) -> None:
    """Takes RSA keys of 1024 bits, as kubectl does. Only for a CA that a kubeconfig gives."""
    # That level would allow weak DHE too, which Go lacks.
    names = [each["name"] for each in context.get_ciphers() if each["kea"] == "kx-ecdhe"]
    context.set_ciphers(":".join(["@SECLEVEL=1", *names]))


def load_key_pair(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    """From PEM in memory, though `ssl` reads only files. Raises ssl.SSLError."""
    with _as_file(certificate) as cert_file, _as_file(key) as key_file:
        context.load_cert_chain(cert_file, key_file, password="")


def is_key_pair(certificate: bytes, key: bytes) -> bool:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    allow_old_rsa_keys(context)
    try:
        load_key_pair(context, certificate, key)
    except ssl.SSLError:
        return False
    return True


@contextlib.contextmanager
def _as_file(data: bytes) -> Iterator[str]:
    if hasattr(os, "memfd_create"):  # the key stays off the disk, which may be read-only too
        with open(os.memfd_create("pem"), "wb", buffering=0) as memory:
            memory.write(data)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(data)
            yield file.name


def server_tls(cert_file: str, key_file: str | None) -> ssl.SSLContext:
    def load() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert_file, key_file, password="")
        return context

    def use_current(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        connection.context = files.current()

    files = ReloadingContext(load, cert_file, key_file)
    first = files.current()
    first.sni_callback = use_current  # called for every handshake, with a server name or without
    return first
