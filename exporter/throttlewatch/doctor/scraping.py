"""Checks the way from the daemons into Prometheus."""

import contextlib

from throttlewatch.doctor import selection
from throttlewatch.doctor.facts import Facts
from throttlewatch.doctor.objects import items_at, namespace_of, title_of
from throttlewatch.doctor.result import Result, failed, not_checked, ok
from throttlewatch.doctor.scraped import WEEK, Scraped
from throttlewatch.durations import format_duration, parse_duration
from throttlewatch.kube.model.pods import Json
from throttlewatch.prometheus.scope import NAMESPACE, RENAMED
from throttlewatch.text import counted, some

SCRAPE_JOB = """\
# Put this under scrape_configs in Prometheus's configuration, in place of any other job for it:
- job_name: throttlewatch
  honor_labels: true
  kubernetes_sd_configs:
    - role: pod
      selectors: [{role: pod, label: app.kubernetes.io/name=throttlewatch}]
  relabel_configs:
    - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
    - {source_labels: [__meta_kubernetes_pod_node_name], target_label: node}
    - {source_labels: [__meta_kubernetes_pod_node_name], target_label: instance}"""
WAIT = "sleep 120"
_MONITORS = ("PodMonitor", "ServiceMonitor")
_CHARTS_RELABELINGS = 4
_OLDEST_SECONDS = 150  # Prometheus looks back 5 minutes, so one failed scrape would leave a gap
_STUCK_SECONDS = 90


def monitor(facts: Facts) -> Result:
    objects = facts.objects
    if why := objects.why_unread("DaemonSet", "PodMonitor", "Prometheus", "Namespace"):
        return not_checked(why)
    if not objects.daemonset:
        return not_checked("There is no DaemonSet.")
    own, has_targets = (
        selection.own(objects, *_MONITORS),
        facts.scraped and facts.scraped.by_node["up"],
    )
    if own and (servers := selection.selecting(own, objects)):
        return ok(f"{title_of(servers[0])} selects {title_of(own)}.")
    if has_targets and not own:
        return ok("There is none, and a job of your own scrapes the daemons.")
    if not selection.servers_for("PodMonitor", objects):
        return not_checked("The cluster has no Prometheus of the Prometheus Operator.")
    changes = [
        selection.to_be_selected(own, facts) if own else selection.to_create("PodMonitor", facts)
    ]
    rules = selection.own(objects, "PrometheusRule")
    if rules and objects["Prometheus"] and not selection.selecting(rules, objects):
        changes.append(selection.to_be_selected(rules, facts))  # it is one fault, as a rule
    return failed(" ".join(each.why for each in changes), selection.fix_for(facts, *changes))


def targets(facts: Facts) -> Result:
    if not (scraped := facts.scraped):
        return not_checked(facts.why_not_scraped)
    if not facts.nodes and "Pod" not in facts.objects.unread:
        return not_checked("No daemon is ready.")
    missing = [node for node in facts.nodes if not scraped.values("up", node)]
    down = [
        node for node in facts.nodes if node not in missing and 1 not in scraped.values("up", node)
    ]
    if facts.nodes and not (missing or down):
        return ok(f"{scraped.name} scrapes {counted(len(facts.nodes), 'daemon')}.")
    if monitor(facts).status == "failed":
        return not_checked("Prometheus ignores the daemons; see monitor.")
    if down:
        return _down(facts, down, f"{scraped.name} cannot scrape the daemon on {some(down)}.")
    said = f"{scraped.name} has no target for {some(missing) or 'the daemons'}."
    if reset := _own_settings(facts, "relabelings"):
        return failed(f"{said} Your relabelings may drop it.", reset)
    if len(missing) < len(facts.nodes) or selection.own(facts.objects, *_MONITORS):
        return failed(
            f"{said} After a change, that can take two minutes. If it lasts, read the log of the "
            "Prometheus Operator, or name the right server with --prometheus-service.",
            WAIT,
        )
    return failed(said, SCRAPE_JOB)


def _down(facts: Facts, nodes: list[str], said: str) -> Result:
    objects = facts.objects
    own = selection.own(objects, *_MONITORS)
    homes = [namespace_of(each) for each in selection.selecting(own, objects)] if own else []
    rules = items_at(selection.own(objects, "NetworkPolicy"), "spec", "ingress")
    if homes and rules and all(rule.get("from") for rule in rules):
        peer = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": homes[0]}}}
        if (rule := {"from": [peer], "ports": [{"port": 19847, "protocol": "TCP"}]}) not in rules:
            fix = facts.fix.values({"networkPolicy.ingress": [*rules, rule]})
            return failed(f"{said} The NetworkPolicy may keep namespace {homes[0]} out.", fix)
    if reset := _own_settings(facts, "scrapeTimeout", "relabelings"):
        return failed(f"{said} The fix takes back your settings of the monitor.", reset)
    pods = facts.pods_on(nodes)
    return failed(
        f"{said} Its Targets page gives the cause. The fix replaces those pods.",
        facts.fix.replace(pods) if pods else facts.fix.rollout("restart"),
    )


