"""Raw JSON requests to the API server, with the `kubernetes` package's transport.

Its typed API would add 25 MiB to every node's daemon, and fails a whole list over one odd pod.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import aiohttp

from throttlewatch.errors import UserError
from throttlewatch.kube.auth.kubeconfig import Context, KubeconfigError, load_context
from throttlewatch.kube.auth.login import choose_login, impersonation, service_account
from throttlewatch.kube.auth.login import in_cluster as in_cluster
from throttlewatch.kube.auth.server import Server, read_server
from throttlewatch.kube.client.lists import ListParser
from throttlewatch.kube.client.transport import Transport
from throttlewatch.kube.model.pods import Json
from throttlewatch.runtime.login import Credential, CredentialSource, LoginError
from throttlewatch.runtime.replies import Reply, read_capped
from throttlewatch.text import one_line

T = TypeVar("T")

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


class NotLoggedInError(ApiError):
    """A request that was not sent for lack of a credential. It counts as a 401."""

    def __init__(self, message: str) -> None:
        super().__init__(0, message)
        self.status = 401


@contextlib.contextmanager
def as_api_error() -> Iterator[None]:
    """For the ways in which a request can fail before it has an answer."""
    try:
        yield
    except TimeoutError:
        raise ApiError(0, "no answer in time") from None
    except aiohttp.ClientHttpProxyError as error:
        proxy = error.request_info.real_url
        raise ApiError(0, f"the proxy {proxy} answered {error.status}") from None
    except (aiohttp.ClientError, OSError) as error:
        raise ApiError(0, one_line(error)) from None


def _is_pipe(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


class _Access(NamedTuple):
    context: Context
    server: Server
    impersonation: list[tuple[str, str]]
    login: CredentialSource


class Api:
    """A connection to the API server."""

    _FIX = "give --kubeconfig a working file, or run with --no-api"

    def __init__(self, kubeconfig: str | None) -> None:
        """Without a kubeconfig, use the pod's service account."""
        self._kubeconfig = kubeconfig
        self._files = [path for path in (kubeconfig or "").split(os.pathsep) if path]
        self._attended = os.isatty(0) and os.isatty(2)
        self._may_log_in = True
        self._access: _Access | None = None
        self._transport: Transport | None = None
        self._retired: list[Transport | CredentialSource] = []
        self._under_way = 0

    async def load_credentials(self) -> None:
        """Read the kubeconfig, anew if called again. Sends nothing, and runs no plugin."""
        old = self._access
        if old and any(map(_is_pipe, self._files)):
            return  # a pipe, as from <(...), can be read only once
        try:
            context = self._read_context(self._files) if self._files else service_account()
            server = read_server(context.cluster, from_kubeconfig=bool(self._files))
            if old and (old.context, old.server) == (context, server):
                return  # which keeps a plugin's credential
            login = choose_login(context, server, self._attended, self._may_log_in)
            self._access = _Access(context, server, impersonation(context.user), login)
        except KubeconfigError as error:
            source = self._kubeconfig or "the service account"
            raise UserError(
                f"cannot load credentials from {source}: {one_line(error)}; {self._FIX}"
            ) from None
        if old:
            self._retired.append(old.login)
        else:  # its imports take a second, which must not stall the daemon once it serves
            self._transport_for(self._access, Credential())

    def _read_context(self, files: Sequence[str]) -> Context:
        return load_context(files)

    async def _credential(self) -> tuple[_Access, Credential]:
        access = self._access
        assert access, "load_credentials() comes first"
        try:
            return access, await access.login.current()
        except LoginError as error:
            raise self._login_failure(error) from None

    def _login_failure(self, error: LoginError) -> Exception:
        return NotLoggedInError(str(error))  # the daemon goes on measuring, and tries again

    def _transport_for(self, access: _Access, credential: Credential) -> Transport:
        wanted = access.server, access.impersonation, credential.certificate, credential.key
        if self._transport is None or self._transport.made_for != wanted:
            fresh = Transport(*wanted)
            if self._transport:  # another task's request may be under way, and would die with it
                self._retired.append(self._transport)
            self._transport = fresh
        return self._transport

    async def _logged_in(self, attempt: Callable[[Transport, Credential], Awaitable[T]]) -> T:
        """After a 401, renew the credential, and try once more if that gave another."""
        access, credential = await self._credential()
        try:
            return await attempt(self._transport_for(access, credential), credential)
        except ApiError as error:
            if error.status != 401:
                raise
            access.login.refused(credential)
            with contextlib.suppress(UserError):
                await self.load_credentials()
            access, renewed = await self._credential()
            if renewed == credential:
                raise
        return await attempt(self._transport_for(access, renewed), renewed)

    @contextlib.asynccontextmanager
    async def _using_transport(self) -> AsyncIterator[None]:
        self._under_way += 1
        try:
            with as_api_error():
                yield
        finally:
            self._under_way -= 1
            while self._retired and not self._under_way:
                await self._retired.pop().close()

    async def close(self) -> None:
        login = self._access.login if self._access else None
        for each in (*self._retired, login, self._transport):
            if each:
                await each.close()

    async def call(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> Json:
        async with (
            self._request(method, path, query, body, headers=headers) as response,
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
        headers: Mapping[str, str] | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async def attempt(transport: Transport, credential: Credential) -> aiohttp.ClientResponse:
            sent = {**(headers or {}), **credential.headers}
            async with asyncio.timeout(patience):
                response = await transport.send(method, path, query, body, sent)
            if response.status >= 300:
                async with response:
                    raise await _refusal(response)
            return response

        async with self._using_transport(), await self._logged_in(attempt) as response:
            yield response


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
    reply = Reply.parse(response.status, data)
    retry_after = response.headers.get("Retry-After", "")
    seconds = float(retry_after) if retry_after.isdecimal() else 0.0
    return ApiError(reply.status, reply.complaint[:300], seconds, reply.document)


def _object(data: bytes) -> Json:
    if not (document := Reply.parse(200, data).document):
        raise ApiError(0, "the reply is not a JSON object")
    return document
