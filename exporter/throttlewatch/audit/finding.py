"""What a check is, what it is given and what it gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.rollout.subject import Problem, Severity, Subject

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


def adjusted(subject: Subject, problem: Problem) -> Problem:
    """What holds for every check: a hook is no emergency, and an operator has the last word."""
    if subject.workload.is_hook:
        problem = problem._replace(severity="info")
    owner = problem.owner or subject.workload.operator
    if owner and (problem.owner or not problem.command):  # any other command is for another object
        advice = (
            f"{problem.advice} Make any change in {owner.kind} {owner.name}, which owns it: "
            "its operator undoes a patch."
        )
        problem = problem._replace(advice=advice, command=None)
    return problem


class Check(NamedTuple):
    """A check's public id, its function and the data that it needs."""

    id: str
    run: Callable[[Subject], Iterable[Problem]]
    needs: Sequence[str] = ()  # kinds without which it cannot run
    uses: Sequence[str] = ()  # kinds without which it does only a part


class Finding(NamedTuple):
    """A problem with its check and its workload, as it is printed."""

    id: str
    severity: Severity
    namespace: str
    kind: str
    name: str
    message: str
    fix: str  # a sentence, and on a second line a command where there is one
    file: str | None
    line: int | None = None
    built_from: tuple[str, ...] = ()  # the kustomizations and charts in which it was found


class NotChecked(NamedTuple):
    """A check that could not run in full, and the reason."""

    id: str
    reason: str


Advised = Mapping[WorkloadKey, Mapping[str | None, int]]
