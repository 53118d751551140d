"""How much of the time asked for the data covers, in words and in JSON."""

from datetime import UTC, datetime
from typing import Any

from throttlewatch.durations import format_duration
from throttlewatch.history.coverage import Coverage, Span, Survey
from throttlewatch.prometheus.sources import DAEMON

_GAPS_SHOWN = 3
_NAMES_SHOWN = 3


def coverage_notes(data: Survey) -> list[str]:
    """Nothing where the data is complete."""
    notes = [] if data.overall.complete else [f"The data covers {_lack(data.overall)}."]
    for kind, parts in (("cluster", data.clusters), ("namespace", data.namespaces)):
        for name, part in parts.items():
            if not part.complete and part.spans != data.overall.spans:
                notes.append(f"For {kind} {name or '(none)'}, the data covers {_lack(part)}.")
    if pods := ["/".join(filter(None, pod)) for pod in data.unreadable]:
        more = f" and {len(pods) - _NAMES_SHOWN} more pods" if pods[_NAMES_SHOWN:] else ""
        notes.append(
            f"The CPU counters of {', '.join(pods[:_NAMES_SHOWN])}{more} could not be read for a "
            "time, so throttling may be missing. The daemon's log names the files."
        )
    if nodes := data.blind:
        more = f" and {len(nodes) - _NAMES_SHOWN} more nodes" if nodes[_NAMES_SHOWN:] else ""
        notes.append(
            f"For a time, the daemon on {', '.join(nodes[:_NAMES_SHOWN])}{more} could not see or "
            "name its pods, so throttling may be missing. See the ThrottlewatchBlind runbook."
        )
    if nodes := data.down:
        more = f" and {len(nodes) - _NAMES_SHOWN} more nodes" if nodes[_NAMES_SHOWN:] else ""
        ours = data.source is DAEMON
        notes.append(
            f"For a time, Prometheus could not scrape {'the daemon' if ours else 'cAdvisor'} on "
            f"{', '.join(nodes[:_NAMES_SHOWN])}{more}, so throttling may be missing."
            + " See the ThrottlewatchDown runbook."
            * ours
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
    gaps = ", ".join(map(_span, sorted(longest[:_GAPS_SHOWN])))
    more = f", and in {len(longest) - _GAPS_SHOWN} more gaps" if longest[_GAPS_SHOWN:] else ""
    asked = rounded(coverage.asked.end - coverage.asked.start)
    return f"only {rounded(coverage.seconds)} of the last {asked}. There is none {gaps}{more}"


def _span(span: Span) -> str:
    return f"from {timestamp(span.start)} to {timestamp(span.end)}"


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
