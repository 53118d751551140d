"""What the page says of one pod: the sentences of `explain`, and each fix as text to paste."""

import shlex

from throttlewatch.api import words
from throttlewatch.api.schema import (
    Advice,
    Cgroup,
    CgroupWords,
    Fix,
    FixWords,
    Pod,
    PodWithWords,
    Words,
)
from throttlewatch.daemon.web.patch_yaml import patch_yaml
from throttlewatch.patch import commands


def with_words(pod: Pod, in_cluster: bool) -> PodWithWords:
    cgroups = words.worst_first(pod)
    said = Words(
        verdict=words.verdict(pod),
        warnings=[*filter(None, map(words.limit_changed, _named(pod))), *words.drift(pod)],
        cgroups=[_cgroup(pod, each) for each in cgroups],
        fixes=[_fix(pod, each, fix) for each in cgroups for fix in each.ways_out if _helps(fix)],
        on_its_node=words.on_its_node(pod),
        in_cluster=in_cluster,
        explain_command=_ours(pod, "explain", f"pod/{pod.pod}"),
        plan_command=_ours(pod, "plan") if pod.workload_kind else None,
    )
    return PodWithWords(**vars(pod), words=said)


def _named(pod: Pod) -> list[Cgroup]:
    """An ordinary pod's own limit changes with its containers', which is no news."""
    return pod.containers if any(each.limit_changed for each in pod.containers) else pod.cgroups


def _cgroup(pod: Pod, cgroup: Cgroup) -> CgroupWords:
    said = CgroupWords(name=cgroup.name, usage=words.usage(cgroup))
    doubt = None
    if words.has_own_cause(cgroup):
        advice = cgroup.advice or Advice()
        said.heading, said.meaning = words.cause_heading(cgroup), words.meaning(cgroup.cause)
        said.evidence = list(cgroup.evidence)
        doubt = words.low_confidence(advice.caveats) if advice.limit_cores else None
    elif cgroup.profile and (needed := words.requirement(cgroup, pod)):
        said.heading, said.meaning = words.requirement_heading(cgroup), needed
        doubt = words.low_confidence(cgroup.profile.caveats)
    said.evidence += words.neighbors(cgroup)
    said.low_confidence = doubt
    return said


def _helps(fix: Fix) -> bool:
    """Without its own limit, a container would still be held to the pod's."""
    return not (fix.action == "remove_limit" and fix.pod_limit_cores)


def _fix(pod: Pod, cgroup: Cgroup, fix: Fix) -> FixWords:
    if fix.action == "remove_limit" and words.hides_its_demand(cgroup):
        return FixWords(
            container=cgroup.name,
            action=fix.action,
            text=words.keep_the_limit(cgroup.name),
            instead_of_a_command=words.HIDDEN_DEMAND,
        )
    command = commands.workload_command(pod, cgroup, fix)
    resize = commands.resize_command(pod, cgroup, fix, ())
    declared = pod.namespace != "_host" and cgroup.role != "ephemeral"
    return FixWords(
        container=cgroup.name,
        action=fix.action,
        text=words.fix(pod, cgroup, fix),
        warning=words.does_not_fit(fix),
        yaml=patch_yaml(pod, commands.spec_patch(cgroup, fix)) if declared else None,
        workload_command=command,
        instead_of_a_command=None if command else commands.instead_of_a_command(pod),
        in_place=words.in_place(fix) if resize or not fix.in_place else None,
        resize_command=resize,
    )


def _ours(pod: Pod, *arguments: str) -> str | None:
    line = shlex.join(["throttlewatch", *arguments, "-n", pod.namespace])
    if pod.cluster:
        line += " --cluster '{}'".format(pod.cluster.replace("'", "'\\''"))
    # A terminal acts on a pasted control character, whatever quotes are around it.
    return line if line.isprintable() else None
