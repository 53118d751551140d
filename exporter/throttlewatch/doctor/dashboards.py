"""Checks that Grafana's sidecar finds the dashboards."""

from typing import NamedTuple

from throttlewatch.doctor import selection
from throttlewatch.doctor.facts import NO_DAEMONSET, Facts
from throttlewatch.doctor.objects import Objects, items_at, labels_of, namespace_of
from throttlewatch.doctor.result import Result, failed, not_checked, ok
from throttlewatch.kube.model.pods import Json


class _Sidecar(NamedTuple):
    """A kiwigrid/k8s-sidecar, by its variables."""

    label: str
    value: str  # empty for any
    namespaces: list[str]  # or ALL

    def changes_for(self, found: Json) -> dict[str, object]:
        values: dict[str, object] = {}
        if (present := labels_of(found).get(self.label)) is None or self.value not in ("", present):
            values |= {"dashboards.label": self.label, "dashboards.labelValue": self.value or "1"}
        if not {"ALL", namespace_of(found)} & {*self.namespaces}:
            values["dashboards.namespace"] = self.namespaces[0]
        return values


def dashboards(facts: Facts) -> Result:
    objects = facts.objects
    if why := objects.why_unread("DaemonSet", "ConfigMap"):
        return not_checked(why)
    if not objects.daemonset:
        return not_checked(NO_DAEMONSET)
    sidecars, own = _sidecars(objects), selection.own(objects, "ConfigMap")
    if not own:
        absent = {"metadata": {"namespace": objects.namespace}}
        values = {"dashboards.enabled": True} | (
            sidecars[0].changes_for(absent) if sidecars else {}
        )
        return failed("There is no ConfigMap with the dashboards.", facts.fix.values(values))
    if not sidecars:
        why = objects.why_unread("Grafana") or "No Grafana with a sidecar was found to load them."
        return not_checked(f"Their ConfigMaps exist. {why}")
    if not all(each.changes_for(own) for each in sidecars):
        return ok("Grafana's sidecar selects their ConfigMaps.")
    sidecar = sidecars[0]
    label = "=".join(filter(None, [sidecar.label, sidecar.value]))
    return failed(
        f"Grafana's sidecar loads only ConfigMaps with the label {label}, in these namespaces: "
        f"{', '.join(sidecar.namespaces)}.",
        facts.fix.values(sidecar.changes_for(own)),
    )


def _sidecars(objects: Objects) -> list[_Sidecar]:
    found = []
    for pod in objects["Grafana"]:
        spec = pod["spec"]
        for container in (*items_at(spec, "containers"), *items_at(spec, "initContainers")):
            env = {each["name"]: each.get("value", "") for each in items_at(container, "env")}
            if env.get("LABEL") and "dashboard" in container["name"]:
                namespaces = (env.get("NAMESPACE") or namespace_of(pod)).split(",")
                found.append(_Sidecar(env["LABEL"], env.get("LABEL_VALUE", ""), namespaces))
    return found
