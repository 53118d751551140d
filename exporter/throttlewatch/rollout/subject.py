"""The workload that is looked at, and what can be wrong with it."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from throttlewatch.kube.model.kinds import PATCHABLE
from throttlewatch.kube.model.owners import Owner
from throttlewatch.kube.model.pods import Json
from throttlewatch.manifests.objects import Controller, Object
from throttlewatch.patch.change import ObjectChange
from throttlewatch.patch.kubectl import Kubectl
from throttlewatch.patch.patches import patch_command
from throttlewatch.patch.paths import changed
from throttlewatch.rollout.forecast import Model
from throttlewatch.rollout.inventory import Inventory
from throttlewatch.rollout.placement import Placement
from throttlewatch.rollout.workload import Values, WorkloadSpec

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

    workload: WorkloadSpec
    model: Model
    kubectl: Kubectl
    advised: Mapping[str | None, int]  # CPU requests, by container
    muted: Collection[str] = ()  # ids of checks

    @property
    def inventory(self) -> Inventory:
        return self.model.inventory

    @property
    def placement(self) -> Placement:
        return self.model.placement

    def patch(self, values: Values) -> str | None:
        """A command that sets values in the pod template, by their paths below the pod's spec."""
        owner = self.workload.template_source or self.workload.source
        if owner.operator or not isinstance(owner, Controller):
            return None
        base = PATCHABLE.get(owner.kind, PATCHABLE["Deployment"]).pod_spec_path
        # Only a custom kind is kept as written. Of the others, only spreads need a JSON patch.
        spreads = self.workload.spec.model_dump(
            include={"topology_spread_constraints"}, by_alias=True, exclude_unset=True
        )
        current = (
            {"spec": owner.written_spec} if owner.written_spec else changed({}, {base: spreads})
        )
        return self._command(owner, {base + path: value for path, value in values.items()}, current)

    def patch_object(self, values: Values) -> str | None:
        """A command that sets values outside the pod template, by their paths from the root."""
        return self._command(self.workload.source, values)

    def _command(self, target: Object, values: Values, current: Json | None = None) -> str | None:
        if self.workload.operator:
            return None
        change = ObjectChange(target.kind, self.workload.namespace, target.metadata.name, values)
        return patch_command(self.kubectl, change, current)
