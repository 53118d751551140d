"""What `try` is about to do, and what it found, for the terminal."""

from throttlewatch.cli.render.prose import Prose
from throttlewatch.cli.render.terminal import Column, cores, table
from throttlewatch.durations import format_duration
from throttlewatch.kube.model.trials import TRIAL_ANNOTATION
from throttlewatch.text import counted, milliseconds, percent
from throttlewatch.trial.choice import Choice
from throttlewatch.trial.figures import Figures
from throttlewatch.trial.preflight import Bounds
from throttlewatch.trial.verdict import Findings

_COLUMNS = (
    Column(""),
    Column("LIMIT", numeric=True),
    Column("THROTTLED", numeric=True),
    Column("DELAY", numeric=True),
    Column("USAGE", numeric=True),
    Column("OVER", numeric=True, spare=1),
)


class TrialText(Prose):
    """Prints a trial."""

    def intent(self, choice: Choice, bounds: Bounds, seconds: float, is_own_limit: bool) -> None:
        pod, old, first = choice.seen, bounds.old, bounds.at(bounds.first)
        steps = [
            f"Note its present values on the pod, in the annotation {TRIAL_ANNOTATION}.",
            f"Change its CPU limit from {_cpu(old.limit)} to {_cpu(first.limit)}, with no restart.",
        ]
        if first.request != old.request:
            why = "stay Guaranteed" if bounds.request_follows else "keep it within the limit"
            steps.append(f"Change its CPU request along with the limit, to {why}.")
        if not is_own_limit:
            most = _cpu(int(bounds.cap.limit))
            steps.append(f"Measure it, and try the limit that it needs. That is at most {most}.")
        elif first.limit < old.limit:
            steps.append("Stop at once if it is throttled above its threshold, or is not ready.")
        steps.append(f"Put the old values back, after at most {format_duration(seconds)}.")
        self.say(
            f"This resizes container {choice.container} of pod {pod.name}. It will:", 0, "bold"
        )
        for step in steps:
            self.say(f"- {step}", hang=2)
        for name in dict.fromkeys(each.name for each in bounds.scalers):
            self.say(f"HorizontalPodAutoscaler {name} may add replicas meanwhile.", 0, "yellow")
        if first.limit < old.limit:
            self.say(
                "Another pod may take the CPU that this frees on the node or in a quota. Then the "
                "old values have to wait for room.",
                0,
                "yellow",
            )

    def findings(self, found: Findings) -> None:
        present, outcome, siblings = found.present_limit, found.outcome, found.siblings
        rows = [_row("Before", _cpu(present), found.before)]
        if outcome:
            rows.append(_row("During the trial", _cpu(outcome.limit), outcome.figures))
        if siblings:
            others = counted(len(siblings.pods), "other replica")
            rows.append(_row(f"{others}, before", "", siblings.before))
            rows.append(_row(f"{others}, meanwhile", "", siblings.during))
        self.heading(f"Container {found.container} of pod {found.namespace}/{found.pod}")
        self.unbroken(table(self._out, _COLUMNS, rows))
        self.heading(_verdict(found))
        for note in found.notes:
            self.say(note, 0, "yellow")
        if found.recorded:
            self.say("'throttlewatch plan' has the result once Prometheus has scraped it.", 0)


def _verdict(found: Findings) -> str:
    if found.verdict == "stopped" or not found.outcome:
        return "The trial has no result."
    tried = _cpu(found.outcome.limit)
    if found.verdict == "inconclusive":
        return f"The trial does not show whether a limit of {tried} is enough."
    said = f"A limit of {tried} is {'enough' if found.verdict == 'enough' else 'not enough'}."
    if found.need and found.need != found.outcome.limit:
        return f"{said} The estimate of what it needs is {_cpu(found.need)}."
    return said


def _row(title: str, limit: str, figures: Figures) -> list[str]:
    delay = "?" if figures.delay_seconds is None else milliseconds(figures.delay_seconds)
    ratio, length = percent(figures.throttle_ratio), format_duration(round(figures.seconds))
    return [title, limit, ratio, delay, cores(figures.usage_cores), length]


def _cpu(millicores: int) -> str:
    return cores(millicores / 1000)
