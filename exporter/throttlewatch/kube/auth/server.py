"""Where the API server is, and how to trust it: a kubeconfig's cluster entry."""

import contextlib
import re
import ssl
from dataclasses import dataclass, field

from yarl import URL

from throttlewatch.kube.auth.kubeconfig import KubeconfigError, Section
from throttlewatch.runtime.credentials import basic_auth
from throttlewatch.runtime.proxies import proxy_for
from throttlewatch.runtime.tls import allow_old_rsa_keys, client_context, load_key_pair

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Server:
    """An API server's address and TLS settings."""

    url: str
    ca: bytes = field(repr=False)
    insecure: bool
    tls_name: str
    proxy_url: str = field(repr=False)
    compression: bool
    authorization: str = field(repr=False)  # of a user in the URL
    from_kubeconfig: bool

    @property
    def uses_tls(self) -> bool:
        return self.url.startswith("https:")

    def tls(self, certificate: bytes = b"", key: bytes = b"") -> ssl.SSLContext:
        context = client_context(ca_pem=certificates_in(self.ca), verify=not self.insecure)
        if self.ca and self.from_kubeconfig:
            allow_old_rsa_keys(context)
        context.hostname_checks_common_name = False  # as in Go
        if certificate:
            load_key_pair(context, certificate, key)
        return context


def certificates_in(bundle: bytes) -> str | None:
    """Without the comments between them, which `ssl` refuses unless they are ASCII."""
    return b"\n".join(_CERTIFICATE.findall(bundle)).decode() or None


def read_ca(section: Section, key: str) -> bytes:
    ca = section.file_or_data(key)
    if not ca:
        return b""
    with contextlib.suppress(ssl.SSLError):
        if pem := certificates_in(ca):
            client_context(ca_pem=pem)
            return ca
    raise KubeconfigError(f"{key} of {section.title} holds no PEM certificate")


def read_server(cluster: Section, from_kubeconfig: bool) -> Server:
    url = _url(cluster)
    tls = url.scheme == "https"
    login = url.user or "", url.password or ""
    server = Server(
        url=str(url.with_user(None).with_query(None).with_fragment(None)).rstrip("/"),
        ca=read_ca(cluster, "certificate-authority") if tls else b"",
        insecure=cluster.get("insecure-skip-tls-verify", bool),
        tls_name=cluster.text("tls-server-name") if tls else "",
        proxy_url=cluster.text("proxy-url"),
        compression=not cluster.get("disable-compression", bool),
        authorization=basic_auth(*login) if any(login) else "",
        from_kubeconfig=from_kubeconfig,
    )
    if server.ca and server.insecure:
        raise cluster.error("has both a certificate-authority and insecure-skip-tls-verify")
    try:
        server.tls_name.encode("idna")
    except UnicodeError:
        raise cluster.error("has a tls-server-name that is not a host name") from None
    proxy_for(server.url, server.proxy_url)  # so that a bad one is refused at the start
    return server


def _url(cluster: Section) -> URL:
    if not (address := cluster.text("server")):
        raise cluster.error("has no server")
    with contextlib.suppress(ValueError):
        url = URL(address if "://" in address else f"http://{address}")
        if url.scheme in ("http", "https") and url.raw_host and url.raw_host.encode("idna"):
            return url
    raise cluster.error("has a server that is not a URL like https://HOST:PORT")
