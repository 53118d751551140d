"""How much of the time asked for the data covers, in words and in JSON."""

from typing import Any

from throttlewatch.durations import format_duration
from throttlewatch.history.coverage import Coverage, Survey
from throttlewatch.prometheus.sources import DAEMON
from throttlewatch.text import counted, some, timestamp

_GAPS_SHOWN = 3


def coverage_notes(data: Survey) -> list[str]:
    """Nothing where the data is complete."""
    notes = [] if data.overall.complete else [f"The data covers {_lack(data.overall)}."]
    for kind, parts in (("cluster", data.clusters), ("namespace", data.namespaces)):
        for name, part in parts.items():
            if not part.complete and part.spans != data.overall.spans:
                notes.append(f"For {kind} {name or '(none)'}, the data covers {_lack(part)}.")
    if pods := some([pod.path for pod in data.unreadable]):
        notes.append(
            f"The CPU counters of {pods} could not be read for a time, so throttling may be "
            "missing. The daemon's log names the files."
        )
    if nodes := some(data.blind):
        notes.append(
            f"For a time, the daemon on {nodes} could not see or name its pods, so throttling may "
            "be missing. See the ThrottlewatchBlind runbook."
        )
    if nodes := some(data.down):
        target = "the daemon" if data.source is DAEMON else "cAdvisor"
        runbook = " See the ThrottlewatchDown runbook." if data.source is DAEMON else ""
        notes.append(
            f"For a time, Prometheus could not scrape {target} on {nodes}, so throttling may be "
            f"missing.{runbook}"
        )
    return notes


def coverage_json(data: Survey) -> dict[str, Any]:
    def describe(coverage: Coverage) -> dict[str, Any]:
        return {
            "covered_seconds": round(coverage.seconds),
            "complete": coverage.complete,
            "gaps": [{"start": timestamp(a), "end": timestamp(b)} for a, b in coverage.gaps],
        }

    return describe(data.overall) | {
        "clusters": [{"cluster": k or None, **describe(v)} for k, v in data.clusters.items()],
        "namespaces": [{"namespace": k, **describe(v)} for k, v in data.namespaces.items()],
        "blind_nodes": data.blind,
        "down_nodes": data.down,
        "unreadable_pods": [
            {"cluster": pod.cluster or None, "namespace": pod.namespace, "pod": pod.name}
            for pod in data.unreadable
        ],
    }


def rounded(seconds: float) -> str:
    return format_duration(round(seconds) if seconds < 600 else round(seconds / 60) * 60)


def _lack(coverage: Coverage) -> str:
    longest = sorted(coverage.gaps, key=lambda gap: gap.start - gap.end)
    shown = sorted(longest[:_GAPS_SHOWN])
    gaps = ", ".join(f"from {timestamp(start)} to {timestamp(end)}" for start, end in shown)
    others = len(longest) - len(shown)
    more = f", and in {counted(others, 'more gap')}" if others else ""
    asked = rounded(coverage.asked.end - coverage.asked.start)
    return f"only {rounded(coverage.seconds)} of the last {asked}. There is none {gaps}{more}"
