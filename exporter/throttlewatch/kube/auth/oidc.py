"""The legacy `auth-provider: oidc`: an ID token in the kubeconfig, and a refresh token for it."""

import base64
import contextlib
import json
import time
from dataclasses import replace
from typing import Any
from urllib.parse import quote_plus

import aiohttp
import structlog

from throttlewatch.kube.auth.kubeconfig import (
    KubeconfigError,
    Section,
    named,
    read_file,
    write_file,
)
from throttlewatch.kube.auth.server import certificates_in, read_ca
from throttlewatch.kube.model.pods import Json
from throttlewatch.runtime.credentials import basic_auth
from throttlewatch.runtime.login import Credential, CredentialSource, LoginError, bearer
from throttlewatch.runtime.proxies import client_session
from throttlewatch.runtime.replies import Reply, read_capped
from throttlewatch.runtime.tls import allow_old_rsa_keys, client_context
from throttlewatch.text import one_line

log = structlog.get_logger()

_EARLY_SECONDS = 10  # so that a token does not expire on its way
_REPLY_SECONDS = 30
_MAX_REPLY_BYTES = 2**20


class OidcLogin(CredentialSource):
    """An ID token, refreshed at its issuer when it has expired."""

    def __init__(self, user: Section, stored: CredentialSource, may_refresh: bool) -> None:
        super().__init__()
        self._user, self._stored = user, stored
        self._config = _settings(user)
        self._may_refresh = may_refresh
        self._unsaved = False
        for key in ("idp-issuer-url", "client-id"):
            if not self._config.text(key):
                raise user.error(f"has the auth-provider oidc without {key}")

    async def fetch(self) -> Credential:
        stored = await self._stored.current()
        if stored.authorization:
            return stored
        if not self._unsaved:
            with contextlib.suppress(KubeconfigError):  # kubectl may have refreshed it since
                self._config = self._settings_in(read_file(self._user.file))
        try:
            token = self._config.text("id-token")
            if not token or _expiry(token) <= time.time():
                token = await self._refresh()
            return replace(stored, authorization=bearer(token), expires=_expiry(token))
        except (ValueError, KubeconfigError, aiohttp.ClientError, OSError) as error:
            raise LoginError(
                f"the OIDC login of {self._user.title} failed: {one_line(error)}; log in again"
            ) from None

    def _settings_in(self, file: Section) -> Section:
        user = named([file], "user").get(self._user.name)
        if user is None or not _settings(user).fields:
            raise file.error(f"no longer has this login of {self._user.title}")
        return _settings(user)

    async def _refresh(self) -> str:
        config = self._config
        if not self._may_refresh:
            raise ValueError("it has no valid id-token")
        if not (refresh_token := config.text("refresh-token")):
            raise ValueError("it has no valid id-token, and no refresh-token")
        issuer = config.text("idp-issuer-url").rstrip("/")
        status, found = await self._ask("GET", f"{issuer}/.well-known/openid-configuration")
        if not isinstance(endpoint := found.get("token_endpoint"), str):
            raise ValueError(f"the issuer names no token_endpoint (status {status})")
        form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        client, secret = config.text("client-id"), config.text("client-secret")
        # Issuers want the client's name either in a header or in the form, and do not say which.
        header = {"Authorization": basic_auth(quote_plus(client), quote_plus(secret))}
        status, reply = await self._ask("POST", endpoint, data=form, headers=header)
        if status != 200:
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
            status, reply = await self._ask("POST", endpoint, data=form)
        if status != 200:
            reason = str(reply.get("error") or status)[:100]
            raise ValueError(f"the issuer refused the refresh-token ({reason})")
        if not isinstance(token := reply.get("id_token"), str):
            raise ValueError("the issuer's answer has no id_token")
        self._save(
            {"id-token": token, "refresh-token": reply.get("refresh_token") or refresh_token}
        )
        return token

    async def _ask(self, method: str, url: str, **options: Any) -> tuple[int, Json]:
        ca = certificates_in(read_ca(self._config, "idp-certificate-authority"))
        tls = client_context(ca_pem=ca)
        if ca:
            allow_old_rsa_keys(tls)
        patience = aiohttp.ClientTimeout(total=_REPLY_SECONDS)
        async with (
            client_session(url, tls=tls, timeout=patience) as session,
            session.request(method, url, **options) as response,
        ):
            body = await read_capped(response, _MAX_REPLY_BYTES)
        return response.status, Reply.parse(response.status, body).document

    def _save(self, tokens: Json) -> None:
        """As kubectl does. A refresh token may be good only once, and kubectl needs the next."""
        self._config = replace(self._config, fields=self._config.fields | tokens)
        try:
            file = read_file(self._user.file)
            self._settings_in(file).fields.update(tokens)
            write_file(file)
            self._unsaved = False
        except (OSError, KubeconfigError) as error:
            self._unsaved = True
            log.warning(
                "cannot save the refreshed OIDC tokens, so the next run may need a new login",
                cause=one_line(error),
            )


def _settings(user: Section) -> Section:
    return user.section("auth-provider").section("config")


def _expiry(token: str) -> float:
    try:
        _, claims, _ = token.split(".")
        return float(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"]) - _EARLY_SECONDS
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise ValueError("its id-token is not a JWT with an expiry") from None
