"""One HTTP GET to a pod's port, through the kubelet's port-forward over a WebSocket."""

import asyncio
import contextlib
import http.client
import socket
import ssl
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import aiohttp

from throttlewatch.kube.client.api import ApiError
from throttlewatch.kube.client.cluster import Cluster
from throttlewatch.runtime.replies import MAX_REPLY_BYTES, ReplyTooLargeError
from throttlewatch.text import one_line

_DATA, _ERROR = 0, 1  # channels; each begins with two bytes that name the port


async def forwarded_get(
    cluster: Cluster,
    pod_path: str,
    port: int,
    target: str,
    tls: bool,
    headers: Mapping[str, str] | None = None,
) -> tuple[int, bytes]:
    """The status and the body of the pod's response."""
    query = {"ports": str(port)}
    async with cluster.websocket(f"{pod_path}/portforward", query, "v4.channel.k8s.io") as tunnel:
        # A socket pair gives the HTTP client a socket, and opens no port on this machine.
        near, far = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=far)
        # asyncio's abort() crashes after a close() that had data left to send, so leave none.
        writer.transport.set_write_buffer_limits(0)
        kubelet_error = bytearray()
        pumps = [
            asyncio.create_task(_upstream(reader, tunnel)),
            asyncio.create_task(_downstream(tunnel, writer, kubelet_error)),
        ]
        # In the shared pool, a few silent nodes would keep the others waiting.
        thread = ThreadPoolExecutor(1)
        reply = asyncio.wrap_future(thread.submit(_get, near, target, tls, headers or {}))
        thread.shutdown(wait=False)
        try:
            return await asyncio.shield(reply)
        except (OSError, ValueError, ReplyTooLargeError, http.client.HTTPException) as error:
            cause = kubelet_error.decode(errors="replace") or one_line(error)
            raise ApiError(0, cause[:300]) from None
        finally:
            for pump in pumps:
                pump.cancel()
            writer.transport.abort()  # which ends the thread, if it still waits
            await asyncio.gather(reply, *pumps, return_exceptions=True)


async def _upstream(reader: asyncio.StreamReader, tunnel: aiohttp.ClientWebSocketResponse) -> None:
    while data := await reader.read(65536):
        await tunnel.send_bytes(bytes([_DATA]) + data)


async def _downstream(
    tunnel: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter, kubelet_error: bytearray
) -> None:
    begun = set()
    with contextlib.closing(writer):
        async for message in tunnel:
            if message.type is not aiohttp.WSMsgType.BINARY or not message.data:
                continue
            channel = message.data[0]
            data = message.data[1 if channel in begun else 3 :]
            begun.add(channel)
            if channel == _ERROR:
                kubelet_error += data
            else:
                writer.write(data)
                await writer.drain()


def _get(
    end: socket.socket, target: str, tls: bool, headers: Mapping[str, str]
) -> tuple[int, bytes]:
    if tls:
        # The verified API server chose the pod, and its own proxy checks no certificate either.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        end = context.wrap_socket(end)
    with contextlib.closing(http.client.HTTPConnection("pod")) as connection:
        connection.sock = end  # so it connects to nothing itself
        connection.request("GET", target, headers={**headers, "Connection": "close"})
        with connection.getresponse() as response:
            body = response.read(MAX_REPLY_BYTES + 1)
            if len(body) > MAX_REPLY_BYTES:
                raise ReplyTooLargeError(MAX_REPLY_BYTES)
            if response.length:  # a read with a size does not report this
                raise http.client.IncompleteRead(body, response.length)
            return response.status, body
