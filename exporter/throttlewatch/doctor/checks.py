"""Every check by its id, in the order of the chain."""

from collections.abc import Callable

from throttlewatch.doctor import alerts, daemons, dashboards, history, pods, scraping, user
from throttlewatch.doctor.facts import Facts
from throttlewatch.doctor.result import Result

CHECKS: dict[str, Callable[[Facts], Result]] = {
    "daemonset": pods.daemonset,
    "pod-security": pods.pod_security,
    "image": pods.image,
    "pods": pods.pods,
    "nodes": pods.nodes,
    "cgroups": daemons.cgroups,
    "names": daemons.names,
    "versions": daemons.versions,
    "monitor": scraping.monitor,
    "targets": scraping.targets,
    "labels": scraping.labels,
    "history": history.history,
    "rules": alerts.rules,
    "alertmanager": alerts.alertmanager,
    "dashboards": dashboards.dashboards,
    "trials": user.trials,
    "permissions": user.permissions,
    "programs": user.programs,
}
