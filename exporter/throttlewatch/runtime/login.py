"""What a request shows to prove who sends it, and its renewal."""

import abc
import asyncio
import math
import time
from dataclasses import dataclass, field

from throttlewatch.errors import UserError


class LoginError(UserError):
    """There is no credential, so nothing is sent."""


@dataclass(frozen=True, repr=False)
class Credential:
    """An Authorization header and a client certificate. Either may be empty."""

    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""
    expires: float = field(default=math.inf, compare=False)  # Unix time

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": self.authorization} if self.authorization else {}


def bearer(token: str) -> str:
    """Raises ValueError."""
    if not token.isprintable():
        raise ValueError(
            "a token with a line break, a control character or bytes that are not UTF-8"
        )
    return f"Bearer {token}" if token else ""


class CredentialSource(abc.ABC):
    """Holds a credential. `fetch` is called again once the last has expired or was refused."""

    def __init__(self) -> None:
        self._held: Credential | None = None
        self._fetching: asyncio.Task[Credential] | None = None

    @abc.abstractmethod
    async def fetch(self) -> Credential:
        """Raises LoginError."""

    async def current(self) -> Credential:
        if self._held and time.time() < self._held.expires:
            return self._held
        # Requests share one prompt, and one that gives up must not end it for the others.
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._hold())
            self._fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._fetching)

    async def _hold(self) -> Credential:
        self._held = await self.fetch()
        return self._held

    def refused(self, credential: Credential) -> None:
        if credential is self._held:  # and not one that has been replaced since
            self._held = None

    async def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])
