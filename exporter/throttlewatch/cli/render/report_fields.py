"""A report as JSON and as CSV."""

import csv
import math
import sys
from collections.abc import Mapping
from typing import Any

from throttlewatch.cli.render.coverage import coverage_json
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.report.cadvisor import Comparison
from throttlewatch.report.cadvisor_rules import FOR_SECONDS
from throttlewatch.report.gather import Report
from throttlewatch.report.outcomes import Figures, Outcome, Verdict
from throttlewatch.report.rows import Row
from throttlewatch.resources.prices import totals_of
from throttlewatch.text import printable, timestamp

# CSV is read by position, so new fields go last.
_FIGURES = Figures._fields[: Figures._fields.index("replicas") + 1]
_CHANGE_FIELDS = (
    "changed_at",
    "outcome",
    *(f"{side}_{name}" for side in ("before", "after") for name in _FIGURES),
)
_NESTED = {
    "onset": ("at", "because", "revision", "usage_before_cores", "usage_after_cores"),
    "runs": ("count", "seconds", "throttled_seconds", "seconds_at_advised_limit"),
}
_ROW_FIELDS = (
    *("cluster", "namespace", "workload_kind", "workload"),
    *(name for name in Row._fields[1:] if name not in _NESTED),
    *(f"{name}_{field}" for name, fields in _NESTED.items() for field in fields),
)
_NEWER = _ROW_FIELDS.index("present_below_min_rate")
_CSV_FIELDS = (*_ROW_FIELDS[:_NEWER], *_CHANGE_FIELDS, *_ROW_FIELDS[_NEWER:])


def report_json(found: Report) -> dict[str, Any]:
    changes = [_change_json(found, key, verdict) for key, verdict in found.changes.items()]
    left_out = {"clusters_without_daemon": found.clusters_without_daemon}
    document: dict[str, Any] = {
        "source": found.data.source.name,
        "workloads": [_row_json(found, row) for row in found.rows],
        "fixed": [each for each in changes if each["outcome"] == Outcome.FIXED],
        "changed": [each for each in changes if each["outcome"] != Outcome.FIXED],
        "totals": _totals(found, found.changes),
        "cadvisor": _comparison_json(found.comparison) if found.comparison else None,
        "coverage": coverage_json(found.data) | left_out,
        "not_checked": found.not_checked,
        "warnings": found.warnings,
    }
    if found.by_label.group_by:
        document["groups"] = [
            {
                "group": group,
                "workloads": len(rows),
                "fixed": sum(row.fixed for row in rows),
                "throttled_seconds": sum(row.throttled_seconds for row in rows),
                "totals": _totals(found, found.changes_of(group)),
            }
            for group, rows in found.groups.items()
        ]
    return document


def _totals(found: Report, changes: Mapping[WorkloadKey, Verdict]) -> dict[str, float]:
    return totals_of([each.more_requested for each in changes.values()], found.prices)


def _group(found: Report, key: WorkloadKey) -> dict[str, str | None]:
    return {"group": found.by_label.group_of(key)} if found.by_label.group_by else {}


def _row_json(found: Report, row: Row) -> dict[str, Any]:
    return row.document() | _group(found, row.key)


def print_csv(found: Report) -> None:
    fields = (*_CSV_FIELDS, "group") if found.by_label.group_by else _CSV_FIELDS
    writer = csv.DictWriter(sys.stdout, fields, lineterminator="\n")
    writer.writeheader()
    for row in found.rows:
        line = _row_json(found, row)
        for name, own in _NESTED.items():
            nested = line.pop(name) or {}
            line |= {f"{name}_{field}": nested.get(field) for field in own}
        if change := found.changes.get(row.key):
            figures = (
                getattr(side, name) for side in (change.before, change.after) for name in _FIGURES
            )
            values = timestamp(change.changed_at), change.outcome, *figures
            line.update(zip(_CHANGE_FIELDS, values, strict=True))
        writer.writerow({name: _csv_cell(value) for name, value in line.items()})


def _csv_cell(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _change_json(found: Report, key: WorkloadKey, change: Verdict) -> dict[str, Any]:
    def amount(value: float) -> float | None:
        return value if 0 < value < math.inf else None

    return {
        **key.document(),
        "container": change.container or None,
        "changed_at": timestamp(change.changed_at),
        "outcome": change.outcome.value,
        "before": change.before._asdict(),
        "after": change.after._asdict(),
        "did_harm": change.did_harm,
        "restarts": change.restarts,
        "oom_kills": change.oom_kills,
        "values": [
            {
                "container": each.container or None,
                "name": each.kind,
                "changed_at": timestamp(at),
                "before": amount(each.before),
                "after": amount(each.after),
            }
            for at, each in change.values
        ],
        **_group(found, key),
    }


def _comparison_json(comparison: Comparison) -> dict[str, Any]:
    alerts = {
        alert: {
            "for_seconds": FOR_SECONDS[alert],
            "workload_count": len(firing),
            "pod_count": sum(map(len, firing.values())),
            "workloads": [key.document() for key in sorted(firing)],
        }
        for alert, firing in comparison.firing.items()
    }
    return {
        "alerts": alerts,
        "guessed_workloads": [key.document() for key in sorted(comparison.guessed)],
        "has_pod_cgroups": comparison.has_pod_cgroups,
    }
