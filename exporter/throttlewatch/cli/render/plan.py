"""A plan for the terminal."""

from collections.abc import Iterator, Sequence

from throttlewatch.cli.render.prose import Prose
from throttlewatch.cli.render.terminal import Column, table
from throttlewatch.plan import wording
from throttlewatch.plan.result import Plan
from throttlewatch.remedy import paste
from throttlewatch.remedy.recommend import Recommendation

BLOCKED = "Blocked, and not to be made as they are"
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
        for title, members in wording.groups(plan.changes, plan.by_label).items():
            self.heading(title)
            self._print_table(members)
            if plan.by_label.group_by:
                self.say(wording.requested(members, plan.prices), 0)
            for each in members:
                by_hand = plan.edits is None or each.workload.key in plan.not_in_files
                self._details(plan, each, by_hand)
        if plan.blocked:
            self.heading(BLOCKED)
            self._print_table(plan.blocked)
        for each in plan.blocked:
            self._details(plan, each, by_hand=False)
        self.section("Left as they are", [*map(wording.unchanged, plan.unchanged)])
        self.section("Not checked", plan.not_checked)
        self.heading(wording.summary(plan))

    def _print_table(self, plans: Sequence[Recommendation]) -> None:
        columns, cells = plan_table(plans)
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
        for warning in recommendation.warnings if by_hand else for_git(recommendation):
            said, _, command = warning.partition("\n")
            self.say(f"Warning: {said}", style="yellow")
            if command:
                self.command(command, 4)
        for line in plan.commands(recommendation) if by_hand else ():
            self.command(line, 4)


def for_git(recommendation: Recommendation) -> list[str]:
    """The warnings, but for what its manager does to a patch."""
    manager = recommendation.workload.manager
    return [each for each in recommendation.warnings if not (manager and each == manager.warning)]


def plan_table(plans: Sequence[Recommendation]) -> tuple[Sequence[Column], Iterator[list[str]]]:
    memory = wording.changes_memory(plans)
    return (*_COLUMNS, *_MEMORY_COLUMNS) if memory else _COLUMNS, wording.rows(plans, memory)
