"""What the user named: a pod, or a workload in any of kubectl's spellings."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from throttlewatch.kube.model.owners import Owner

_SHORT_NAMES = {
    "po": "pod",
    "deploy": "deployment",
    "sts": "statefulset",
    "ds": "daemonset",
    "rs": "replicaset",
    "rc": "replicationcontroller",
    "cj": "cronjob",
    "dc": "deploymentconfig",
    "ro": "rollout",
}
_KNOWN_KINDS = (*_SHORT_NAMES.values(), "job", "staticpod", "virtualcluster")
# The controller that stands between a workload and its pods.
_PARTS = {
    "Deployment": "ReplicaSet",
    "Rollout": "ReplicaSet",
    "CronJob": "Job",
    "DeploymentConfig": "ReplicationController",
}
# What follows the workload's name in a pod's.
_HASHED = r"[b-df-hj-np-tv-xz0-9]{1,10}-\w{5}"  # no vowels, so not the Job `web-migrate`
_SUFFIXES = {
    "Deployment": _HASHED,
    "Rollout": _HASHED,
    "DeploymentConfig": r"\d+-\w{5}",
    "CronJob": r"\d{8}(-\d+)?-\w{5}",
    "Job": r"(\d+-)?\w{5}",
    "StatefulSet": r"\d+",
    "StaticPod": r".+",
}
_LONGEST_BASE, _RANDOM_LENGTH = 58, 5  # of a generated name


class Target(NamedTuple):
    """One reading of the arguments. `kind` is as typed, and None for a pod."""

    namespace: str | None
    kind: str | None
    name: str

    def names(self, pod: str, workload: Owner | None) -> bool:
        """Whether this is that pod, its workload, or the ReplicaSet or Job between the two."""
        if self.kind is None:
            return pod == self.name
        if workload is None:
            return False
        if spells(self.kind, workload.kind):
            return workload.name == self.name
        return (
            spells(self.kind, _PARTS.get(workload.kind, ""))
            and self.name.startswith(f"{workload.name}-")
            and pod.startswith(f"{self.name}-"[:_LONGEST_BASE])
        )


def readings(words: Sequence[str], namespace: str | None) -> list[Target]:
    """The likelier first. A/B is NAMESPACE/POD, unless -n names the namespace and A is a kind."""
    if len(words) == 2:
        return [_of_kind(namespace, *words)]
    first, slash, name = words[0].partition("/")
    if not slash:
        return [Target(namespace, None, first)]
    as_pod, as_kind = Target(first, None, name), _of_kind(namespace, first, name)
    if "." in first:  # no namespace has a dot
        return [as_kind]
    if namespace and (namespace != first or is_known_kind(first)):
        return [as_kind, as_pod]
    return [as_pod, as_kind]


def is_known_kind(typed: str) -> bool:
    return any(spells(typed, kind) for kind in _KNOWN_KINDS)


def names_of_kind(typed: str, pods: Mapping[str, Owner]) -> list[str]:
    if spells(typed, "Pod"):
        return sorted(pods)
    return sorted({each.name for each in pods.values() if spells(typed, each.kind)})


def former_owner(pod: str, workloads: Iterable[Owner]) -> Owner | None:
    """The workload that would have given a pod this name."""

    def fits(workload: Owner) -> bool:
        prefix = f"{workload.name}-"
        if len(pod) == _LONGEST_BASE + _RANDOM_LENGTH and pod.startswith(prefix[:_LONGEST_BASE]):
            return True
        suffix = _SUFFIXES.get(workload.kind, r"\w{5}|\d+")
        return pod.startswith(prefix) and bool(re.fullmatch(suffix, pod[len(prefix) :]))

    fitting = (each for each in workloads if each.kind != "Pod" and fits(each))
    return max(fitting, key=lambda each: (len(each.name), each), default=None)


def _of_kind(namespace: str | None, kind: str, name: str) -> Target:
    return Target(namespace, None if spells(kind, "Pod") else kind, name)


def spells(typed: str, kind: str) -> bool:
    """As kubectl takes it: singular, plural or short, in any case, with or without its group."""
    word, kind = typed.lower().partition(".")[0], kind.lower()
    plurals = f"{kind}s", f"{kind}es", f"{kind[:-1]}ies"
    return bool(kind) and _SHORT_NAMES.get(word, word) in (kind, *plurals)
