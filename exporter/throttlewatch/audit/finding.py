"""What a check is, what it is given and what it gives."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from throttlewatch.audit.forecast import Model
from throttlewatch.audit.inventory import Inventory
from throttlewatch.audit.objects import Controller, ObjectKey
from throttlewatch.audit.placement import Placement
from throttlewatch.audit.workload import AuditedWorkload
from throttlewatch.demand.prediction import Peak
from throttlewatch.edit.kubectl import CUSTOM, Kubectl
from throttlewatch.kube.owners import Workload
from throttlewatch.kube.pods import Json

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class Problem(NamedTuple):
    """What a check reports about a workload, with the fix."""

    severity: Severity
    message: str
    advice: str
    command: str | None = None
    owner: Workload | None = None  # the operator of what to change, if that is not the workload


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
    def _template_operator(self) -> Workload | None:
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


class Skipped(NamedTuple):
    """A file, a build or an object that no check has seen."""

    file: str
    line: int | None
    cause: str
    unreadable: bool  # or it was read, and is of no kind that can be checked

    @property
    def reason(self) -> str:
        where = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{where}: {self.cause}"


Advised = Mapping[ObjectKey, Mapping[str | None, int]]
Peaks = Mapping[ObjectKey, Mapping[str, Peak]]


def some(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
