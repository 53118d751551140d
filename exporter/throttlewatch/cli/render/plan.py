"""A plan for the terminal, and as a pull request's description."""

from collections.abc import Iterator, Sequence

from throttlewatch.cli.render.markdown import escaped, markdown_table
from throttlewatch.cli.render.prose import Prose
from throttlewatch.cli.render.terminal import Column, table
from throttlewatch.plan import wording
from throttlewatch.plan.result import Plan
from throttlewatch.remedy import paste
from throttlewatch.remedy.recommend import Recommendation

_BLOCKED = "Blocked, and not to be made as they are"
_COLUMNS = (
    Column("Workload"),
    Column("Container"),
    Column("Throttled", numeric=True, spare=1),
    Column("Delay", numeric=True, spare=2),
    Column("CPU request", numeric=True),
    Column("CPU limit", numeric=True),
)
_MEMORY_COLUMNS = Column("Memory request", numeric=True), Column("Memory limit", numeric=True)


class PlanText(Prose):
    """Prints a plan."""

    def show(self, plan: Plan) -> None:
        """What is in the user's files needs no block and no command."""
        for manager, members in wording.groups(plan.changes).items():
            self.heading(manager)
            self._print_table(members)
            for each in members:
                by_hand = plan.edits is None or each.workload.key in plan.not_in_files
                self._details(plan, each, by_hand)
        if plan.blocked:
            self.heading(_BLOCKED)
            self._print_table(plan.blocked)
        for each in plan.blocked:
            self._details(plan, each, by_hand=False)
        self.section("Left as they are", [*map(wording.unchanged, plan.unchanged)])
        self.section("Not checked", plan.not_checked)
        self.heading(wording.summary(plan))

    def _print_table(self, plans: Sequence[Recommendation]) -> None:
        columns, cells = _table(plans)
        columns = [each._replace(title=each.title.upper()) for each in columns]
        self.unbroken(table(self._out, columns, cells))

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
            yield markdown_table(*_table(plans))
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


def _for_git(recommendation: Recommendation) -> list[str]:
    """The warnings, but for what its manager does to a patch."""
    manager = recommendation.workload.manager
    return [each for each in recommendation.warnings if not (manager and each == manager.warning)]


def _list(lines: Sequence[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def _table(plans: Sequence[Recommendation]) -> tuple[Sequence[Column], Iterator[list[str]]]:
    memory = wording.changes_memory(plans)
    return (*_COLUMNS, *_MEMORY_COLUMNS) if memory else _COLUMNS, wording.rows(plans, memory)
