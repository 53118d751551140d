"""Reading an HTTP reply, up to a limit on its size."""

import json
from typing import Any, NamedTuple

import aiohttp

MAX_REPLY_BYTES = 64 * 2**20


class ReplyTooLargeError(aiohttp.ClientPayloadError):
    """The rest of the reply was not read."""

    def __init__(self, most_bytes: int) -> None:
        super().__init__(f"the reply is larger than {most_bytes >> 20} MiB")


class Reply(NamedTuple):
    """A server's answer: its JSON object if it sent one, and otherwise its text."""

    status: int
    document: dict[str, Any]
    text: str = ""

    @classmethod
    def parse(cls, status: int, body: bytes) -> "Reply":
        try:
            document = json.loads(body)
        except (ValueError, RecursionError):
            document = None
        if isinstance(document, dict):
            return cls(status, document)
        text = body.decode(errors="replace").strip()
        return cls(status, {}, "" if text.startswith("<") else text)  # HTML is for browsers

    @property
    def complaint(self) -> str:
        error = self.document.get("error") or self.document.get("message") or self.text
        return str(error.get("message", error) if isinstance(error, dict) else error)


async def read_capped(response: aiohttp.ClientResponse, most_bytes: int = MAX_REPLY_BYTES) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > most_bytes:
            raise ReplyTooLargeError(most_bytes)
    return bytes(body)
