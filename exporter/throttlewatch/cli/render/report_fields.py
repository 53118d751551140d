"""A report as JSON and as CSV."""

import csv
import sys
from typing import Any

from throttlewatch.cli.render.coverage import coverage_json, timestamp
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.report.cadvisor import Comparison
from throttlewatch.report.cadvisor_rules import FOR_SECONDS
from throttlewatch.report.gather import Report, Row
from throttlewatch.report.outcomes import Figures, Outcome, Verdict
from throttlewatch.text import printable

_CHANGE_FIELDS = (
    "changed_at",
    "outcome",
    *(f"{side}_{name}" for side in ("before", "after") for name in Figures._fields),
)
_ROW_FIELDS = ("cluster", "namespace", "workload_kind", "workload", *Row._fields[1:])
# CSV is read by position, so the fields that rows gained after 0.2.0 follow those of the change.
_NEWER = _ROW_FIELDS.index("present_below_min_rate")
_CSV_FIELDS = (*_ROW_FIELDS[:_NEWER], *_CHANGE_FIELDS, *_ROW_FIELDS[_NEWER:])


def report_json(found: Report) -> dict[str, Any]:
    changes = [_change_json(key, verdict) for key, verdict in sorted(found.changes.items())]
    left_out = {"clusters_without_daemon": found.clusters_without_daemon}
    document: dict[str, Any] = {
        "source": found.data.source.name,
        "workloads": [_row_json(found, row) for row in found.rows],
        "fixed": [each for each in changes if each["outcome"] == Outcome.FIXED],
        "changed": [each for each in changes if each["outcome"] != Outcome.FIXED],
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
            }
            for group, rows in found.groups.items()
        ]
    return document


def _row_json(found: Report, row: Row) -> dict[str, object]:
    group = {"group": found.by_label.group_of(row.key)} if found.by_label.group_by else {}
    return row.document() | group


def print_csv(found: Report) -> None:
    fields = (*_CSV_FIELDS, "group") if found.by_label.group_by else _CSV_FIELDS
    writer = csv.DictWriter(sys.stdout, fields, lineterminator="\n")
    writer.writeheader()
    for row in found.rows:
        line = _row_json(found, row)
        if change := found.changes.get(row.key):
            values = timestamp(change.changed_at), change.outcome, *change.before, *change.after
            line.update(zip(_CHANGE_FIELDS, values, strict=True))
        writer.writerow({name: _csv_cell(value) for name, value in line.items()})


def _csv_cell(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _change_json(key: WorkloadKey, change: Verdict) -> dict[str, Any]:
    return key.document() | {
        "container": change.container or None,
        "changed_at": timestamp(change.changed_at),
        "outcome": change.outcome.value,
        "before": change.before._asdict(),
        "after": change.after._asdict(),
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
