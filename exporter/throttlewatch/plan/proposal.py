"""The change for one workload, from its needs and what is known of its spec."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from throttlewatch.history.needs import Assessment
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import Container, PodResources, Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.manifests import parts
from throttlewatch.patch.change import ObjectChange, Patch
from throttlewatch.patch.managers import Manager
from throttlewatch.plan import cautions, removal, scalers, values
from throttlewatch.plan.cautions import whose
from throttlewatch.plan.result import ContainerChange, Unchanged, WorkloadPlan
from throttlewatch.remedy.decision import Goal, Need, decide, lower_memory_request
from throttlewatch.resources.qos import GUARANTEED, qos_class
from throttlewatch.resources.totals import effective
from throttlewatch.rollout import admission
from throttlewatch.rollout.subject import Subject
from throttlewatch.text import cpu_quantity, upper_first

Limits = Literal["keep", "remove", "require"]
_MEMORY_STAYS = (
    "Its memory stays. A Guaranteed pod's request equals its limit, and a memory limit is never "
    "lowered, since a runtime such as a JVM may take its heap from it."
)


class Wishes(NamedTuple):
    """The options --limits and --downsize."""

    limits: Limits = "keep"
    downsize: bool = False


class Candidate(NamedTuple):
    """One way to change a workload."""

    plan: WorkloadPlan
    written: PodResources  # for the model


@dataclass
class Proposal:
    """The candidates for one workload, and the reasons for what they leave alone."""

    workload: WorkloadKey
    assessments: Mapping[str | None, Assessment]
    running: PodResources  # its latest values in the metrics
    subject: Subject | None  # where its spec is known
    wishes: Wishes
    replicas: int
    node_load: float = 0
    manager: Manager | None = None

    def __post_init__(self) -> None:
        self._reasons: dict[str | None, str] = {}

    @property
    def harm(self) -> float:
        return max((each.harm for each in self.assessments.values()), default=0)

    def candidates(self) -> Iterator[Candidate]:
        """The decision, and then lesser changes for when that does not roll out."""
        decided = decide(self._before, self._needs, self._goal)
        after = decided if decided == self._before else self._within_ratio(decided)
        if after == self._before:
            return
        in_ratio = ["Its request is the lowest that the LimitRange's ratio allows."]
        yield self._candidate(after, *in_ratio * (after != decided))
        frugal = self._without_higher_requests(after)
        if self._before != frugal != after and qos_class(frugal) == qos_class(after):
            yield self._candidate(frugal, "Its request stays, since a higher one has no room.")

    def unchanged(self, plan: WorkloadPlan | None) -> Iterator[Unchanged]:
        changed = {each.name for each in plan.containers} if plan else set()
        for name, reason in self._reasons.items():
            if name not in changed:
                yield Unchanged(self.workload, name, reason)

    @cached_property
    def _written(self) -> PodResources:
        return (
            self.subject.model.as_written(self.subject.workload) if self.subject else self.running
        )

    @cached_property
    def _specs(self) -> dict[str | None, parts.Container]:
        spec = self.subject.workload.spec if self.subject else parts.PodSpec()
        return {each.name: each for each in (*spec.init_containers, *spec.containers)}

    @cached_property
    def _before(self) -> PodResources:
        """With the containers that a webhook adds, since an HPA counts their requests too."""
        if not self.subject:
            return self.running
        pod = self.subject.inventory.admission(self.workload.namespace).defaulted(self._written)
        known = {each.name for each in pod.containers}
        injected = (each for each in self.running.containers if each.name not in known)
        # The metrics have no memory request, and a guess would change the QoS class.
        same = pod.containers[0].desired if pod.containers else Resources()
        added = (
            replace(c, desired=same.with_cpu(*(side.millicores for side in c.desired)))
            for c in injected
        )
        return replace(pod, containers=(*pod.containers, *added))

    @cached_property
    def _needs(self) -> dict[str | None, Need]:
        names = [each.name for each in self._before.containers]
        shared = [None] * bool(self._before.resources.limits.millicores)
        found = {}
        for name in (*names, *shared):
            if assessment := self.assessments.get(name):
                need = self._supported(name, assessment)
                if self.subject and name and name not in self._specs:
                    self._note_injected(name, need)
                elif self.subject:
                    workload = self.subject.workload
                    found[name] = scalers.with_thresholds(need, workload, self._before, name)
                else:
                    found[name] = need
        return found

    def _supported(self, name: str | None, assessment: Assessment) -> Need:
        """Without what the evidence is too thin for."""
        need, limit = assessment.need, self._before.values_by_name[name].limits.millicores
        still_as_low = need.throttled_at and (limit or 0) <= need.throttled_at + 10
        if need.throttled_at and assessment.too_little_to_raise:
            need = need._replace(ends_throttling=None, request=None)
            if limit and still_as_low:
                self._reasons[name] = f"It was throttled, but {assessment.too_little_to_raise}."
        elif not limit and not self.running.values_by_name.get(name, Resources()).limits.millicores:
            need = need._replace(ends_throttling=None)  # the limit that throttled has been removed
        elif not limit and self.wishes.limits == "remove":
            need = need._replace(ends_throttling=None)
            if need.throttled_at:
                self._reasons[name] = "It has no limit to remove, but its pods still run with one."
        elif limit and still_as_low and (need.ends_throttling or 0) <= limit:
            self._reasons[name] = "It was throttled, but no profile asks for a higher limit."
        if not self.subject:
            need = need._replace(memory_bytes=None, oom_killed_at=None)
        adding = self.wishes.limits == "require" and not limit
        if assessment.too_little_to_lower:
            need = need._replace(required_limit=None, usage=None, memory_bytes=None)
            if adding or self.wishes.downsize:
                self._reasons.setdefault(
                    name, f"Nothing is lowered or added, as {assessment.too_little_to_lower}."
                )
        elif adding and not (need.required_limit or self._before.resources.limits.millicores):
            self._reasons.setdefault(name, "It has no profile from which to size a limit.")
        spare = lower_memory_request(self._before.values_by_name[name], need)
        if self.wishes.downsize and spare and qos_class(self._before) == GUARANTEED:
            self._reasons.setdefault(name, _MEMORY_STAYS)
        return need

    def _note_injected(self, name: str, need: Need) -> None:
        alone = replace(self._before, resources=Resources())
        if (after := decide(alone, {name: need})) != alone:
            limit = cpu_quantity(after.values_by_name[name].limits.cores or 0)
            self._reasons[name] = f"It is not in the template: give it {limit} in what injects it."

    @cached_property
    def _goal(self) -> Goal:
        goal = Goal((), self.wishes.limits == "require", self.wishes.downsize)
        if self.wishes.limits != "remove":
            return goal
        before = self._before
        levels: list[Container | None] = [*before.containers, None]
        remove = []
        for container in levels:
            name = container.name if container else None
            if not before.values_by_name[name].limits.millicores or (
                name and name not in self._needs
            ):
                continue
            seen = (each for own, each in self.assessments.items() if name in (own, None))
            thin = next(filter(None, (each.too_little_to_lower for each in seen)), None)
            spec = self._specs.get(name)
            if reason := (thin and f"{upper_first(thin)}.") or removal.reason_to_keep(
                before, container, spec, self._needs, self.node_load
            ):
                self._reasons[name] = f"{whose(name)} keeps a limit. {reason}"
            else:
                remove.append(name)
        if remove and self.subject:
            without = decide(before, self._needs, goal._replace(remove=remove))
            written = values.rewritten(self._written, before, without)
            forecast = self.subject.model.forecast(self.subject.workload, written)
            if against := next(removal.policy_against(forecast), None):
                self._reasons |= {
                    name: f"{whose(name)} keeps a limit. {against}" for name in remove
                }
                return goal
        return goal._replace(remove=remove)

    def _within_ratio(self, after: PodResources) -> PodResources:
        if self.subject:
            for effect in self.subject.inventory.admission(self.workload.namespace).review(after):
                if isinstance(effect, admission.RatioExceeded) and effect.resource == "cpu":
                    limit = after.values_by_name[effect.container].limits.millicores
                    if effect.container or limit:
                        after = after.with_cpu(effect.container, effect.sufficient_request, limit)
        return after

    def _without_higher_requests(self, after: PodResources) -> PodResources:
        for name in (*(each.name for each in after.containers), None):
            old, (requests, limits) = self._before.values_by_name[name], after.values_by_name[name]
            if old.requests.millicores and (requests.millicores or 0) > old.requests.millicores:
                after = after.with_cpu(name, old.requests.millicores, limits.millicores)
        return after

    def _candidate(self, after: PodResources, *remarks: str) -> Candidate:
        before, (_, namespace, kind, name) = self._before, self.workload
        written = values.rewritten(self._written, before, after)
        owner = self.subject and self.subject.workload.template_source
        kind, name = (owner.kind, owner.metadata.name) if owner else (kind or "Pod", name)
        paths = values.template_values(kind, self._written, written)
        objects = [ObjectChange(kind, namespace, name, paths)]
        containers = list(self._container_changes(after, written))
        qos = qos_class(before), qos_class(after)
        warnings = [*remarks, *cautions.of_pod(kind, before, after)]
        for each in containers:
            if each.name in self._reasons and (
                self.wishes.limits == "remove" or self.wishes.downsize
            ):
                warnings.append(self._reasons[each.name])
            need = self._needs.get(each.name, Need())
            warnings += cautions.of_container(each, need, self._specs.get(each.name))
        scaling = scalers.Rescaling([], None, [])
        if self.subject:
            scaling = scalers.rescaling(self.subject.workload, before, after)
            warnings += [
                *scaling.warnings,
                *scalers.overridden(self.subject.workload, before, after),
            ]
            objects += [scaling.change] if scaling.change else []
        old, new = effective(before).requests, effective(after).requests
        more = Amounts(*((b or 0) - (a or 0) for a, b in zip(old, new, strict=True)))
        plan = WorkloadPlan(
            self.workload, containers, Patch(objects), self.replicas, self.harm, more, qos,
            self.manager, scaling.targets, warnings,
        )  # fmt: skip
        return Candidate(plan, written)

    def _container_changes(
        self, after: PodResources, written: PodResources
    ) -> Iterator[ContainerChange]:
        for name in (*(each.name for each in after.containers), None):
            old, new = self._before.values_by_name[name], after.values_by_name[name]
            if old == new:
                continue
            spec = None
            if self.subject:
                spec = (self._specs.get(name) or self.subject.workload.spec).resources
            else:
                old, new = (Resources().with_cpu(*(s.millicores for s in v)) for v in (old, new))
            block = values.block(
                spec, self._written.values_by_name[name], written.values_by_name[name]
            )
            assessment, need = self.assessments.get(name), self._needs.get(name, Need())
            is_step = need.is_step and new.limits.millicores == need.limit
            evidence = assessment.evidence if assessment else None
            yield ContainerChange(name, old, new, evidence, is_step, block)
