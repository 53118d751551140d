"""Raw JSON requests to the API server, with the `kubernetes` package's credentials and transport.

Its typed API would add 25 MiB to every node's daemon, and fails a whole list over one odd pod.
"""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import aiohttp

from throttlewatch.errors import UserError
from throttlewatch.kube.lists import ListParser
from throttlewatch.kube.pods import Json
from throttlewatch.text import one_line

TOKEN_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/token"
MAX_REPLY_BYTES = 64 * 2**20
MAX_EVENT_BYTES = 8 * 2**20  # etcd refuses objects over 1.5 MiB
_REPLY_SECONDS = 30.0


class ApiError(Exception):
    """A failed request. `status` is 0 where the server gave none."""

    def __init__(
        self, status: int, message: str, retry_after: float = 0.0, body: Json | None = None
    ) -> None:
        super().__init__(f"{status}: {message}" if status else message)
        self.status = status
        self.message = message
        self.retry_after = retry_after
        self.body = body or {}  # the reply, where it was a JSON object

    @property
    def causes(self) -> set[str]:
        """The reasons in a Status's details."""
        try:
            return {str(cause["reason"]) for cause in self.body["details"]["causes"]}
        except (KeyError, TypeError):
            return set()

    @classmethod
    def from_status(cls, body: Json) -> "ApiError":
        retry_after = (body.get("details") or {}).get("retryAfterSeconds") or 0
        return cls(
            int(body.get("code") or 0), str(body.get("message"))[:300], float(retry_after), body
        )


def in_cluster() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and os.path.exists(TOKEN_FILE)


class Api:
    """A connection to the API server."""

    _FIX = "give --kubeconfig a working file, or run with --no-api"

    def __init__(self, kubeconfig: str | None) -> None:
        """Without a kubeconfig, use the pod's service account."""
        self._kubeconfig = kubeconfig
        self._client: Any = None
        self._retired: list[Any] = []
        self._under_way = 0

    async def load_credentials(self) -> None:
        """Read the credentials, anew if called again. Sends nothing."""
        from kubernetes.aio import client, config

        configuration = client.Configuration()
        try:
            if self._kubeconfig is None:
                config.load_incluster_config(configuration)
            else:
                await self._load_kubeconfig(self._kubeconfig, configuration)
            fresh = client.ApiClient(configuration)
        except Exception as error:  # the loader passes on whatever its YAML and TLS layers raise
            source = self._kubeconfig or "the service account"
            # A YAML error quotes the file's text, which may be a token.
            mark = getattr(error, "problem_mark", None)
            cause = f"broken YAML in line {mark.line + 1}" if mark else one_line(error)
            raise UserError(
                f"cannot load credentials from {source}: {cause}; {self._FIX}"
            ) from None
        # Another task's request may be under way, and would die with its session.
        if self._client is not None:
            self._retired.append(self._client)
        self._client = fresh
        if not self._under_way:
            await self._close_retired()

    async def _close_retired(self) -> None:
        while self._retired:
            await self._retired.pop().close()

    async def _load_kubeconfig(self, path: str, configuration: Any) -> None:
        from kubernetes.aio import config

        if not os.stat(path).st_size:  # the loader explains neither case
            raise ValueError("the file is empty")
        await config.load_kube_config(
            path, client_configuration=configuration, persist_config=False
        )

    async def close(self) -> None:
        await self._close_retired()
        if self._client is not None:
            await self._client.close()

    async def call(
        self, method: str, path: str, query: Mapping[str, str] | None = None, body: Any = None
    ) -> Json:
        async with (
            self._request(method, path, query, body) as response,
            asyncio.timeout(_REPLY_SECONDS),
        ):
            return _object(await read_capped(response))

    async def list_each(
        self, path: str, query: Mapping[str, str], take: Callable[[Any], None]
    ) -> Json:
        """Hand over a list's items as they arrive, and return its other fields."""
        parser = ListParser(take, MAX_EVENT_BYTES)
        async with self._request("GET", path, query, None) as response:
            try:
                while True:
                    async with asyncio.timeout(_REPLY_SECONDS):
                        chunk = await response.content.readany()
                    if not chunk:
                        return parser.finish()
                    parser.feed(chunk)
                    await asyncio.sleep(0)  # a fast server must not hold up probes and scrapes
            except ValueError as error:
                raise ApiError(0, f"the reply is not a list: {error}") from None

    @contextlib.asynccontextmanager
    async def stream(
        self, path: str, query: Mapping[str, str], silence: float
    ) -> AsyncIterator[AsyncIterator[Json]]:
        """Open a watch. Its events end when the server closes it or says nothing for `silence`."""
        async with self._request("GET", path, query, None, min(silence, _REPLY_SECONDS)) as reply:
            yield _events(reply, silence)

    @contextlib.asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        body: Any,
        patience: float = _REPLY_SECONDS,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        from kubernetes.aio.config import ConfigException

        self._under_way += 1
        try:
            async with asyncio.timeout(patience):
                request = await self._client.param_serialize(
                    method,
                    path,
                    query_params=list((query or {}).items()),
                    header_params={"Accept": "application/json", "User-Agent": "throttlewatch"},
                    body=body,
                    auth_settings=["BearerToken"],
                )
                # The package's default is a total of five minutes, which would cut a watch.
                no_total = aiohttp.ClientTimeout(total=None)
                reply = await self._client.call_api(*request, _request_timeout=no_total)
            async with reply.response as response:
                if response.status >= 300:
                    raise await _refusal(response)
                yield response
        except TimeoutError:
            raise ApiError(0, "no answer in time") from None
        except (aiohttp.ClientError, OSError, ConfigException) as error:
            raise ApiError(0, one_line(error)) from None
        finally:
            self._under_way -= 1
            if not self._under_way:
                await self._close_retired()


async def read_capped(response: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_REPLY_BYTES:
            raise ApiError(0, f"the reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
    return b"".join(chunks)


async def _events(response: aiohttp.ClientResponse, silence: float) -> AsyncIterator[Json]:
    pending = b""
    while True:
        try:
            async with asyncio.timeout(silence):
                chunk = await response.content.readany()
        except TimeoutError:
            chunk = b""
        if not chunk:
            response.close()  # a silent connection must not go back to the pool
            return
        *lines, pending = (pending + chunk).split(b"\n")
        if len(pending) > MAX_EVENT_BYTES:
            raise ApiError(0, f"a watch event is larger than {MAX_EVENT_BYTES >> 20} MiB")
        for line in filter(None, lines):
            yield _object(line)


async def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    async with asyncio.timeout(_REPLY_SECONDS):
        data = await response.content.read(4096)
    try:
        document = _object(data)
        message = str(document.get("message") or document.get("error"))
    except ApiError:
        document, message = None, data.decode(errors="replace").strip()
    retry_after = response.headers.get("Retry-After", "")
    seconds = float(retry_after) if retry_after.isdecimal() else 0.0
    return ApiError(response.status, message[:300], seconds, document)


def _object(data: bytes | bytearray) -> Json:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ApiError(0, "the reply is not a JSON object")
    return document
