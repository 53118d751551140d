"""Checks the way from a series to Alertmanager."""

from throttlewatch.doctor import scraping, selection
from throttlewatch.doctor.facts import NO_DAEMONSET, NOT_SCRAPED, Facts
from throttlewatch.doctor.objects import Objects, items_at, name_of, namespace_of, title_of
from throttlewatch.doctor.result import Result, failed, not_checked, ok
from throttlewatch.doctor.scraped import Scraped
from throttlewatch.kube.model.pods import Json
from throttlewatch.patch.paths import at
from throttlewatch.text import counted, some

_ALERT_GROUP = "throttlewatch.pods"
_BY_HAND = """\
# Put this in Prometheus's configuration, with the address of each Alertmanager replica:
alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]"""


def _pushes(facts: Facts) -> bool:
    given = any(each.startswith("--alertmanager.url") for each in facts.objects.arguments)
    return given or bool(facts.scraped and facts.scraped.by_node["pushed"])


def rules(facts: Facts) -> Result:
    objects, scraped = facts.objects, facts.scraped
    if not (objects.daemonset or objects.why_unread("DaemonSet")):
        return not_checked(NO_DAEMONSET)
    own = selection.own(objects, "PrometheusRule")
    unread = objects.why_unread("PrometheusRule", "Prometheus", "Namespace")
    has_operator = not unread and selection.servers_for("PrometheusRule", objects)
    servers = selection.selecting(own, objects) if own else []
    if own and has_operator and not servers:
        if scraping.monitor(facts).status == "failed":
            return not_checked("Prometheus ignores them too. The fix of monitor mends both.")
        change = selection.to_be_selected(own, facts)
        return failed(change.why, selection.fix_for(facts, change))
    if scraped and scraped.groups:
        return _loaded(facts, scraped, scraped.groups, own)
    if not own and _pushes(facts):
        return ok("None are installed, and the daemons push the alert themselves.")
    if scraped and scraped.records:
        return not_checked(
            f"The recording rules have series, but {scraped.name} does not list rules."
        )
    if not own and has_operator:
        change = selection.to_create("PrometheusRule", facts)
        return failed(f"{change.why} So there is no alert.", selection.fix_for(facts, change))
    if not scraped:
        return not_checked(NOT_SCRAPED)
    if scraped.groups is None or (servers and all(e["kind"] != "Prometheus" for e in servers)):
        return not_checked(
            f"{scraped.name} does not evaluate the rules, and has none of their series."
        )
    said = f"{scraped.name} has not loaded the rules, so there is no alert."
    if own and servers:
        return failed(f"{said} After a change, that can take two minutes.", scraping.WAIT)
    return failed(
        f"{said} The fix writes them. List that file under rule_files.", facts.fix.rules_file()
    )


def _loaded(facts: Facts, scraped: Scraped, groups: list[Json], own: Json | None) -> Result:
    every = [rule for group in groups for rule in items_at(group, "rules")]
    renew = facts.fix.values({"prometheusRule.enabled": True}) if own else facts.fix.rules_file()
    if broken := next((each for each in every if each.get("health") == "err"), None):
        said = f"The rule {broken.get('name')} fails: {str(broken.get('lastError'))[:300]}."
        return failed(f"{said} The fix installs this version's rules again.", renew)
    has_alert = any(each["name"] == _ALERT_GROUP for each in groups)
    if has_alert and _pushes(facts):
        return failed("The daemons push the alert, and the rules raise it a second time.", renew)
    if not (has_alert or _pushes(facts)):
        said = "The rules have no PodCPUThrottled, and the daemons push none."
        return failed(said, facts.fix.values({"alerting.mode": "rules"}) if own else renew)
    return ok(f"{scraped.name} evaluates {counted(len(every), 'rule')} of ours without an error.")


