"""Login plugins: a kubeconfig's `exec`, by the client.authentication.k8s.io protocol."""

import base64
import json
import math
import os
from datetime import datetime

from throttlewatch.kube.auth.kubeconfig import KubeconfigError, Section, parse
from throttlewatch.kube.auth.server import Server
from throttlewatch.kube.model.pods import Json
from throttlewatch.runtime.login import Credential, CredentialSource, bearer
from throttlewatch.runtime.tls import is_key_pair
from throttlewatch.runtime.token_command import TokenCommand

_GROUP = "client.authentication.k8s.io"
_V1, _V1BETA1 = f"{_GROUP}/v1", f"{_GROUP}/v1beta1"
_FIX = "check that kubectl works"
_UNATTENDED_SECONDS = 30.0


class PluginLogin(CredentialSource):
    """A program that prints a credential."""

    def __init__(self, config: Section, cluster: Section, server: Server, attended: bool) -> None:
        super().__init__()
        if not (command := config.text("command")):
            raise config.error("has no command")
        self._command = TokenCommand(
            "login plugin",
            [config.path("command") if os.sep in command else command, *config.texts("args")],
            attended,
            seconds=None if attended else _UNATTENDED_SECONDS,
            install_hint=" ".join(config.text("installHint").split()),
        )
        self._env = {each.text("name"): each.text("value") for each in config.sections("env")}
        if "" in self._env:
            raise config.error("has an env entry without a name")
        self._version = config.text("apiVersion")
        if self._version not in (_V1, _V1BETA1):
            raise config.error(f"needs the apiVersion {_V1} or {_V1BETA1}")
        default_mode = "IfAvailable" if self._version == _V1BETA1 else ""
        self._mode = config.text("interactiveMode") or default_mode
        if self._mode not in ("Never", "IfAvailable", "Always"):
            raise config.error("needs the interactiveMode Never, IfAvailable or Always")
        self._spec: Json = {}
        if config.get("provideClusterInfo", bool):
            self._spec["cluster"] = _cluster_info(cluster, server)

    async def fetch(self) -> Credential:
        command = self._command
        interactive = self._mode != "Never" and command.attended and os.isatty(0)
        if self._mode == "Always" and not interactive:
            raise command.error("has the interactiveMode Always", "run this in a terminal")
        spec = self._spec | {"interactive": interactive}
        request = {"kind": "ExecCredential", "apiVersion": self._version, "spec": spec}
        try:
            env = self._env | {"KUBERNETES_EXEC_INFO": json.dumps(request)}
        except (ValueError, TypeError):
            raise command.error("has an extension that is not JSON", _FIX) from None
        output = await command.run(interactive, env)
        try:
            return self._credential(parse(output))
        except (ValueError, KubeconfigError) as error:
            raise command.error(f"printed no usable credential: {error}", _FIX) from None

    def _credential(self, document: object) -> Credential:
        if not isinstance(document, dict):
            raise ValueError("its output is not an ExecCredential")
        reply = Section("its output", "", document)
        if reply.text("kind") not in ("ExecCredential", ""):
            raise reply.error("is not an ExecCredential")
        if reply.text("apiVersion") != self._version:
            raise reply.error(f"lacks the kubeconfig's apiVersion, {self._version}")
        status = reply.section("status")
        token = status.text("token")
        certificate, key = (
            status.text(name).encode(errors="replace")
            for name in ("clientCertificateData", "clientKeyData")
        )
        if not (token or certificate or key):
            raise reply.error("has no token and no client certificate")
        if (certificate or key) and not is_key_pair(certificate, key):
            raise reply.error("has a client certificate and key that are no pair")
        expires = math.inf
        if timestamp := status.text("expirationTimestamp"):
            try:
                expires = datetime.fromisoformat(timestamp).timestamp()
            except (ValueError, OverflowError):
                raise reply.error("has an expirationTimestamp that is not RFC 3339") from None
        return Credential(bearer(token), certificate, key, expires)


def _cluster_info(cluster: Section, server: Server) -> Json:
    fields = {
        "server": cluster.text("server"),
        "tls-server-name": server.tls_name,
        "insecure-skip-tls-verify": server.insecure,
        "certificate-authority-data": base64.b64encode(server.ca).decode(),
        "proxy-url": server.proxy_url,
        "disable-compression": not server.compression,
    }
    extensions = {
        each.text("name"): each.fields.get("extension") for each in cluster.sections("extensions")
    }
    given = {key: value for key, value in fields.items() if value}
    return given | {"config": extensions.get(f"{_GROUP}/exec")}
