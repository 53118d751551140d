"""A plan as a pull request's description."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from throttlewatch.cli.render.markdown import escaped, markdown_table
from throttlewatch.cli.render.plan import BLOCKED, for_git, plan_table
from throttlewatch.plan import opening, wording
from throttlewatch.plan.result import Plan
from throttlewatch.remedy import paste
from throttlewatch.remedy.recommend import Recommendation
from throttlewatch.text import printable

_COLUMNS = (
    "*Throttled* is the time for which a replica hit its limit often enough to alert. *Delay* is "
    "what the limit added to work, at the 99th percentile, or `-` where that cannot be told. A "
    "*request* is reserved for the container, and a *limit* is the most that it may use. Both are "
    "given as old -> new, and 1000m is one core."
)


class Origin(NamedTuple):
    """What a description tells of how it was made."""

    since: str
    command: str
    check: str  # the command that tells whether it worked


def description(plan: Plan, origin: Origin) -> Iterator[str]:
    """Paragraphs. The opening speaks only of what is in the diff."""
    made = [each for each in plan.changes if each.workload.key not in plan.not_in_files]
    yield f"## {opening.title(made)}"
    if made:
        yield from _opening(plan, made, origin)
    else:
        nothing = "Nothing is changed in the files." if plan.changes else wording.summary(plan)
        yield f"From the last {origin.since} in Prometheus. {escaped(nothing)}"
    yield "This command made it. Options that may hold an address or a secret are left out."
    yield _code("sh", origin.command)
    if made:
        yield "### The evidence, and warnings"
        yield from _details(plan, made)
    by_hand = [each for each in plan.changes if each.workload.key in plan.not_in_files]
    for title, changes in ("To change by hand", by_hand), (BLOCKED, plan.blocked):
        if changes:
            yield from (f"### {title}", markdown_table(*plan_table(changes)))
            yield from _details(plan, changes)
    if not made and (by_hand or plan.blocked):
        yield _COLUMNS
    for title, lines in (
        ("Left as they are", [*map(wording.unchanged, plan.unchanged)]),
        ("Not checked", plan.not_checked),
    ):
        if lines:
            yield from (f"### {title}", _list(lines))


def _opening(plan: Plan, made: Sequence[Recommendation], origin: Origin) -> Iterator[str]:
    if releases := opening.releases(made):
        yield from ("### Look at a release first", _list(releases))
    yield from ("### What is slow today", escaped(opening.slow_today(made, origin.since)))
    yield from ("### What changes, and why", _list(opening.why(made)))
    groups = wording.groups(made, plan.by_label)
    for title, changes in groups.items():
        if title != wording.UNMANAGED or len(groups) > 1:
            yield f"**{escaped(title)}**"
        yield markdown_table(*plan_table(changes))
        if plan.by_label.group_by:
            yield escaped(wording.requested(changes, plan.prices))
    yield _COLUMNS
    yield from ("### The expected result", _list(opening.expected_result(made)))
    yield from ("### What it costs", escaped(opening.cost(made, plan.prices)))
    risks = list(opening.risks(made))
    if any(map(for_git, made)):
        risks.append("Some workloads have warnings of their own, under their evidence below.")
    if plan.not_checked:
        risks.append('Not everything could be checked. See "Not checked" at the end.')
    yield from ("### What could go wrong", _list(risks))
    yield "### How to check it afterwards"
    yield (
        "Run this a day after the rollout. It lists a workload under FIXED if its throttling has "
        "ended, and in the first table if it is throttled. To go back, revert this change."
    )
    yield _code("sh", origin.check)


def _details(plan: Plan, changes: Sequence[Recommendation]) -> Iterator[str]:
    for each in changes:
        key, names = each.workload.key, each.change.names
        yield f"**{escaped(key.title)}**"
        lines = [
            *filter(None, [plan.not_in_files.get(key)]),
            *(wording.evidence(each, name) for name in names),
            *("Warning: " + warning.partition("\n")[0] for warning in for_git(each)),
        ]
        yield _list(lines)
        if key in plan.not_in_files:
            yield from (f"```yaml\n{paste.block(each, name)}```" for name in names)


def _list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def _code(language: str, line: str) -> str:
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", line))])
    return f"{fence}{language}\n{printable(line)}\n{fence}"
