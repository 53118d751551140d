"""The options that say which Prometheus a command queries, and opening the connection to it."""

import contextlib
import functools
import shlex
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import aiohttp
import click

from throttlewatch.cli.options.common import Parsed, combined, duration
from throttlewatch.errors import UserError
from throttlewatch.kube.client.api import in_cluster
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.prometheus.client import Prometheus
from throttlewatch.prometheus.direct import Direct
from throttlewatch.prometheus.discovery import find_prometheus
from throttlewatch.prometheus.login import (
    HEADERS_VARIABLE,
    PASSWORD_VARIABLE,
    TOKEN_VARIABLE,
    Header,
    Login,
    parse_header,
)
from throttlewatch.prometheus.renamed import namespace_label
from throttlewatch.prometheus.scope import Scope, parse_cluster_label
from throttlewatch.prometheus.services import ServiceName
from throttlewatch.runtime.credentials import Credentials, base_url
from throttlewatch.runtime.proxies import client_session
from throttlewatch.text import printable

_SECRET_HEADERS = ("authorization", "proxy-authorization", "cookie")


@dataclass(frozen=True)
class PrometheusOptions:
    """Which Prometheus to query, how to log in, and which cluster's series to read."""

    url: str | None
    service: ServiceName | None
    cluster: str | None
    cluster_label: str
    header: Sequence[Header]
    header_file: str | None
    bearer_token_file: str | None
    bearer_token_command: Sequence[str] | None
    username: str | None
    password_file: str | None
    cert_file: str | None
    key_file: str | None
    proxy_url: str | None
    ca_file: str | None
    timeout: float

    @property
    def given(self) -> bool:
        """For a command that can do without Prometheus."""
        return bool(self.url or self.service)

    def scope(self, server: Prometheus, namespaces: Sequence[str] = ()) -> Scope:
        return replace(self._cluster, namespace_label=server.namespace_label).within(namespaces)

    @property
    def _cluster(self) -> Scope:
        return Scope(self.cluster_label, self.cluster)

    @contextlib.asynccontextmanager
    async def open(self, kubeconfig: Kubeconfig, since: float) -> AsyncIterator[Prometheus]:
        """The server's warnings go to standard error at the end, also after a failure."""
        self._check()
        opened = self._direct(self.url) if self.url else self._in_cluster(kubeconfig, since)
        async with opened as prometheus:
            try:
                prometheus.namespace_label = await namespace_label(prometheus, self._cluster, since)
                yield prometheus
            finally:
                for warning in prometheus.warnings:
                    note(f"Warning from {prometheus.name}: {warning}")

    @contextlib.asynccontextmanager
    async def _direct(self, url: str) -> AsyncIterator[Prometheus]:
        login = Login(
            self.header,
            self.header_file,
            self.bearer_token_file,
            self.bearer_token_command,
            self.username,
            self.password_file,
        )
        tls = Credentials(self.ca_file, self.cert_file, self.key_file)
        patience = aiohttp.ClientTimeout(self.timeout)
        async with client_session(url, proxy_url=self.proxy_url, timeout=patience) as session:
            prometheus = Prometheus(Direct(session, url, tls, login, _flag("ca_file")))
            await prometheus.connect()
            yield prometheus

    @contextlib.asynccontextmanager
    async def _in_cluster(self, kubeconfig: Kubeconfig, since: float) -> AsyncIterator[Prometheus]:
        if not (kubeconfig.configured or any(kubeconfig) or in_cluster()):
            raise UserError("there is no kubeconfig to find Prometheus with; give --prometheus URL")
        async with Cluster(kubeconfig) as cluster:
            # No secret headers: whoever may create a Service could be sent them.
            headers = {name.lower(): value for name, value in self.header}
            yield await find_prometheus(
                cluster, self.service, self._cluster, since, self.timeout, headers, note
            )

    def _check(self) -> None:
        def chosen(*names: str) -> list[str]:
            return [_flag(name) for name in names if getattr(self, name)]

        logins = "bearer_token_file", "bearer_token_command", "username"
        for rivals in (chosen("url", "service"), chosen(*logins)):
            if len(rivals) > 1:
                raise click.UsageError(f"{' and '.join(rivals)} exclude each other.")
        for name, needed in (("password_file", "username"), ("key_file", "cert_file")):
            if chosen(name) and not chosen(needed):
                raise click.UsageError(f"{_flag(name)} needs {_flag(needed)}.")
        direct = chosen(*logins, "header_file", "cert_file", "ca_file", "proxy_url")
        # The API server would act on these itself.
        direct += [name for name, _ in self.header if name.lower().startswith("impersonate-")]
        if direct and not self.url:
            raise click.UsageError(
                f"{direct[0]} needs --prometheus, since it cannot be used through the API server."
            )
        if self.cert_file and not str(self.url).lower().startswith("https:"):
            raise click.UsageError("--cert-file needs an https --prometheus.")


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def prometheus_options(
    short_names: bool = False,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Gives a command the argument `prometheus`, a PrometheusOptions.

    With `short_names`, the command has no --ca-file and --timeout of its own, and they are ours.
    """

    def option(*flags: str, name: str | None = None, **details: Any) -> Any:
        name = (name or flags[0].removeprefix("--")).replace("-", "_")
        return click.option(*flags, f"prometheus_{name}", **details)

    def shared(name: str, **details: Any) -> Any:
        short = [f"--{name}"] if short_names else []
        return option(*short, f"--prometheus-{name}", name=name, **details)

    options: Callable[[Callable[..., Any]], Callable[..., Any]] = combined(
        option(
            "--prometheus",
            name="url",
            type=Parsed("url", base_url),
            help="Where Prometheus listens.  [default: found among the cluster's Services]",
        ),
        option(
            "--prometheus-service",
            name="service",
            type=Parsed("service", ServiceName.parse),
            help="NAMESPACE/NAME[:PORT][/PATH], reached through the API server.",
        ),
        option("--cluster", metavar="NAME", help="One cluster, where Prometheus holds several."),
        option(
            "--cluster-label",
            type=Parsed("label", parse_cluster_label),
            default="cluster",
            show_default=True,
            help="The label that tells clusters apart.",
        ),
        option(
            "--header",
            type=Parsed("header", _public_header),
            multiple=True,
            help="Such as 'X-Scope-OrgID: tenant'. Repeatable.",
        ),
        option(
            "--header-file",
            metavar="FILE",
            help=f"Secret headers, one on each line; or set {HEADERS_VARIABLE}.",
        ),
        option(
            "--bearer-token-file",
            metavar="FILE",
            help=f"A token for Prometheus; or set {TOKEN_VARIABLE}.",
        ),
        option(
            "--bearer-token-command",
            type=Parsed("command", _command),
            help="A command that prints a token. It is run without a shell.",
        ),
        option("--username", metavar="NAME", help="For basic auth."),
        option("--password-file", metavar="FILE", help=f"Or set {PASSWORD_VARIABLE}."),
        option("--cert-file", metavar="FILE", help="A client certificate for Prometheus."),
        option("--key-file", metavar="FILE", help="Its key, if that is in a file of its own."),
        shared("ca-file", metavar="FILE", help="The CA of an https --prometheus."),
        option(
            "--proxy-url",
            type=Parsed("url", _proxy),
            help="An http, https or socks5 proxy.  [default: HTTPS_PROXY or HTTP_PROXY]",
        ),
        shared("timeout", type=duration(0.1), default="2m", show_default=True, help="For a query."),
    )

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def bundled(**values: Any) -> Any:
            ours = {f.name: values.pop(f"prometheus_{f.name}") for f in fields(PrometheusOptions)}
            return command(prometheus=PrometheusOptions(**ours), **values)

        return options(bundled)

    return decorate


def _flag(field: str) -> str:
    """As the running command spells it."""
    parameters = click.get_current_context().command.params
    return next(each.opts[0] for each in parameters if each.name == f"prometheus_{field}")


def _public_header(text: str) -> Header:
    header = parse_header(text)
    if header[0].lower() in _SECRET_HEADERS:
        raise ValueError(f"other users can see a command line; give {header[0]} in --header-file")
    return header


def _command(text: str) -> list[str]:
    if not (words := shlex.split(text)):
        raise ValueError("the command is empty")
    return words


def _proxy(text: str) -> str:
    if "@" in text:
        raise ValueError("other users can see a command line; give a proxy's login in HTTPS_PROXY")
    return text
