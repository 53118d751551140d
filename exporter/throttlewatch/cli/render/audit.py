"""An audit's result as text and as JSON."""

from collections import Counter, defaultdict

from throttlewatch.audit.finding import SEVERITIES, Finding
from throttlewatch.audit.run import Result
from throttlewatch.cli.render.prose import Prose
from throttlewatch.cli.render.terminal import console
from throttlewatch.text import counted, some


def audit_json(result: Result) -> dict[str, object]:
    skipped = [
        {
            "id": "all",
            "reason": s.reason,
            "file": s.file,
            "line": s.line,
            "unreadable": s.unreadable,
        }
        for s in result.skipped
    ]
    return {
        "findings": [each._asdict() for each in result.findings],
        "not_checked": [*skipped, *(each._asdict() for each in result.not_checked)],
    }


def print_audit(result: Result) -> None:
    prose = Prose(console())
    for finding in result.findings:
        prose.finding(finding, _subject(finding), indent=0)
        prose.gap()
    by_reason = defaultdict(list)
    for check, reason in result.not_checked:
        by_reason[reason].append(check)
    for reason, checks in by_reason.items():
        prose.say(f"Not checked ({reason}): {', '.join(checks)}", 0, "dim", hang=2)
    for each in result.skipped:
        prose.say(f"Not checked: {each.reason}", 0, "red" if each.unreadable else "yellow", hang=2)
    prose.say(_summary(result), 0, "bold")


def _subject(finding: Finding) -> str:
    subject = f"{finding.kind} {finding.namespace}/{finding.name}"
    line = f":{finding.line}" if finding.line else ""
    builds = f", in {some(finding.built_from)}" if finding.built_from else ""
    return f"{subject} ({finding.file}{line}{builds})" if finding.file else subject


def _summary(result: Result) -> str:
    counts = Counter(finding.severity for finding in result.findings)
    found = ", ".join(
        counted(counts[s], "note" if s == "info" else s) for s in SEVERITIES if counts[s]
    )
    summary = f"{found or 'No findings'} in {counted(result.workloads, 'workload')}"
    if result.partial_data:
        summary += ", on partial data"
    unreadable = len({each.file for each in result.skipped if each.unreadable})
    others = sum(not each.unreadable for each in result.skipped)
    left_out = [counted(unreadable, "unreadable file")] if unreadable else []
    left_out += [counted(others, "other item" if unreadable else "item")] if others else []
    return f"{summary}; {' and '.join(left_out)} not checked." if left_out else f"{summary}."
