"""A plan for the terminal, and as a pull request's description."""

import re
from collections.abc import Iterator, Sequence

from rich.console import Console

from throttlewatch.cli.render.prose import Prose
from throttlewatch.cli.render.terminal import Column, table
from throttlewatch.plan import wording
from throttlewatch.plan.result import Plan, WorkloadPlan
from throttlewatch.text import printable

_BLOCKED = "Blocked, because they would not roll out"
_SPARE = {"Throttled": 1, "Delay": 2}


class PlanText(Prose):
    """Prints a plan."""

    def __init__(self, out: Console) -> None:
        super().__init__(out)
        self._console = out

    def show(self, plan: Plan) -> None:
        """What is in the user's files needs no block and no command."""
        for manager, members in wording.groups(plan.changes).items():
            self.heading(manager or "Changes")
            self._table(members)
            for each in members:
                self._details(each, paste=plan.edits is None or bool(each.not_in_files))
        if plan.blocked:
            self.heading(_BLOCKED)
            self._table(plan.blocked)
        for each in plan.blocked:
            self._details(each, paste=False)
        self.section("Left as they are", [*map(wording.unchanged, plan.unchanged)])
        self.section("Not checked", plan.not_checked)
        self.heading(wording.summary(plan))

    def _table(self, plans: Sequence[WorkloadPlan]) -> None:
        titles = _titles(plans)
        columns = [Column(t.upper(), n > 1, _SPARE.get(t, 0)) for n, t in enumerate(titles)]
        cells = wording.rows(plans, titles != wording.TITLES)
        self._console.print(table(self._console, columns, cells), soft_wrap=True)

    def _details(self, plan: WorkloadPlan, paste: bool) -> None:
        self.gap()
        self.say(plan.title, 0)
        if plan.not_in_files:
            self.say(f"Not changed in the files: {plan.not_in_files}", style="yellow")
        for each in plan.containers:
            self.say(wording.evidence(each))
            for line in each.block.splitlines() if paste else ():
                self.command(line, 4)
        for warning in plan.warnings:
            if paste or not (plan.manager and warning == plan.manager.warning):
                said, _, command = warning.partition("\n")
                self.say(f"Warning: {said}", style="yellow")
                if command:
                    self.command(command, 4)
        for line in plan.commands if paste else ():
            self.command(line, 4)


def markdown(plan: Plan, since: str) -> Iterator[str]:
    """Paragraphs."""
    made = [each for each in plan.changes if not each.not_in_files]
    yield f"## Change CPU{' and memory' * wording.changes_memory(made)} requests and limits"
    yield f"From the last {since} in Prometheus. {escaped(wording.summary(plan))}"
    sections = {manager or "Changes": own for manager, own in wording.groups(made).items()}
    sections["To change by hand"] = [each for each in plan.changes if each.not_in_files]
    sections[_BLOCKED] = plan.blocked
    for title, plans in sections.items():
        if plans:
            yield f"### {escaped(title)}"
            titles = _titles(plans)
            rule = ["---", "---", *["--:"] * (len(titles) - 2)]
            cells = (map(escaped, row) for row in wording.rows(plans, titles != wording.TITLES))
            yield "\n".join(f"| {' | '.join(line)} |" for line in (titles, rule, *cells))
        for each in plans:
            yield f"**{escaped(each.title)}**"
            own = each.manager and each.manager.warning
            lines = [
                *filter(None, [each.not_in_files]),
                *map(wording.evidence, each.containers),
                *(warning.partition("\n")[0] for warning in each.warnings if warning != own),
            ]
            yield _list(lines)
            if each.not_in_files:
                yield from (f"```yaml\n{container.block}```" for container in each.containers)
    for title, lines in (
        ("Left as they are", [*map(wording.unchanged, plan.unchanged)]),
        ("Not checked", plan.not_checked),
    ):
        if lines:
            yield from (f"### {title}", _list(lines))


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<|&~$@#])", r"\\\1", printable(text))


def _list(lines: Sequence[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def _titles(plans: Sequence[WorkloadPlan]) -> tuple[str, ...]:
    return (*wording.TITLES, *wording.MEMORY_TITLES * wording.changes_memory(plans))
