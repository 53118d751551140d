import asyncio
from collections import Counter
from collections.abc import Mapping

import click

from throttlewatch.cli.options.prometheus import PrometheusOptions, prometheus_options
from throttlewatch.cli.options.source import cluster_options, daemon_option
from throttlewatch.cli.render.prose import Prose
from throttlewatch.cli.render.terminal import console, print_json
from throttlewatch.doctor.checks import CHECKS
from throttlewatch.doctor.facts import Access, gather
from throttlewatch.doctor.result import Result, not_checked
from throttlewatch.doctor.scraped import WEEK
from throttlewatch.kube.client.cluster import Kubeconfig
from throttlewatch.runtime.logs import configure_logs

_MARKS = {
    "ok": ("ok", ""),
    "failed": ("FAILED", "bold red"),
    "not_checked": ("not checked", "yellow"),
}
_INDENT = 27


@click.command()
@daemon_option
@click.option(
    "--chart",
    default="deploy/helm/throttlewatch",
    show_default=True,
    help="The chart, as the fixes name it to helm.",
)
@click.option(
    "--ignore",
    type=click.Choice(list(CHECKS)),
    metavar="ID",
    multiple=True,
    help="Leave out a check, such as nodes if you exclude some on purpose. Repeatable.",
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@cluster_options
@prometheus_options(short_names=True)
def doctor(
    daemon_namespace: str | None,
    chart: str,
    ignore: tuple[str, ...],
    output: str,
    context: str | None,
    kubeconfig: str | None,
    prometheus: PrometheusOptions,
) -> int:
    """Check the installation, from the DaemonSet to Alertmanager, and give a fix for each fault."""
    configure_logs("warning")
    config = Kubeconfig(kubeconfig, context)
    access = Access(
        config,
        daemon_namespace,
        chart,
        lambda: prometheus.open(config, WEEK),
        prometheus.scope,
        bool(prometheus.url),
    )
    facts = asyncio.run(gather(access))
    results = {
        name: not_checked("It is left out by --ignore.") if name in ignore else check(facts)
        for name, check in CHECKS.items()
    }
    if output == "json":
        print_json({"checks": [{"id": name, **each._asdict()} for name, each in results.items()]})
    else:
        _print(results)
    return 3 if any(each.status == "failed" for each in results.values()) else 0


def _print(results: Mapping[str, Result]) -> None:
    text = Prose(console())
    for name, result in results.items():
        mark, style = _MARKS[result.status]
        text.say(f"{mark:<13}{name:<14}{result.detail}", 0, style, hang=_INDENT)
    for name, result in results.items():
        if result.fix:
            text.heading(f"To fix {name}:")
            for line in result.fix.splitlines():
                text.command(line, 2)
    counts = Counter(each.status for each in results.values())
    said = f"{counts['failed']} of {len(results)} checks failed."
    if not counts["failed"]:
        said = "No check failed." if counts["not_checked"] else "Every check passed."
    if counts["not_checked"]:
        said += f" {counts['not_checked']} could not be made."
    if counts["failed"]:
        said += " Run the fixes in a checkout of the installed version."
    text.heading(said)
