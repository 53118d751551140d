"""The cluster through the user's kubeconfig, found as kubectl finds it. It only ever sends GET."""

import contextlib
import os
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

import aiohttp

from throttlewatch.errors import UserError
from throttlewatch.kube.client import Api, ApiError, in_cluster
from throttlewatch.kube.pods import Json
from throttlewatch.text import one_line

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

    def __init__(self, kubeconfig: Kubeconfig) -> None:
        files = kubeconfig.files
        if not files and (kubeconfig.path or kubeconfig.context or not in_cluster()):
            where = kubeconfig.path or os.environ.get("KUBECONFIG") or "~/.kube/config"
            raise UserError(f"there is no kubeconfig at {where}; {self._FIX}")
        super().__init__(os.pathsep.join(files) or None)
        self.kubeconfig = kubeconfig
        self.namespace = "default"

    async def __aenter__(self) -> "Cluster":
        await self.load_credentials()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await self.close()
        if isinstance(error, ApiError):
            raise UserError(explained(error)) from None

    async def _load_kubeconfig(self, path: str, configuration: Any) -> None:
        from kubernetes.aio.config import kube_config

        files = [each for each in path.split(os.pathsep) if os.stat(each).st_size]
        if not files:
            raise ValueError("the file is empty")
        merged = kube_config.KubeConfigMerger(os.pathsep.join(files))
        # kubectl takes the first file's current context, and the package the last one's.
        current = (each.get("current-context") for each in merged.config_files.values())
        context = self.kubeconfig.context or next(filter(None, current), None)
        known = [each["name"] for each in merged.config.value["contexts"]]
        if context not in known:
            lack = f"no context {context}" if context else "no current context"
            raise ValueError(f"it has {lack}, only: {', '.join(known) or 'none'}")
        loader = kube_config.KubeConfigLoader(merged.config, context, config_base_path=None)
        await loader.load_and_set(configuration)
        self.namespace = loader.current_context["context"].get("namespace") or "default"

    async def get(self, path: str, query: Mapping[str, str] | None = None) -> Json:
        try:
            return await self.call("GET", path, query)
        except ApiError as error:
            if error.status != 401 or not self._kubeconfig:
                raise
        await self._load_kubeconfig(self._kubeconfig, self._client.configuration)  # it expired
        return await self.call("GET", path, query)

    async def each(
        self, path: str, progress: Callable[[int], None] | None = None, **query: str | None
    ) -> AsyncIterator[Json]:
        """A list's items, a page at a time."""
        asked = {key: value for key, value in query.items() if value} | {"limit": str(PAGE_SIZE)}
        while True:
            page = await self.get(path, asked)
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
        _, url, headers, *_ = await self._client.param_serialize(
            "GET", path, query_params=list(query.items()), auth_settings=["BearerToken"]
        )
        transport = self._client.rest_client
        try:
            async with (
                aiohttp.ClientSession(trust_env=True) as session,
                session.ws_connect(
                    url,
                    protocols=[protocol],
                    headers=headers,
                    ssl=transport.ssl_context,
                    server_hostname=self._client.configuration.tls_server_name,
                    proxy=transport.proxy,
                    timeout=aiohttp.ClientWSTimeout(ws_close=0.1),
                ) as connection,
            ):
                yield connection
        except aiohttp.WSServerHandshakeError as error:
            raise ApiError(error.status, "the API server refused it") from None
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(0, one_line(error)) from None


def explained(error: ApiError) -> str:
    fixes = {
        0: "cannot reach the API server: {}; check that kubectl works",
        401: "the API server refused your credentials ({}); log in again",
        403: "{}; ask an admin for that permission",
        410: "a list expired while it was read ({}); try again",
    }
    return fixes.get(error.status, "the API server says: {}").format(error.message)
