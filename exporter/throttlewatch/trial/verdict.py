"""What a trial has shown, and how far that can be trusted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from throttlewatch.demand.profile import BUSY_CORES
from throttlewatch.durations import format_duration
from throttlewatch.kube.model.pods import Json
from throttlewatch.text import cpu_quantity, percent
from throttlewatch.trial.figures import Figures
from throttlewatch.trial.search import FEWEST_THROTTLED, Outcome

Verdict = Literal["enough", "not_enough", "inconclusive", "stopped"]

_FEWEST_PERIODS = 50
_LOAD_CHANGED = 1.5  # times as much usage, or as little
_NEAR_ITS_NEED = 1.3
_ALWAYS = 0.8  # the throttle ratio


class Siblings(NamedTuple):
    """The means of the untouched replicas that were compared."""

    pods: Sequence[str]
    before: Figures
    during: Figures


@dataclass
class Findings:
    """docs/api.md has it as JSON."""

    namespace: str
    pod: str
    container: str
    present_limit: int
    before: Figures
    outcome: Outcome | None = None
    siblings: Siblings | None = None
    verdict: Verdict = "stopped"
    notes: list[str] = field(default_factory=list)
    recorded: bool = False
    restored: bool = False

    @property
    def need(self) -> int | None:
        """A limit close to the estimate has been checked, and the estimate has not."""
        outcome = self.outcome
        if not outcome or self.verdict in ("stopped", "inconclusive"):
            return None
        if self.is_near_its_need:
            return outcome.limit
        return outcome.need if outcome.need and not outcome.caveats else None

    @property
    def is_near_its_need(self) -> bool:
        if not (self.outcome and self.outcome.is_enough and self.outcome.need):
            return False
        return self.outcome.limit <= _NEAR_ITS_NEED * self.outcome.need

    def judge(self, outcome: Outcome | None) -> None:
        self.outcome = outcome
        if outcome is None:
            self.verdict = "inconclusive"
            self.notes.append("The time ran out before a limit was measured. Give a longer --for.")
            return
        doubts = []
        if outcome.is_enough:  # a container that gets no CPU is not throttled either
            doubts = [*self._too_little_load(outcome.figures), *outcome.caveats]
        elif 0 < outcome.figures.throttled_periods < FEWEST_THROTTLED:
            doubts = [*self._too_little_load(outcome.figures)]
        self.verdict = "enough" if outcome.is_enough else "not_enough"
        if doubts:
            self.verdict = "inconclusive"
        self.notes += [*doubts, *self._remarks(outcome)]

    def _too_little_load(self, during: Figures) -> Iterator[str]:
        used, before = during.usage_cores, self.before.usage_cores
        if during.periods < _FEWEST_PERIODS or used < BUSY_CORES:
            yield "It had too little load to show anything. Try again under load."
        elif used * _LOAD_CHANGED < before:
            yield (
                f"Its load fell: it used {cpu_quantity(before)} before the trial and "
                f"{cpu_quantity(used)} during it. Try again under its usual load."
            )
        elif (ratio := self._siblings_usage_ratio) * _LOAD_CHANGED < 1:
            yield (
                f"The load fell, or moved to this replica: the others used {percent(ratio)} of "
                "what they did before. Try again under a steady load."
            )

    @property
    def _siblings_usage_ratio(self) -> float:
        if not self.siblings or self.siblings.before.usage_cores < BUSY_CORES:
            return 1.0
        ratio = self.siblings.during.usage_cores / self.siblings.before.usage_cores
        # They still want more than they get. What they used before can hold a start's burst.
        return max(1.0, ratio) if self.siblings.during.throttle_ratio > _ALWAYS else ratio

    def _remarks(self, outcome: Outcome) -> Iterator[str]:
        if (ratio := self._siblings_usage_ratio) > _LOAD_CHANGED:
            yield f"The load rose: the other replicas used {ratio:.1f} times as much as before."
        if outcome.was_flat_out:
            yield (
                "Its threads were busy to the end. Either it uses whatever it gets, or its backlog "
                "has not drained and it needs less. A longer --for tells."
            )
        if outcome.backlog_seconds:
            length = format_duration(round(outcome.backlog_seconds))
            yield f"It first took all it got for {length}. That is left out, as an old backlog."

    def document(self) -> Json:
        outcome, siblings = self.outcome, self.siblings
        return {
            "namespace": self.namespace,
            "pod": self.pod,
            "container": self.container,
            "verdict": self.verdict,
            "present_limit_cores": self.present_limit / 1000,
            "tried_limit_cores": outcome and outcome.limit / 1000,
            "limit_cores": self.need and self.need / 1000,
            "before": self.before._asdict(),
            "during": outcome and outcome.figures._asdict(),
            "siblings": siblings
            and siblings.during._asdict()
            | {"pods": siblings.pods, "before": siblings.before._asdict()},
            "notes": self.notes,
            "recorded": self.recorded,
            "restored": self.restored,
        }
