"""What the page says of one pod: the sentences of `explain`, and each fix as text to paste."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from throttlewatch.api import words
from throttlewatch.api.schema import Advice, Cgroup, CgroupWords, FixWords, Pod, PodWithWords, Words
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.trials import try_command
from throttlewatch.patch import commands
from throttlewatch.remedy import paste
from throttlewatch.remedy.fixes import Offer


def with_words(pod: Pod, offers: Sequence[Offer], in_cluster: bool) -> PodWithWords:
    cgroups = words.worst_first(pod)
    said = Words(
        verdict=words.verdict(pod),
        warnings=[*filter(None, map(words.limit_changed, _named(pod))), *words.drift(pod)],
        cgroups=[_cgroup(pod, each) for each in cgroups],
        fixes=[said for each in offers for said in _fixes(pod, each)],
        on_its_node=words.on_its_node(pod),
        in_cluster=in_cluster,
        explain_command=_ours(pod, "explain", f"pod/{pod.pod}"),
        plan_command=_ours(pod, "plan") if pod.workload_kind else None,
        try_command=_try(pod, offers),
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


def _fixes(pod: Pod, offer: Offer) -> Iterator[FixWords]:
    """A patch for each container, since one that a webhook injects would spoil a shared one."""
    in_trouble = {each.name for each in pod.cgroups if each.ways_out}
    for name, fix in offer.fixes.items():
        if name not in in_trouble:
            continue
        if not fix.advised:
            text, why = words.keep_the_limit(name), fix.refused_because
            yield FixWords(container=name, action=fix.action, text=text, instead_of_a_command=why)
            continue
        change = offer.recommendation.change.only(name)
        command = " && ".join(paste.commands(replace(offer.recommendation, change=change))) or None
        resize = commands.resize_command(pod, name, fix, ())
        warnings = [each.partition("\n")[0] for each in fix.warnings]  # the page has the command
        yield FixWords(
            container=name,
            action=fix.action,
            text=words.fix(pod, name, fix),
            warning=" ".join(filter(None, [words.does_not_fit(fix), *warnings])) or None,
            not_checked=words.not_checked(fix),
            yaml=None if pod.namespace == "_host" else commands.patch_yaml(change),
            workload_command=command,
            instead_of_a_command=None if command else commands.instead_of_a_command(pod),
            in_place=words.in_place(fix) if resize or not fix.in_place else None,
            resize_command=resize,
        )


def _try(pod: Pod, offers: Sequence[Offer]) -> str | None:
    key = WorkloadKey(pod.cluster or "", pod.namespace, pod.workload_kind or "", pod.workload or "")
    fixes = (each for offer in offers for each in offer.fixes.items())
    return try_command(key, next((name for name, fix in fixes if fix.limit_is_next_step), None))


def _ours(pod: Pod, *arguments: str) -> str | None:
    line = shlex.join(["throttlewatch", *arguments, "-n", pod.namespace])
    if pod.cluster:
        line += " --cluster '{}'".format(pod.cluster.replace("'", "'\\''"))
    # A terminal acts on a pasted control character, whatever quotes are around it.
    return line if line.isprintable() else None
