"""Checks the way from the daemons into Prometheus."""

from throttlewatch.doctor import selection
from throttlewatch.doctor.facts import NO_DAEMONSET, NOT_SCRAPED, Facts
from throttlewatch.doctor.objects import items_at, name_of, namespace_of, title_of
from throttlewatch.doctor.relabelings import without_suspects
from throttlewatch.doctor.result import Result, failed, not_checked, ok
from throttlewatch.doctor.scraped import Scraped
from throttlewatch.patch.paths import at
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


def monitor(facts: Facts) -> Result:
    objects = facts.objects
    if why := objects.why_unread("DaemonSet", "PodMonitor", "Prometheus", "Namespace"):
        return not_checked(why)
    if not objects.daemonset:
        return not_checked(NO_DAEMONSET)
    own, has_targets = (
        selection.monitor(objects),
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
        return _without_prometheus(facts)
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
    if not (facts.objects.daemonset or facts.objects.why_unread("DaemonSet")):
        return not_checked(NO_DAEMONSET)  # its pods can outlast it
    if down:
        return _down(facts, down, f"{scraped.name} cannot scrape the daemon on {some(down)}.")
    said = f"{scraped.name} has no target for {some(missing) or 'the daemons'}."
    if reset := without_suspects(facts, "relabelings"):
        return failed(f"{said} Your relabelings may drop it.", reset)
    if len(missing) < len(facts.nodes) or selection.monitor(facts.objects):
        return failed(
            f"{said} After a change, that can take two minutes. If it lasts, read the log of the "
            "Prometheus Operator, or name the right server with --prometheus-service.",
            WAIT,
        )
    return failed(said, SCRAPE_JOB)


def _without_prometheus(facts: Facts) -> Result:
    for server in selection.prometheuses(selection.monitor(facts.objects), facts.objects):
        said = f"{title_of(server)} has no replica that runs, so nothing is scraped."
        if server["spec"].get("replicas") == 0:
            return failed(said, facts.fix.patch(server, {"replicas": 1}))
        if at(server, ("status", "availableReplicas")) == 0:
            pods = f"statefulset/prometheus-{name_of(server)}"
            return failed(said, facts.fix.kubectl(namespace_of(server), "rollout", "restart", pods))
    return not_checked(facts.why_not_scraped)


def _down(facts: Facts, nodes: list[str], said: str) -> Result:
    objects = facts.objects
    own = selection.monitor(objects)
    homes = [namespace_of(each) for each in selection.selecting(own, objects)] if own else []
    rules = items_at(selection.own(objects, "NetworkPolicy"), "spec", "ingress")
    if homes and rules and all(rule.get("from") for rule in rules):
        peer = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": homes[0]}}}
        if (rule := {"from": [peer], "ports": [{"port": 19847, "protocol": "TCP"}]}) not in rules:
            fix = facts.fix.values({"networkPolicy.ingress": [*rules, rule]})
            return failed(f"{said} The NetworkPolicy may keep namespace {homes[0]} out.", fix)
    if nodes == facts.nodes and (reset := without_suspects(facts, "scrapeTimeout", "relabelings")):
        return failed(f"{said} The fix takes back your settings of the monitor.", reset)
    said += " Its Targets page gives the cause. The fix replaces those pods."
    return failed(said, facts.fix.replace(facts.pods_on(nodes)))


def labels(facts: Facts) -> Result:
    if not (scraped := facts.scraped):
        return not_checked(NOT_SCRAPED)
    if not (up := [node for node in facts.nodes if 1 in scraped.values("up", node)]):
        return not_checked("No daemon is scraped.")
    if fault := _fault_of_labels(facts, scraped, up):
        reset = without_suspects(facts, "relabelings", "metricRelabelings")
        own = selection.monitor(facts.objects)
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
    jobs = sorted({each.get("job", "") for each in targets})
    if len(jobs) > 1 and len(targets) > len(up):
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
