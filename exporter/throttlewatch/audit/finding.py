"""What a check is, what it is given and what it gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from throttlewatch.audit.inventory import Inventory
from throttlewatch.audit.objects import ObjectKey
from throttlewatch.audit.placement import Placement
from throttlewatch.audit.workload import AuditedWorkload
from throttlewatch.edit.kubectl import Kubectl
from throttlewatch.kube.pods import Json

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class Problem(NamedTuple):
    """What a check reports about a workload, with the fix."""

    severity: Severity
    message: str
    advice: str
    command: str | None = None


class Subject(NamedTuple):
    """The workload that a check looks at, and everything that it may consult."""

    workload: AuditedWorkload
    inventory: Inventory
    placement: Placement
    kubectl: Kubectl
    advised: Mapping[str | None, int]  # CPU requests, by container

    @property
    def _owner(self) -> tuple[str, str]:
        """No kind where only a pod was seen: it may hold containers that its template lacks."""
        return "" if self.workload.source.kind == "Pod" else self.workload.kind, self.workload.name

    def patch(self, spec: Json) -> str | None:
        return self.kubectl.patch_template(*self._owner, spec)

    def set(self, values: Json) -> str | None:
        return self.kubectl.set_in_template(*self._owner, values)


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


class NotChecked(NamedTuple):
    """A check that could not run in full, and the reason."""

    id: str
    reason: str


Advised = Mapping[ObjectKey, Mapping[str | None, int]]


def some(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
