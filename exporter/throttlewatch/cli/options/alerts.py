"""The options of `serve` that decide what alerts, and where it goes."""

import re

import click

from throttlewatch.cli.options.common import Parsed, combined, duration, number, setting
from throttlewatch.daemon.alerting.condition import OWN_LABELS
from throttlewatch.daemon.settings import Settings
from throttlewatch.demand.namespaces import checked_pattern
from throttlewatch.kube.model.labels import series_label
from throttlewatch.runtime.credentials import base_url


def _label(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name) or not value or not value.isprintable():
        raise ValueError(f"{text!r} is not a label; write it like cluster=prod")
    if name in OWN_LABELS and name != "severity":
        raise ValueError(f"the alert sets {name!r} itself; choose another name")
    return name, value


def _cluster_name(text: str) -> str:
    if not text.isprintable():
        raise ValueError(f"{text!r} has an unprintable character; write it like prod-eu")
    return text


def _severity(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][-A-Za-z0-9_.]*", text):
        raise ValueError(f"{text!r} is not a severity; write it like warning or critical")
    return text


policy_options = combined(
    setting(
        "--sample.window",
        type=duration(0.1, 86400),
        default="5m",
        help="The time over which ratios are taken.",
    ),
    setting(
        "--alert.threshold",
        type=number(1, "0.05 for 5%"),
        default="0.05",
        help="The ratio above which a container or pod counts as throttled.",
    ),
    setting(
        "--alert.min-rate",
        type=number(1000, "0.3"),
        default="0.3",
        help="The minimum throttling rate, in throttled periods a second. Less raises no alert.",
    ),
)

alert_options = combined(
    setting(
        "--cluster-name",
        type=Parsed("name", _cluster_name),
        help="This cluster's name, for the JSON and the command in alerts.  "
        "[default: the cluster of --alertmanager.label]",
    ),
    setting(
        "--alert.for",
        type=duration(),
        default="10m",
        help="How long the throttling lasts before the alert fires.",
    ),
    setting(
        "--alert.keep-firing-for",
        type=duration(),
        default="5m",
        help="How long the alert keeps firing after the throttling ends.",
    ),
    setting(
        "--alert.annotation-wait",
        type=duration(),
        default="15m",
        help="How long a pod raises no alert while the API has not delivered its annotations.",
    ),
    setting(
        "--alert.exclude-namespace",
        type=Parsed("pattern", checked_pattern),
        multiple=True,
        help="Never alert on this namespace, or on those that a regular expression such as "
        "'ci-.*' matches in full. Repeatable.",
    ),
    setting(
        "--alert.severity",
        type=Parsed("name", _severity),
        default=Settings.alert_severity,
        help="The severity label of pushed alerts.",
    ),
    setting(
        "--alert.host-cgroups", is_flag=True, help="Alert on CPU limits outside Kubernetes too."
    ),
    setting(
        "--alert.runbook-url",
        metavar="URL",
        help="Where you publish the runbooks. Without it, alerts have no link.",
    ),
    setting("--events/--no-events", default=True, help="Emit Kubernetes Events for alerts."),
    setting(
        "--alertmanager.url",
        type=Parsed("url", base_url),
        multiple=True,
        help="Push alerts here. Repeatable, once for each replica.",
    ),
    setting(
        "--alertmanager.label",
        type=Parsed("name=value", _label),
        multiple=True,
        help="Add a label to pushed alerts. Repeatable.",
    ),
    setting(
        "--alertmanager.resend-interval",
        type=duration(1, 3600),
        default="1m",
        help="How often firing alerts are sent again.",
    ),
    setting("--alertmanager.ca-file", metavar="FILE", help="The CA to trust."),
    setting("--alertmanager.cert-file", metavar="FILE", help="A client certificate."),
    setting("--alertmanager.key-file", metavar="FILE", help="The key of that certificate."),
    setting("--alertmanager.bearer-token-file", metavar="FILE", help="A bearer token."),
    setting("--alertmanager.username", metavar="NAME", help="The user for basic auth."),
    setting("--alertmanager.password-file", metavar="FILE", help="The password for basic auth."),
)


def check_alert_options(settings: Settings) -> None:
    fixed = dict(settings.alertmanager_label)
    for name in (name for name in map(series_label, settings.labels_allow) if name in fixed):
        raise click.UsageError(f"--labels.allow and --alertmanager.label both set {name}.")
    given = settings.alertmanager_credentials
    if bool(given.username) != bool(given.password_file):
        raise click.UsageError(
            "Basic auth needs both --alertmanager.username and --alertmanager.password-file."
        )
    if given.username and given.bearer_token_file:
        raise click.UsageError("Give Alertmanager a bearer token or basic auth, not both.")
    if given.key_file and not given.cert_file:
        raise click.UsageError("--alertmanager.key-file needs --alertmanager.cert-file.")
