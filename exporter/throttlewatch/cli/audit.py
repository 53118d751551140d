import asyncio
import difflib
import gc
from collections import Counter, defaultdict

import click

from throttlewatch.api.daemons import Daemons
from throttlewatch.api.sources import ClusterSource, Listing
from throttlewatch.audit.checks import CHECKS
from throttlewatch.audit.finding import SEVERITIES, NotChecked, counted
from throttlewatch.audit.live import read_cluster
from throttlewatch.audit.manifests import read_manifests
from throttlewatch.audit.run import Result, advised_requests, run_checks
from throttlewatch.cli.options import Parsed
from throttlewatch.cli.prose import Prose
from throttlewatch.cli.source_options import cluster_options, daemon_option
from throttlewatch.cli.terminal import console, print_json, progress_bar
from throttlewatch.errors import UserError
from throttlewatch.kube.cluster import Cluster, Kubeconfig
from throttlewatch.kube.selectors import Selector
from throttlewatch.runtime.logs import configure_logs

_FINDINGS_STATUS = 3


def _ids(text: str) -> list[str]:
    known, given = [check.id for check in CHECKS], text.replace(",", " ").split()
    for word in given:
        if word not in known:
            nearest = difflib.get_close_matches(word, known, 1, 0)[0]
            raise ValueError(f"there is no check {word!r}; did you mean {nearest}?")
    return given


@click.command()
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    type=click.Path(readable=False, allow_dash=True),
    help="A manifest, a folder of them, or - for standard input. Repeatable.",
)
@click.option(
    "-n", "--namespace", metavar="NAME", help="Only this one; with -f, for objects that name none."
)
@click.option("-A", "--all-namespaces", is_flag=True, help="The default.")
@cluster_options
@click.option(
    "--advised", is_flag=True, help="Also check that the requests that the daemons advise fit."
)
@daemon_option
@click.option(
    "--ignore", type=Parsed("id", _ids), multiple=True, help="Leave out a check. Repeatable."
)
@click.option(
    "--fail-on",
    type=click.Choice([*SEVERITIES, "never"]),
    default="error",
    show_default=True,
    help="Exit with 3 on a finding this severe or worse.",
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def audit(
    files: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    context: str | None,
    kubeconfig: str | None,
    advised: bool,
    daemon_namespace: str | None,
    ignore: tuple[list[str], ...],
    fail_on: str,
    output: str,
) -> int:
    """Find what would make a rollout or a drain fail, in a cluster or in manifests."""
    if files and (context or kubeconfig or advised):
        raise click.UsageError(
            "-f reads no cluster; leave out --context, --kubeconfig and --advised."
        )
    configure_logs("warning")
    gc.disable()  # nearly all that is made is kept, and each collection would walk it again
    ignored = {word for words in ignore for word in words}
    scope = None if all_namespaces else namespace

    async def live() -> Result:
        async with Cluster(Kubeconfig(kubeconfig, context)) as cluster:
            with progress_bar() as bar:
                task = bar.add_task("Listing", total=None)

                def progress(count: int) -> None:
                    bar.advance(task, count)
                    bar.update(task, description=f"Listed {bar.tasks[0].completed:,.0f} objects")

                inventory = await read_cluster(cluster, scope, progress)
            if {"Deployment", "Pod"} <= inventory.lacking.keys():
                fix = "ask for the view role" if scope else "name a namespace with -n"
                raise UserError(f"{inventory.lacking['Deployment']}; {fix}")
            listing = Listing([])
            if advised:
                source = ClusterSource(cluster, Daemons(cluster, daemon_namespace))
                listing = await source.pods(scope, Selector())
            result = run_checks(
                inventory,
                ignored,
                cluster.kubeconfig.kubectl_options,
                advised_requests(listing.pods),
            )
            if silent := {*listing.silent, *(node for node, _ in listing.problems)}:
                reason = f"in part: no advice from {counted(len(silent), 'node')}"
                result.not_checked.append(NotChecked("request-fits-no-node", reason))
            return result

    result = (
        run_checks(read_manifests(files, namespace or "default"), ignored)
        if files
        else asyncio.run(live())
    )
    if output == "json":
        print_json(
            {
                name: [each._asdict() for each in getattr(result, name)]
                for name in ("findings", "not_checked")
            }
        )
    else:
        _print(result)
    failing = () if fail_on == "never" else SEVERITIES[: SEVERITIES.index(fail_on) + 1]
    return _FINDINGS_STATUS * any(finding.severity in failing for finding in result.findings)


def _print(result: Result) -> None:
    prose = Prose(console())
    for finding in result.findings:
        where = f" ({finding.file})" if finding.file else ""
        prose.finding(
            finding, f"{finding.kind} {finding.namespace}/{finding.name}{where}", indent=0
        )
        prose.gap()
    by_reason = defaultdict(list)
    for check, reason in result.not_checked:
        by_reason[reason].append(check)
    for reason, checks in by_reason.items():
        prose.say(f"Not checked ({reason}): {', '.join(checks)}", 0, "dim", hang=2)
    counts = Counter(finding.severity for finding in result.findings)
    found = ", ".join(
        counted(counts[s], "note" if s == "info" else s) for s in SEVERITIES if counts[s]
    )
    prose.say(f"{found or 'No findings'} in {counted(result.workloads, 'workload')}.", 0, "bold")
