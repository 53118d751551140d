"""Who to be at the API server: a kubeconfig's user entry, or the pod's service account."""

import asyncio
import contextlib
import os
import time
from dataclasses import replace
from urllib.parse import quote

from throttlewatch.kube.auth.kubeconfig import Context, KubeconfigError, Section
from throttlewatch.kube.auth.oidc import OidcLogin
from throttlewatch.kube.auth.plugin import PluginLogin
from throttlewatch.kube.auth.server import Server
from throttlewatch.runtime.credentials import as_text, basic_auth
from throttlewatch.runtime.login import Credential, CredentialSource, LoginError, bearer
from throttlewatch.runtime.tls import is_key_pair

SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_REREAD_SECONDS = 60
# EKS's and GKE's, which open no browser and spend no refresh token that can be used only once.
_QUIET_PLUGINS = ("aws", "aws-iam-authenticator", "gke-gcloud-auth-plugin")
_REMOVED_PROVIDERS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


def in_cluster() -> bool:
    token = f"{SERVICE_ACCOUNT}/token"
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and os.path.exists(token)


def service_account() -> Context:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port):
        raise KubeconfigError("KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": f"{SERVICE_ACCOUNT}/ca.crt"}
    user = {"tokenFile": f"{SERVICE_ACCOUNT}/token"}
    namespace = os.environ.get("POD_NAMESPACE")
    with contextlib.suppress(OSError), open(f"{SERVICE_ACCOUNT}/namespace") as file:
        namespace = namespace or file.read().strip()
    return Context(
        "", Section("the pod", "/", cluster), Section("the pod", "/", user), namespace or "default"
    )


def choose_login(
    context: Context, server: Server, attended: bool, may_log_in: bool
) -> CredentialSource:
    """`attended` says that a person can see and answer a plugin's prompt.

    Without `may_log_in`, no token is refreshed, and no plugin runs that might.
    """
    user = context.user
    if not server.uses_tls:  # kubectl sends no credentials in the clear
        return StoredLogin(Section(user.title, user.file, {}), server)
    stored = StoredLogin(user, server)
    has_provider, has_plugin = (user.fields.get(k) is not None for k in ("auth-provider", "exec"))
    if has_provider and has_plugin:
        raise user.error("has both exec and auth-provider")
    if has_plugin:
        plugin = PluginLogin(user.section("exec"), context.cluster, server, attended)
        if not stored.is_empty:
            return stored
        program = os.path.basename(user.section("exec").text("command"))
        if not may_log_in and program not in _QUIET_PLUGINS:
            raise user.error("needs a login plugin")
        return plugin
    if not has_provider:
        return stored
    name = user.section("auth-provider").text("name")
    if name in _REMOVED_PROVIDERS:
        raise user.error(
            f"has the auth-provider {name}, which kubectl has replaced with the login plugin "
            + _REMOVED_PROVIDERS[name]
        )
    if name != "oidc":
        raise user.error(f"has the unknown auth-provider {name!r}")
    return OidcLogin(user, stored, may_log_in)


def impersonation(user: Section) -> list[tuple[str, str]]:
    """The headers for `as` and its relatives."""
    headers = [("Impersonate-Group", group) for group in user.texts("as-groups")]
    if uid := user.text("as-uid"):
        headers.append(("Impersonate-Uid", uid))
    extra = user.section("as-user-extra")
    for key in extra.fields:
        name = quote(str(key), safe="", errors="replace")
        headers += [(f"Impersonate-Extra-{name}", value) for value in extra.texts(key)]
    if name := user.text("as"):
        headers.append(("Impersonate-User", name))
    elif headers:
        raise user.error("has as-groups, as-uid or as-user-extra without as")
    if not all(value.isprintable() for _, value in headers):
        raise user.error("impersonates a name with a control character")
    return headers


class StoredLogin(CredentialSource):
    """A token, a password or a client certificate in the kubeconfig, or in files that rotate."""

    def __init__(self, user: Section, server: Server) -> None:
        super().__init__()
        self._user = user
        self._in_url = server.authorization
        self._last = self._read()  # so that a bad entry is refused at the start
        self._held = replace(self._last, expires=0)

    @property
    def is_empty(self) -> bool:
        return self._last == Credential()

    async def fetch(self) -> Credential:
        try:
            self._last = await asyncio.to_thread(self._read)
        except KubeconfigError as error:
            if self._held is None:
                raise LoginError(f"{error}; log in again") from None
            # A file is being replaced, and the server still takes what it held before.
        return self._last

    def _read(self) -> Credential:
        user = self._user
        token, pair = self._token(), (user.text("username"), user.text("password"))
        password = basic_auth(*pair) if any(pair) else ""
        if token and password:
            raise user.error("has both a token and a username or password")
        certificate = user.file_or_data("client-certificate")
        key = user.file_or_data("client-key") if certificate else b""
        if certificate and not key:
            raise user.error("has a client-certificate without a client-key")
        if certificate and not is_key_pair(certificate, key):
            raise user.error(
                "has a client-certificate and a client-key that are not a pair in PEM, "
                "without a passphrase"
            )
        authorization = self._in_url or token or password
        return Credential(authorization, certificate, key, time.time() + _REREAD_SECONDS)

    def _token(self) -> str:
        user = self._user
        token = user.text("token")
        if user.text("tokenFile"):
            try:
                token = as_text(user.read("tokenFile")).strip() or token
            except KubeconfigError:
                if not token:
                    raise
            if not token:
                raise user.error(f"has the empty tokenFile {user.path('tokenFile')}")
        try:
            return bearer(token)
        except ValueError as error:
            raise user.error(f"has {error}") from None
