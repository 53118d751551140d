"""Login plugins: a kubeconfig's `exec`, by the client.authentication.k8s.io protocol."""

import asyncio
import base64
import contextlib
import json
import math
import os
import signal
import ssl
import subprocess
from datetime import datetime

import structlog

from throttlewatch.kube.auth.credential import Credential, Login, LoginError, bearer
from throttlewatch.kube.auth.kubeconfig import KubeconfigError, Section, parse
from throttlewatch.kube.auth.server import Server
from throttlewatch.kube.model.pods import Json
from throttlewatch.runtime.tls import check_key_pair

log = structlog.get_logger()

_GROUP = "client.authentication.k8s.io"
_V1, _V1BETA1 = f"{_GROUP}/v1", f"{_GROUP}/v1beta1"
_MAX_OUTPUT_BYTES = 2**20
_UNATTENDED_SECONDS = 30.0


class PluginLogin(Login):
    """A program that prints a credential.

    Attended, it has our stderr and all the time that it wants. Otherwise its stderr is logged.
    """

    def __init__(self, config: Section, cluster: Section, server: Server, attended: bool) -> None:
        super().__init__()
        if not (command := config.text("command")):
            raise config.error("has no command")
        self._command = config.path("command") if os.sep in command else command
        self._arguments = config.texts("args")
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
        self._hint = " ".join(config.text("installHint").split())
        self._spec: Json = {}
        if config.get("provideClusterInfo", bool):
            self._spec["cluster"] = _cluster_info(cluster, server)
        self._attended = attended

    async def fetch(self) -> Credential:
        interactive = self._mode != "Never" and self._attended and os.isatty(0)
        if self._mode == "Always" and not interactive:
            raise self._error("has the interactiveMode Always", "run this in a terminal")
        output = await self._run(interactive)
        try:
            return self._credential(parse(output))
        except (ValueError, KubeconfigError) as error:
            raise self._error(f"printed no usable credential: {error}") from None

    def _error(self, problem: str, fix: str = "check that kubectl works") -> LoginError:
        return LoginError(f"the login plugin {self._command} {problem}; {fix}")

    async def _run(self, interactive: bool) -> bytes:
        spec = self._spec | {"interactive": interactive}
        request = {"kind": "ExecCredential", "apiVersion": self._version, "spec": spec}
        output = _Output(self._command)
        try:
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: output,
                self._command,
                *self._arguments,
                env=os.environ | self._env | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
                stdin=None if interactive else subprocess.DEVNULL,
                stderr=None if self._attended else subprocess.PIPE,
                start_new_session=not self._attended,
            )
        except FileNotFoundError:
            raise self._error("was not found", self._hint or "install it") from None
        except OSError as error:
            fix = self._hint or "check the file"
            raise self._error(f"cannot be run: {error.strerror}", fix) from None
        except (ValueError, TypeError):
            raise self._error("has args, env or an extension that no program can take") from None
        try:
            async with asyncio.timeout(None if self._attended else _UNATTENDED_SECONDS):
                await output.ended.wait()
        except TimeoutError:
            raise self._error(f"did not finish in {_UNATTENDED_SECONDS:g} s") from None
        finally:
            status = process.get_returncode()
            if status is None and not self._attended:
                with contextlib.suppress(OSError):  # its children too, or each try would add some
                    os.killpg(process.get_pid(), signal.SIGKILL)
            process.close()
        if len(output.stdout) > _MAX_OUTPUT_BYTES:
            raise self._error(f"printed more than {_MAX_OUTPUT_BYTES >> 20} MiB")
        if status:
            how = f"exit code {status}" if status > 0 else f"signal {-status}"
            raise self._error(f"failed with {how}", "see its message above, or log in again")
        return bytes(output.stdout)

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
        if certificate or key:
            try:
                check_key_pair(certificate, key)
            except ssl.SSLError:
                raise reply.error("has a client certificate and key that are no pair") from None
        expires = math.inf
        if timestamp := status.text("expirationTimestamp"):
            try:
                expires = datetime.fromisoformat(timestamp).timestamp()
            except (ValueError, OverflowError):
                raise reply.error("has an expirationTimestamp that is not RFC 3339") from None
        return Credential(bearer(token), certificate, key, expires)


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