def _own_settings(facts: Facts, *names: str) -> str | None:
    """The fix that resets those of these settings which the user has given the monitor."""
    if not (own := selection.own(facts.objects, *_MONITORS)):
        return None
    endpoints = items_at(own, "spec", "podMetricsEndpoints") or items_at(own, "spec", "endpoints")
    given: Json = dict(next(iter(endpoints), {}))
    given["relabelings"] = items_at(given, "relabelings")[_CHARTS_RELABELINGS:]
    prefix = selection.values_of(own)
    values = {f"{prefix}.{name}": type(given[name])() for name in names if given.get(name)}
    return facts.fix.values(values) if values else None


def labels(facts: Facts) -> Result:
    if not (scraped := facts.scraped):
        return not_checked(facts.why_not_scraped)
    if not (up := [node for node in facts.nodes if 1 in scraped.values("up", node)]):
        return not_checked("No daemon is scraped.")
    if fault := _fault_of_labels(facts, scraped, up):
        reset = _own_settings(facts, "relabelings", "metricRelabelings")
        own = selection.own(facts.objects, *_MONITORS)
        if own and not reset and len(scraped.values("up", up[0])) > 1:
            return failed(fault, facts.fix.values({f"{selection.values_of(own)}.enabled": False}))
        return failed(fault, reset or SCRAPE_JOB)
    label = RENAMED if scraped.by_node["renamed_namespace"] else NAMESPACE
    if not scraped.by_node["pods"]:
        return not_checked("The daemons see no pod.")
    rules = scraped.groups or items_at(
        selection.own(facts.objects, "PrometheusRule"), "spec", "groups"
    )
    expressions = [r.get("query") or r.get("expr") for g in rules for r in items_at(g, "rules")]
    if expressions and (RENAMED in str(expressions)) != (label == RENAMED):
        return failed(
            f"A pod's namespace is in the label {label}, and the rules read another.",
            facts.fix.values({"prometheusRule.namespaceLabel": label}),
        )
    return ok(f"Series have their node, their pod, and its namespace in the label {label}.")


def _fault_of_labels(facts: Facts, scraped: Scraped, up: list[str]) -> str | None:
    targets = [each for node in up for each, value in scraped.by_node["up"][node] if value]
    if len(jobs := sorted({each.get("job", "") for each in targets})) > 1 and len(targets) > len(
        up
    ):
        return f"Several jobs scrape the same daemons: {some(jobs)}."
    if other := next((job for job in jobs if "throttlewatch" not in job), None):
        return (
            f"The job is named {other}, and the rules look for one with throttlewatch in its name."
        )
    if not all(each.get("node") for each in targets):
        return "The targets have no label node, so alerts and dashboards name none."
    if scraped.by_node["renamed_pod"]:
        return "The label pod names the daemon, not the pod that it measures."
    for node in up:
        state = facts.daemons.get(node)
        lacks_ratios = scraped.values("limited", node) and not scraped.values("ratios", node)
        lacks_info = scraped.values("ratios", node) and not scraped.values("pods", node)
        lacks_any = not scraped.values("version", node) or lacks_ratios or lacks_info
        if lacks_any and not (state and state.blind):
            return f"Series that the alert needs are dropped, such as those from {node}."
    return None


def history(facts: Facts) -> Result:
    if not (scraped := facts.scraped):
        return not_checked(facts.why_not_scraped)
    ages = {node: min(every) for node in facts.nodes if (every := scraped.values("age", node))}
    if not ages:
        return not_checked("No daemon is scraped.")
    if stuck := [
        n for n in ages if max(scraped.values("sample_age", n), default=0) > _STUCK_SECONDS
    ]:
        pods = facts.pods_on(stuck)
        fix = facts.fix.replace(pods) if pods else facts.fix.rollout("restart")
        return failed(f"The daemon on {some(stuck)} has stopped reading, so its data is old.", fix)
    own = selection.own(facts.objects, *_MONITORS)
    servers = selection.selecting(own, facts.objects) if own else []
    if (age := max(ages.values())) > _OLDEST_SECONDS:
        said = (
            f"A daemon's newest sample is {format_duration(round(age))} old, so alerts can lapse."
        )
        if own:
            return failed(said, facts.fix.values({f"{selection.values_of(own)}.interval": "30s"}))
        return failed(said, "# Add to the daemons' job in Prometheus:\nscrape_interval: 30s")
    if (kept := _retention_seconds(scraped)) < WEEK:
        said = f"{scraped.name} keeps {format_duration(kept)}, so plan misses the peaks of a week."
        spec = servers[0]["spec"] if servers else {}
        if spec.get("thanos") or spec.get("remoteWrite"):
            return not_checked(
                f"{said} It sends its data on, so name that store with --prometheus."
            )
        if servers:
            said += " More needs more disk. If a chart made that server, change its values too."
            return failed(said, facts.fix.patch(servers[0], {"retention": "8d"}))
        return failed(said, "# Start Prometheus with:\n--storage.tsdb.retention.time=8d")
    seconds = round((scraped.history_seconds or 0) / 60) * 60
    said = f"The newest samples are at most {age:.0f}s old, and the first are "
    if seconds >= WEEK:
        return ok(f"{said}a week old or more.")
    said += f"about {format_duration(seconds)} old." if seconds else "under a minute old."
    return ok(
        said + " Until there is a day of them, give plan a short --since." * (seconds < 86400)
    )


def _retention_seconds(scraped: Scraped) -> float:
    """It is written like `10d or 5GiB`. A size alone tells no time."""
    with contextlib.suppress(ValueError):
        return parse_duration(str(scraped.retention).partition(" ")[0]) or WEEK
    return WEEK
