import asyncio
from typing import Any

import click

from throttlewatch.cli.options.alerts import alert_options, check_alert_options, policy_options
from throttlewatch.cli.options.common import ADDRESS, combined, duration, setting
from throttlewatch.daemon import serve as daemon
from throttlewatch.daemon.settings import DEFAULT_ADDRESS, Settings
from throttlewatch.daemon.web.catalogue import OPTIONAL_GROUPS
from throttlewatch.kube.model.labels import MOST_ALLOWED, checked_key, series_label
from throttlewatch.runtime.logs import configure_logs

node_options = combined(
    setting(
        "--path.cgroup",
        default="/sys/fs/cgroup",
        metavar="DIR",
        help="The cgroup mount: v1, v2 or hybrid.",
    ),
    setting(
        "--path.container-logs",
        default="/var/log/containers",
        metavar="DIR",
        help="The kubelet's log links, for names without the API.",
    ),
    setting("--path.pods", metavar="FILE", help="A PodList as JSON, in place of the API."),
    setting("--path.node", metavar="FILE", help="A Node as JSON, in place of the API."),
    setting("--kubeconfig", metavar="FILE", help="Credentials, in place of the service account."),
    setting("--node-name", metavar="NAME", help="The node whose pods to watch."),
    setting("--api/--no-api", default=True, help="Use the Kubernetes API where it is configured."),
    setting(
        "--host-cgroups",
        type=click.Choice(["auto", "always", "never"]),
        default="auto",
        help="Show CPU limits outside Kubernetes; auto does where there are no pods.",
    ),
    setting(
        "--sample.interval",
        type=duration(0.01, 60),
        default="1s",
        help="How often CPU counters are read.",
    ),
    setting(
        "--sample.slow-interval",
        type=duration(0.01, 600),
        help="How often limits and memory are read.  [default: ten intervals]",
    ),
    setting(
        "--trace.budget",
        type=click.IntRange(0, 256),
        default=8,
        help="The profiling budget: how many throttled containers are sampled fast at a time. "
        "0 gives no advice.",
    ),
)


def _label_keys(_context: object, _option: object, given: tuple[str, ...]) -> tuple[str, ...]:
    words = (word.strip() for each in given for word in each.split(","))
    try:
        keys = tuple(dict.fromkeys(map(checked_key, filter(None, words))))
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    names = [series_label(key) for key in keys]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise click.BadParameter(f"two of them would both become {twice}; keep one")
    if len(keys) > MOST_ALLOWED:
        raise click.BadParameter(f"it takes at most {MOST_ALLOWED} keys")
    return keys


@click.command()
@setting(
    "--web.listen-address",
    type=ADDRESS,
    default=str(DEFAULT_ADDRESS),
    help="Where to serve; ':19847' is every address.",
)
@setting("--web.tls-cert-file", metavar="FILE", help="Serve HTTPS with this certificate.")
@setting("--web.tls-key-file", metavar="FILE", help="The key of that certificate.")
@setting("--web.metrics-only", is_flag=True, help="Serve /metrics and health, and nothing else.")
@node_options
@setting(
    "--trace.rest",
    type=duration(),
    default="5m",
    help="How long a recommendation is kept before its container is profiled again.",
)
@policy_options
@alert_options
@setting(
    "--labels.allow",
    multiple=True,
    metavar="KEYS",
    callback=_label_keys,
    help="Labels of a pod, or else of its namespace, to put on throttlewatch_pod_info and on "
    "alerts. With team,acme.io/tier they are label_team and label_acme_io_tier. Repeatable.",
)
@setting(
    "--metrics.disable",
    type=click.Choice(OPTIONAL_GROUPS),
    multiple=True,
    help="Leave out a group of metrics. Repeatable.",
)
@setting(
    "--metrics.lean",
    is_flag=True,
    help="Export only what the alert, report, plan and the Cluster dashboard need.",
)
@setting(
    "--log.level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    help="The least severe messages to log.",
)
@setting(
    "--log.format",
    type=click.Choice(["json", "console"]),
    help="[default: json, or console on a terminal]",
)
def serve(log_level: str, log_format: str | None, **options: Any) -> None:
    """Measure this node's pods and serve their metrics."""
    settings = Settings(**options)
    if settings.sample_window < settings.sample_interval:
        raise click.UsageError("--sample.window is shorter than --sample.interval; lengthen it.")
    if settings.web_tls_key_file and not settings.web_tls_cert_file:
        raise click.UsageError("--web.tls-key-file needs --web.tls-cert-file.")
    check_alert_options(settings)
    asyncio.run(daemon.serve(settings, configure_logs(log_level, log_format)))
