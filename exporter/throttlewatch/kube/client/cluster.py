"""The cluster through the user's kubeconfig, found as kubectl finds it. Only `try` writes to it."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

import aiohttp

from throttlewatch.errors import UserError
from throttlewatch.kube.auth.kubeconfig import Context, load_context
from throttlewatch.kube.client.api import Api, ApiError, in_cluster
from throttlewatch.kube.client.transport import Transport
from throttlewatch.kube.model.pods import Json
from throttlewatch.runtime.login import Credential, LoginError

PAGE_SIZE = 500


class Kubeconfig(NamedTuple):
    """The user's choice of kubeconfig and context."""

    path: str | None = None
    context: str | None = None

    @property
    def files(self) -> list[str]:
        listed = self.path or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        return [path for path in listed.split(os.pathsep) if os.path.exists(path)]

    @property
    def configured(self) -> bool:
        return bool(self.files or os.environ.get("KUBECONFIG"))

    @property
    def kubectl_options(self) -> list[str]:
        given = {"kubeconfig": self.path, "context": self.context}
        return [f"--{name}={value}" for name, value in given.items() if value]


def resource_path(resource: str, namespace: str | None = None, name: str | None = None) -> str:
    """`resource` is "pods", or with its group "apps/v1/deployments"."""
    group, _, plural = resource.rpartition("/")
    parts = [f"/apis/{group}" if group else "/api/v1"]
    parts += ["namespaces", quote(namespace, safe="")] if namespace else []
    return "/".join([*parts, plural, *([quote(name, safe="")] if name else [])])


class Cluster(Api):
    """The API server as the user of a command."""

    _FIX = "check that kubectl works, or give --kubeconfig or --context"

    def __init__(self, kubeconfig: Kubeconfig, may_log_in: bool = True) -> None:
        files = kubeconfig.files
        if not files and (kubeconfig.path or kubeconfig.context or not in_cluster()):
            where = kubeconfig.path or os.environ.get("KUBECONFIG") or "~/.kube/config"
            raise UserError(f"there is no kubeconfig at {where}; {self._FIX}")
        super().__init__(os.pathsep.join(files) or None)
        self.kubeconfig = kubeconfig
        self.namespace, self.context_name = "default", ""
        self._attended = True
        self._may_log_in = may_log_in

    async def __aenter__(self) -> "Cluster":
        await self.load_credentials()
        try:
            # Now, so that no progress bar hides a plugin's prompt and no timeout ends it.
            access, _ = await self._credential()
        except BaseException:
            await self.close()
            raise
        self.namespace, self.context_name = access.context.namespace, access.context.name
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await self.close()
        if isinstance(error, ApiError):
            raise UserError(explained(error)) from None

    def _read_context(self, files: Sequence[str]) -> Context:
        # `kubectl config use-context` must not move a running command to another cluster.
        name = self._access.context.name if self._access else self.kubeconfig.context
        return load_context(files, name)

    def _login_failure(self, error: LoginError) -> Exception:
        return error  # as an ApiError, it would be blamed on a node or a permission

    async def get(
        self,
        path: str,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Json:
        return await self.call("GET", path, query, headers=headers)

    async def each(
        self,
        path: str,
        progress: Callable[[int], None] | None = None,
        headers: Mapping[str, str] | None = None,
        /,
        **query: str | None,
    ) -> AsyncIterator[Json]:
        """A list's items, a page at a time."""
        asked = {key: value for key, value in query.items() if value} | {"limit": str(PAGE_SIZE)}
        while True:
            page = await self.get(path, asked, headers)
            items = page.get("items") or []
            for item in items:
                yield item
            if progress:
                progress(len(items))
            if not (token := (page.get("metadata") or {}).get("continue")):
                return
            asked["continue"] = token

    async def all(self, path: str, **query: str | None) -> list[Json]:
        return [item async for item in self.each(path, None, **query)]

    @contextlib.asynccontextmanager
    async def websocket(
        self, path: str, query: Mapping[str, str], protocol: str
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        async def attempt(
            transport: Transport, credential: Credential
        ) -> aiohttp.ClientWebSocketResponse:
            # A session of its own, so that open tunnels do not use up the pool of requests.
            session = await stack.enter_async_context(transport.session())
            try:
                return await session.ws_connect(
                    transport.server.url + path,
                    params=query,
                    protocols=[protocol],
                    headers=credential.headers,
                    server_hostname=transport.server.tls_name or None,
                    timeout=aiohttp.ClientWSTimeout(ws_close=0.1),
                )
            except aiohttp.WSServerHandshakeError as error:
                raise ApiError(error.status, "the API server refused it") from None

        async with self._using_transport(), contextlib.AsyncExitStack() as stack:
            yield await stack.enter_async_context(await self._logged_in(attempt))


def explained(error: ApiError) -> str:
    fixes = {
        0: "cannot reach the API server: {}; check that kubectl works",
        401: "the API server refused your credentials ({}); log in again",
        403: "{}; ask an admin for that permission",
        410: "a list expired while it was read ({}); try again",
    }
    return fixes.get(error.status, "the API server says: {}").format(error.message)
