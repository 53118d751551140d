"""The room on nodes and in ResourceQuotas, which the changes of one plan share."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.remedy.cluster import Obstacle
from throttlewatch.resources.change import Change
from throttlewatch.rollout import verdicts
from throttlewatch.rollout.forecast import Growth
from throttlewatch.rollout.subject import Subject

_CROWDED = "It would fit alone, but not beside the other changes. Add room for all of them."


class Claim(NamedTuple):
    """One change, with what it takes once it has rolled out."""

    subject: Subject
    change: Change
    growth: Growth
    obstacles: list[Obstacle]

    @property
    def is_blocked(self) -> bool:
        return any(each.blocks for each in self.obstacles)


class Room:
    """What the changes so far have taken. Any of them may roll out after all the others."""

    def __init__(self) -> None:
        self._taken: Growth = Counter()
        self._claims: dict[WorkloadKey, Claim] = {}
        self._tight: dict[WorkloadKey, Claim] = {}  # those that a later change could crowd out

    def claim(self, subject: Subject, change: Change) -> Claim:
        """Beside the others. It takes nothing yet."""
        own = self._claims.get(subject.workload.key)
        with self._changed_by(less=own.growth if own else Counter()):
            forecast = subject.model.forecast(subject.workload, change.rewritten, self._taken)
            problems = [*verdicts.refusals(subject, forecast), *verdicts.stalls(subject, forecast)]
            growth = forecast.growth
        obstacles = [
            Obstacle(
                each.message,
                "\n".join(filter(None, [each.advice, each.command])),
                each.severity == "error",
            )
            for each in problems
        ]
        return Claim(subject, change, growth, obstacles)

    def obstacles(self, subject: Subject, change: Change) -> list[Obstacle]:
        claim = self.claim(subject, change)
        if not claim.is_blocked:
            return [Obstacle(_CROWDED)] if self._crowds_out(claim) else claim.obstacles
        if not self._claims or Room().claim(subject, change).is_blocked:
            return claim.obstacles
        return [each._replace(fix=_CROWDED) for each in claim.obstacles if each.blocks]

    def take(self, claim: Claim, is_tight: bool = False) -> None:
        key = claim.subject.workload.key
        self._taken.update(claim.growth)
        self._claims[key] = claim
        if is_tight:
            self._tight[key] = claim

    def release(self, key: WorkloadKey) -> None:
        self._taken.subtract(self._claims.pop(key).growth)
        self._tight.pop(key, None)

    def _crowds_out(self, claim: Claim) -> bool:
        if not claim.growth:
            return False
        with self._changed_by(more=claim.growth):
            return any(self.claim(c.subject, c.change).is_blocked for c in self._tight.values())

    @contextlib.contextmanager
    def _changed_by(self, more: Growth | None = None, less: Growth | None = None) -> Iterator[None]:
        """In place, since a copy for each workload would grow with the square of the fleet."""
        self._taken.update(more)
        self._taken.subtract(less)
        try:
            yield
        finally:
            self._taken.subtract(more)
            self._taken.update(less)
