"""A plan for the terminal, and as a pull request's description."""

import re
from collections.abc import Iterator, Sequence

from rich.console import Console

from throttlewatch.cli.render.prose import Prose
from throttlewatch.cli.render.terminal import Column, table
from throttlewatch.plan import wording
from throttlewatch.plan.result import Plan
from throttlewatch.remedy import paste
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.text import printable

_BLOCKED = "Blocked, and not to be made as they are"
_SPARE = {"Throttled": 1, "Delay": 2}


class PlanText(Prose):
    """Prints a plan."""

    def __init__(self, out: Console) -> None:
        super().__init__(out)
        self._console = out

    def show(self, plan: Plan) -> None:
        """What is in the user's files needs no block and no command."""
        for manager, members in wording.groups(plan.changes).items():
            self.heading(manager)
            self._table(members)
            for each in members:
                by_hand = plan.edits is None or each.workload.key in plan.not_in_files
                self._details(plan, each, by_hand)
        if plan.blocked:
            self.heading(_BLOCKED)
            self._table(plan.blocked)
        for each in plan.blocked:
            self._details(plan, each, by_hand=False)
        self.section("Left as they are", [*map(wording.unchanged, plan.unchanged)])
        self.section("Not checked", plan.not_checked)
        self.heading(wording.summary(plan))

    def _table(self, plans: Sequence[Recommendation]) -> None:
        titles = _titles(plans)
        columns = [Column(t.upper(), n > 1, _SPARE.get(t, 0)) for n, t in enumerate(titles)]
        cells = wording.rows(plans, titles != wording.TITLES)
        self._console.print(table(self._console, columns, cells), soft_wrap=True)

    def _details(self, plan: Plan, recommendation: Recommendation, by_hand: bool) -> None:
        key = recommendation.workload.key
        self.gap()
        self.say(key.title, 0)
        if key in plan.not_in_files:
            self.say(f"Not changed in the files: {plan.not_in_files[key]}", style="yellow")
        for name in recommendation.change.names:
            self.say(wording.evidence(recommendation, name))
            for line in paste.block(recommendation, name).splitlines() if by_hand else ():
                self.command(line, 4)
        for warning in recommendation.warnings if by_hand else _for_git(recommendation):
            said, _, command = warning.partition("\n")
            self.say(f"Warning: {said}", style="yellow")
            if command:
                self.command(command, 4)
        for line in plan.commands(recommendation) if by_hand else ():
            self.command(line, 4)


def markdown(plan: Plan, since: str) -> Iterator[str]:
    """Paragraphs."""
    made = [each for each in plan.changes if each.workload.key not in plan.not_in_files]
    yield f"## Change CPU{' and memory' * wording.changes_memory(made)} requests and limits"
    yield f"From the last {since} in Prometheus. {escaped(wording.summary(plan))}"
    sections = wording.groups(made)
    sections["To change by hand"] = [e for e in plan.changes if e.workload.key in plan.not_in_files]
    sections[_BLOCKED] = plan.blocked
    for title, plans in sections.items():
        if plans:
            yield f"### {escaped(title)}"
            titles = _titles(plans)
            rule = ["---", "---", *["--:"] * (len(titles) - 2)]
            cells = (map(escaped, row) for row in wording.rows(plans, titles != wording.TITLES))
            yield "\n".join(f"| {' | '.join(line)} |" for line in (titles, rule, *cells))
        for each in plans:
            key, names = each.workload.key, each.change.names
            yield f"**{escaped(key.title)}**"
            lines = [
                *filter(None, [plan.not_in_files.get(key)]),
                *(wording.evidence(each, name) for name in names),
                *(warning.partition("\n")[0] for warning in _for_git(each)),
            ]
            yield _list(lines)
            if key in plan.not_in_files:
                yield from (f"```yaml\n{paste.block(each, name)}```" for name in names)
    for title, lines in (
        ("Left as they are", [*map(wording.unchanged, plan.unchanged)]),
        ("Not checked", plan.not_checked),
    ):
        if lines:
            yield from (f"### {title}", _list(lines))


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<|&~$@#])", r"\\\1", printable(text))


def _for_git(recommendation: Recommendation) -> list[str]:
    """The warnings, but for what its manager does to a patch."""
    manager = recommendation.workload.manager
    return [each for each in recommendation.warnings if not (manager and each == manager.warning)]


def _list(lines: Sequence[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def _titles(plans: Sequence[Recommendation]) -> tuple[str, ...]:
    return (*wording.TITLES, *wording.MEMORY_TITLES * wording.changes_memory(plans))
