"""One HTTP GET to a pod's port, through the kubelet's port-forward over a WebSocket."""

import asyncio
import contextlib
import socket
import ssl

import aiohttp

from throttlewatch.kube.client import MAX_REPLY_BYTES, ApiError
from throttlewatch.kube.cluster import Cluster
from throttlewatch.text import one_line

_DATA, _ERROR = 0, 1  # channels; each begins with two bytes that name the port


async def forwarded_get(
    cluster: Cluster, pod_path: str, port: int, target: str, tls: bool
) -> tuple[int, bytes]:
    query = {"ports": str(port)}
    async with cluster.websocket(f"{pod_path}/portforward", query, "v4.channel.k8s.io") as tunnel:
        # A socket pair lets asyncio add TLS, and opens no port on this machine.
        near, far = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=far)
        complaints = bytearray()
        pumps = [
            asyncio.create_task(_upstream(reader, tunnel)),
            asyncio.create_task(_downstream(tunnel, writer, complaints)),
        ]
        try:
            return await _exchange(near, target, tls)
        except (OSError, EOFError, ValueError, LookupError, asyncio.LimitOverrunError) as error:
            raise ApiError(
                0, complaints.decode(errors="replace")[:300] or one_line(error)
            ) from None
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)
            writer.close()


async def _upstream(reader: asyncio.StreamReader, tunnel: aiohttp.ClientWebSocketResponse) -> None:
    while data := await reader.read(65536):
        await tunnel.send_bytes(bytes([_DATA]) + data)


async def _downstream(
    tunnel: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter, complaints: bytearray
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
                complaints += data
            else:
                writer.write(data)
                await writer.drain()


async def _exchange(end: socket.socket, target: str, tls: bool) -> tuple[int, bytes]:
    context = None
    if tls:
        # The verified API server chose the pod, and its own proxy checks no certificate either.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    name = "" if tls else None
    reader, writer = await asyncio.open_connection(sock=end, ssl=context, server_hostname=name)
    try:
        writer.write(f"GET {target} HTTP/1.1\r\nHost: pod\r\nConnection: close\r\n\r\n".encode())
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).lower().split(b"\r\n")
        length = int(dict(line.partition(b":")[::2] for line in lines)[b"content-length"])
        if length > MAX_REPLY_BYTES:
            raise ValueError(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
        return int(first.split()[1]), await reader.readexactly(length)
    finally:
        writer.transport.abort()
