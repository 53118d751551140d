"""The way to a Prometheus that the user gave by its URL."""

from collections.abc import Mapping

import aiohttp

from throttlewatch.errors import UserError
from throttlewatch.prometheus.client import TooLargeError
from throttlewatch.prometheus.login import Login
from throttlewatch.runtime.credentials import Credentials
from throttlewatch.runtime.login import Credential
from throttlewatch.runtime.replies import Reply, ReplyTooLargeError, read_capped
from throttlewatch.text import one_line


class Direct:
    """Sends queries to a URL, with a login."""

    login_hint = (
        "check the login: --bearer-token-file, --bearer-token-command or --username, "
        "and a tenant's --header"
    )
    address_hint = "give --prometheus the address that /api/v1/query follows"

    def __init__(
        self, session: aiohttp.ClientSession, url: str, tls: Credentials, login: Login, ca_flag: str
    ) -> None:
        self.name = url
        self._session = session
        self._tls = tls
        self._login = login
        self._ca_flag = ca_flag

    async def send(self, path: str, form: Mapping[str, str]) -> Reply:
        credential = await self._login.current()
        reply = await self._request(path, form, credential)
        if reply.status in (401, 403):
            self._login.refused(credential)
            if (renewed := await self._login.current()) != credential:
                return await self._request(path, form, renewed)
        return reply

    def without_secrets(self, text: str) -> str:
        return self._login.without_secrets(text)

    async def _request(self, path: str, form: Mapping[str, str], credential: Credential) -> Reply:
        try:
            async with self._session.request(
                "POST" if form else "GET",
                self.name + path,
                data=form or None,
                headers=self._login.headers(credential),
                ssl=self._tls.tls_for(self.name),
                allow_redirects=False,  # a redirect would drop the form, or lead to a login page
            ) as reply:
                return Reply.parse(reply.status, await read_capped(reply))
        except TimeoutError:
            raise TooLargeError(f"{self.name} gave no answer in time") from None
        except ReplyTooLargeError as error:
            raise TooLargeError(f"{self.name}: {error}") from None
        except aiohttp.ClientConnectorCertificateError as error:
            cause = one_line(error.certificate_error)
            raise UserError(
                f"cannot trust {self.name}: {cause}; give its CA with {self._ca_flag}"
            ) from None
        except (aiohttp.ClientError, OSError) as error:
            # With TLS 1.3, a server that misses a client certificate may only hang up.
            secure = self.name.startswith("https:")
            hint = ", and whether it wants a client certificate (--cert-file)" if secure else ""
            cause = self.without_secrets(one_line(error))
            raise UserError(
                f"cannot reach {self.name}: {cause}; check --prometheus{hint}"
            ) from None
