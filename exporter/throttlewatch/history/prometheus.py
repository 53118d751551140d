"""Prometheus's HTTP API."""

import json
import time
from collections.abc import Mapping
from typing import Any

import aiohttp

from throttlewatch.errors import UserError
from throttlewatch.kube.client import ApiError, read_capped
from throttlewatch.runtime.credentials import Credentials
from throttlewatch.text import one_line

Rows = list[tuple[dict[str, str], float]]


class TooLargeError(UserError):
    """A smaller query may succeed."""


class Prometheus:
    """One server that answers PromQL."""

    def __init__(self, session: aiohttp.ClientSession, url: str, credentials: Credentials) -> None:
        self.url = url
        self._session = session
        self._credentials = credentials

    async def query(self, expression: str, moment: float | None = None) -> Rows:
        form = {"query": expression} | ({} if moment is None else {"time": f"{moment:.3f}"})
        data = await self._ask("POST", "query", form)
        try:
            return [(row["metric"], float(row["value"][1])) for row in data["result"]]
        except (LookupError, TypeError, ValueError):
            raise self._stranger(200) from None

    async def has_series(self, selector: str, since: float) -> bool:
        form = {"match[]": selector, "start": f"{time.time() - since:.0f}"}
        return bool(await self._ask("GET", "label/__name__/values", form))

    async def _ask(self, method: str, path: str, form: Mapping[str, str]) -> Any:
        try:
            async with self._session.request(
                method,
                f"{self.url}/api/v1/{path}",
                params=form if method == "GET" else None,
                data=form if method == "POST" else None,
                headers=self._credentials.headers(),
                ssl=self._credentials.tls_for(self.url),
                allow_redirects=False,  # a redirect would drop the form, or lead to a login page
            ) as reply:
                status, body = reply.status, await read_capped(reply)
        except TimeoutError:
            raise TooLargeError(f"{self.url} gave no answer in time") from None
        except aiohttp.ClientSSLError as error:
            raise UserError(
                f"cannot trust {self.url}: {one_line(error)}; give its CA with --ca-file"
            ) from None
        except (aiohttp.ClientError, OSError, ApiError) as error:
            raise UserError(
                f"cannot reach {self.url}: {one_line(error)}; check --prometheus"
            ) from None
        if status in (401, 403):
            raise UserError(f"{self.url} answered {status}; give a token with --bearer-token-file")
        if status == 504:
            raise TooLargeError(f"{self.url} gave no answer in time")
        try:
            document = json.loads(body)
            if document["status"] == "success":
                return document["data"]
            message = str(document["error"])[:300]
        except (LookupError, TypeError, ValueError, RecursionError):
            raise self._stranger(status) from None
        # Prometheus has no type of its own for too many samples.
        if document.get("errorType") in ("timeout", "execution"):
            raise TooLargeError(message)
        raise UserError(f"{self.url} refused a query: {message}")

    def _stranger(self, status: int) -> UserError:
        return UserError(
            f"{self.url} does not answer like Prometheus (status {status}); "
            "give --prometheus the address that /api/v1/query follows"
        )
