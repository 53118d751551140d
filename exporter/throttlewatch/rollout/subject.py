"""The workload that is looked at, and what can be wrong with it."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from throttlewatch.demand.prediction import Peak
from throttlewatch.kube.model.kinds import CUSTOM
from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.pods import Json
from throttlewatch.manifests.objects import Controller
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.rollout.forecast import Model
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.placement import Placement
from throttlewatch.rollout.workload import AuditedWorkload

Severity = Literal["error", "warning", "info"]


class Problem(NamedTuple):
    """What a check reports about a workload, with the fix."""

    severity: Severity
    message: str
    advice: str
    command: str | None = None
    owner: Owner | None = None  # the operator of what to change, if that is not the workload


class Subject(NamedTuple):
    """The workload that a check looks at, and everything that it may consult."""

    workload: AuditedWorkload
    model: Model
    kubectl: Kubectl
    advised: Mapping[str | None, int]  # CPU requests, by container
    muted: Collection[str] = ()  # ids of checks
    peaks: Mapping[str, Peak] = {}  # by container, where Prometheus was asked

    @property
    def inventory(self) -> Inventory:
        return self.model.inventory

    @property
    def placement(self) -> Placement:
        return self.model.placement

    @property
    def _owner(self) -> tuple[str, str]:
        """No kind where only a pod was seen: it may hold containers that its template lacks."""
        return "" if self.workload.source.kind == "Pod" else self.workload.kind, self.workload.name

    @property
    def _template_owner(self) -> tuple[str, str]:
        named = self.workload.template_source
        return (named.kind, named.metadata.name) if named else self._owner

    @property
    def _template_operator(self) -> Owner | None:
        return (self.workload.template_source or self.workload.source).operator

    def patch(self, spec: Json) -> str | None:
        """`spec` is a strategic merge patch of the pod's spec."""
        (kind, name), source = self._template_owner, self.workload.source
        if self.workload.operator or self._template_operator:
            return None
        if kind in CUSTOM and isinstance(source, Controller):
            return self.kubectl.patch_custom_template(kind, name, spec, source.written_spec)
        return self.kubectl.patch_template(kind, name, spec)

    def set(self, values: Json) -> str | None:
        if self.workload.operator or self._template_operator:
            return None
        return self.kubectl.set_in_template(*self._template_owner, values)

    def patch_object(self, change: Json | None) -> str | None:
        """For a change outside the pod template, from the object's root and with no list in it."""
        if change is None or self.workload.operator:
            return None
        return self.kubectl.patch_object(*self._owner, change)
