"""The workload's fixes with their commands, and what each can do for the pod that runs."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields

from throttlewatch.api import words
from throttlewatch.api.schema import Fix, Pod
from throttlewatch.explain.recommended import Recommended
from throttlewatch.explain.surroundings import Surroundings
from throttlewatch.kube.model.kinds import PATCHABLE
from throttlewatch.kube.model.owners import VIRTUAL
from throttlewatch.patch.commands import instead_of_a_command, resize_command
from throttlewatch.remedy import paste
from throttlewatch.remedy.fixes import REMOVAL, offers
from throttlewatch.remedy.recommend import Recommendation

_ON_DELETE = "The running pods keep the old values until you delete them."
_BLOCKED = "It is blocked, so there is no command. Mend that, and run this again."
_INJECTED = "This container is not in the template: set this in what injects it."
_OLD_PODS = "Only pods from before that change are throttled, until they are replaced."
_DELETED = "Its workload has been deleted. These values are for when it is deployed again."


@dataclass(kw_only=True)
class ExplainedFix(Fix):
    """A fix with its commands, and what the cluster will make of it."""

    container: str | None
    summary: str = ""
    workload_command: str | None = None
    resize_command: str | None = None
    notes: list[str] = field(default_factory=list)
    resources: str | None = None  # the block for the manifest, as YAML
    autoscaler_targets: list[dict[str, object]] = field(default_factory=list)
    images: list[dict[str, object]] = field(default_factory=list)  # of a release to roll back

    @classmethod
    def of(cls, name: str | None, fix: Fix) -> "ExplainedFix":
        return cls(container=name, **{each.name: getattr(fix, each.name) for each in fields(Fix)})


def explained_fixes(
    pod: Pod, replicas: Sequence[Pod], recommended: Recommended, known: Surroundings
) -> list[ExplainedFix]:
    asked, found = _highest_of_the_daemons([pod, *replicas]), []
    for recommendation, fixes in offers(recommended.keep, recommended.remove):
        for name, fix in fixes.items():
            explained = _explained(pod, ExplainedFix.of(name, fix), recommendation, known)
            if (
                fix.limit_cores
                and name in asked
                and fix.limit_cores < (asked[name].limit_cores or 0)
            ):
                explained.notes.append("One replica asked for more, but too briefly to count.")
            found.append(explained)
    for name in asked:
        if name not in recommended.keep.change.names:
            found.append(
                _left_out(pod, ExplainedFix.of(name, asked[name]), recommended.keep, known)
            )
    return sorted(found, key=lambda each: each.action == REMOVAL)


def _highest_of_the_daemons(replicas: Sequence[Pod]) -> dict[str | None, Fix]:
    raises = [
        (cgroup.name, fix)
        for pod in replicas
        for cgroup in pod.cgroups
        for fix in cgroup.ways_out
        if fix.action != REMOVAL
    ]
    return dict(
        sorted(raises, key=lambda each: (each[1].limit_cores or 0, each[1].request_cores or 0))
    )


def _explained(
    pod: Pod, fix: ExplainedFix, recommendation: Recommendation, known: Surroundings
) -> ExplainedFix:
    if fix.refused_because and not fix.request_cores:
        fix.summary, fix.warnings = words.keep_the_limit(fix.container), [fix.refused_because]
        return fix
    if not pod.qos:
        fix.qos_after = None
    _add_resize(pod, fix, known)
    fix.summary = words.fix(pod, fix.container, fix)
    fix.workload_command, fix.notes = _workload_command(pod, recommendation, known)
    fix.resources = paste.block(recommendation, fix.container)
    fix.autoscaler_targets = [each.document() for each in recommendation.change.targets]
    if warning := words.does_not_fit(fix):
        fix.warnings.insert(0, warning)
    return fix


def _left_out(
    pod: Pod, fix: ExplainedFix, recommendation: Recommendation, known: Surroundings
) -> ExplainedFix:
    """What a daemon proposes and the workload does not get: no patch, and the reason."""
    name, reason = fix.container, recommendation.reasons.get(fix.container)
    fix.in_place = fix.not_in_place_because = fix.fits_on_node = None
    fix.advised = bool(reason) and recommendation.workload.is_injected(name)
    fix.warnings, fix.notes = [], [reason or _OLD_PODS]
    if reason and not fix.advised:
        fix.summary, fix.refused_because = f"Do not change {words.subject(name)} yet.", reason
        return fix
    _add_resize(pod, fix, known)
    fix.summary = words.fix(pod, name, fix)
    if not reason:
        fix.summary = f"The workload already has values that are enough for {words.subject(name)}."
    return fix


def _add_resize(pod: Pod, fix: ExplainedFix, known: Surroundings) -> None:
    """From what the pod's own daemon, which has its whole spec, says of such a fix."""
    cgroups = (each for each in pod.cgroups if each.name == fix.container)
    own = next((way for c in cgroups for way in c.ways_out if way.action == fix.action), None)
    if own is None:
        return
    fix.in_place, fix.not_in_place_because = own.in_place, own.not_in_place_because
    fix.in_place_restarts = own.in_place_restarts
    more = (fix.request_cores or 0) - (own.request_cores or 0)
    if (own.fits_on_node and more <= 0) or (own.fits_on_node is False and more >= 0):
        fix.fits_on_node = own.fits_on_node
    if (
        own.qos_after
        and not known.specs.inventory
        and (more, fix.limit_cores) == (0, own.limit_cores)
    ):
        fix.qos_after = own.qos_after
    if fix.in_place and pod.workload_kind == VIRTUAL:
        fix.in_place, fix.not_in_place_because = False, "it is a copy of a virtual cluster's pod"
    elif fix.in_place and pod.qos and fix.qos_after not in (None, pod.qos):
        fix.in_place, fix.not_in_place_because = False, "a resize cannot change the QoS class"
    fix.resize_command = resize_command(pod, fix.container, fix, known.specs.kubectl_options)


def _workload_command(
    pod: Pod, recommendation: Recommendation, known: Surroundings
) -> tuple[str | None, list[str]]:
    """One line, so that the autoscaler's target cannot be left out."""
    manager = recommendation.workload.manager
    if known.deleted:
        return None, [_DELETED]
    if recommendation.blocked:
        return None, [_BLOCKED]
    if manager and manager.is_operator:
        return None, [f"Set this in {manager}: its operator undoes a patch."]
    if not (commands := paste.commands(recommendation, known.specs.kubectl_options)):
        return None, [instead_of_a_command(pod)]
    if workload := known.workload:
        path = PATCHABLE[pod.workload_kind or ""].pod_spec_path
        template = functools.reduce(dict.__getitem__, path, workload)
        declared = (*template["containers"], *(template.get("initContainers") or ()))
        if set(recommendation.change.names) - {None, *(each["name"] for each in declared)}:
            return None, [_INJECTED]
    return " && ".join(commands), [*_workload_notes(known)]


def _workload_notes(known: Surroundings) -> Iterator[str]:
    if workload := known.workload:
        on_delete = (workload["spec"].get("updateStrategy") or {}).get("type") == "OnDelete"
        if on_delete or workload["kind"].startswith("Replica"):
            yield _ON_DELETE
        if workload["spec"].get("paused"):
            yield "Its rollout is paused: nothing changes until you resume it."