def alertmanager(facts: Facts) -> Result:
    if not (scraped := facts.scraped):
        return not_checked(NOT_SCRAPED)
    if _pushes(facts):
        return _pushed(facts, scraped)
    if scraped.alertmanagers is None:
        return not_checked(f"{scraped.name} does not tell where its alerts go.")
    if not scraped.groups and (scraped.records or facts.objects["ThanosRuler"]):
        return not_checked(
            f"{scraped.name} does not evaluate the rules, so it sends no alert of ours."
        )
    if working := [e for e in scraped.alertmanagers if e not in scraped.failing_alertmanagers]:
        unknown = "Its routes" if scraped.counts_notifications else "Their delivery and its routes"
        return ok(f"{scraped.name} sends alerts to {some(working)}. {unknown} were not checked.")
    said = f"{scraped.name} has no Alertmanager to send alerts to."
    if scraped.alertmanagers:
        said = f"{scraped.name} cannot deliver its alerts to {some(scraped.alertmanagers)}."
    objects = facts.objects
    servers = selection.prometheuses(selection.own(objects, "PrometheusRule"), objects)
    if not (servers and objects["Alertmanager"]):
        return failed(said, _BY_HAND)
    server, receiver = servers[0], _likeliest(objects)
    if at(receiver, ("spec", "replicas")) == 0:
        return failed(
            f"{said} {title_of(receiver)} has no replica.",
            facts.fix.patch(receiver, {"replicas": 1}),
        )
    home, port = namespace_of(receiver), at(receiver, ("spec", "portName")) or "web"
    endpoint = {"namespace": home, "name": "alertmanager-operated", "port": port}
    present = items_at(server, "spec", "alerting", "alertmanagers")
    services = {(each.get("namespace", namespace_of(server)), each["name"]) for each in present}
    # kube-prometheus-stack gives its Service the name of the Alertmanager.
    if services & {(home, endpoint["name"]), (home, name_of(receiver))}:
        pods = f"statefulset/alertmanager-{name_of(receiver)}"
        restart = facts.fix.kubectl(namespace_of(receiver), "rollout", "restart", pods)
        return failed(f"{said} The fix restarts {title_of(receiver)}.", restart)
    fix = facts.fix.patch(server, {"alerting": {"alertmanagers": [*present, endpoint]}})
    return failed(f"{said} The fix sends all its alerts to {title_of(receiver)}.", fix)


def _pushed(facts: Facts, scraped: Scraped) -> Result:
    rows = [row for own in scraped.by_node["pushed"].values() for row in own]
    if not rows:
        return not_checked("Prometheus has no series that tell of the daemons' pushes.")
    if not (failing := sorted({labels.get("alertmanager", "") for labels, up in rows if not up})):
        return ok("Every daemon's pushes are accepted. Alertmanager's routes were not checked.")
    said = f"Pushes to {some(failing)} fail. The daemons' log gives the cause."
    working = sorted({labels.get("alertmanager", "") for labels, _ in rows} - {*failing})
    if facts.objects["Alertmanager"]:
        receiver = _likeliest(facts.objects)
        if (replicas := at(receiver, ("spec", "replicas"))) == 0:
            return failed(said, facts.fix.patch(receiver, {"replicas": 1}))
        domain = f"alertmanager-operated.{namespace_of(receiver)}:9093"
        urls = [
            f"http://alertmanager-{name_of(receiver)}-{n}.{domain}" for n in range(replicas or 1)
        ]
        if not working and not {*urls} & {*failing}:
            said += f" The fix pushes to {title_of(receiver)}."
            return failed(said, facts.fix.values({"alertmanager.urls": urls}))
    if working:
        said += " The fix leaves those replicas out."
        return failed(said, facts.fix.values({"alertmanager.urls": working}))
    return failed(said, facts.fix.new_alertmanager())


def _likeliest(objects: Objects) -> Json:
    homes = {namespace_of(each) for each in objects["Prometheus"]}
    return max(objects["Alertmanager"], key=lambda each: namespace_of(each) in homes)
