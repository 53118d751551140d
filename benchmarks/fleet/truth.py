"""Whether the commands' answers are what was made up."""

import math
from typing import Any

from benchmarks.fleet.made_up import LOW_LIMIT, NOW, PEAK_NEED, PEAK_RATIO, Fleet, Owner


def faults_of_report(fleet: Fleet, report: dict[str, Any]) -> list[str]:
    step, rows = report["step_seconds"], {row["workload"]: row for row in report["workloads"]}
    throttled, in_plan_steps = _throttled_steps(fleet, step), _throttled_steps(fleet, 600)
    faults = [f"{name} is missing or extra" for name in {o.name for o in throttled} ^ rows.keys()]
    for owner, steps in throttled.items():
        fixed, row = owner in fleet.truth.fixed, rows.get(owner.name, {})
        expected = {
            "throttled_seconds": step * sum(end <= NOW for end in steps),
            "peak_ratio": PEAK_RATIO,
            "container": "app",
            "cause": "bursty",
            "fixed": fixed,
        }
        if not (fixed or owner.muted):
            expected["limit_cores"] = LOW_LIMIT
            # As for a plan, a few throttled steps are too little evidence.
            if owner.kind != "Deployment":  # its runs end in good time
                expected["advised_limit_cores"] = None
            elif len(in_plan_steps.get(owner, ())) > 3 or row.get("advised_limit_cores"):
                expected["advised_limit_cores"] = PEAK_NEED
        found = {name: row.get(name) for name in expected}
        faults += [f"{owner.name} has {found}, not {expected}"] * (found != expected)
    harmless = {each["workload"] for each in report["changed"] if each["outcome"] == "no_harm"}
    faults += [
        f"{name} has a wrong verdict" for name in harmless ^ {o.name for o in fleet.truth.freed}
    ]
    if not math.isclose(report["totals"]["cores_freed"], sum(fleet.truth.freed.values())):
        faults.append(f"the totals are {report['totals']}")
    blamed = (
        name for name, row in rows.items() if (row["onset"] or {}).get("because") == "release"
    )
    faults += [f"a release of {name} is blamed" for name in blamed]
    return faults + ["the coverage is incomplete"] * (not report["coverage"]["complete"])


def faults_of_plan(fleet: Fleet, plan: dict[str, Any]) -> list[str]:
    """The jobs end in good time, and a few throttled steps are too little evidence."""
    raised = {
        each["workload"]: each["limit_cores"]
        for each in plan["changes"]
        if each["limit_cores"] > each["present_limit_cores"]
    }
    steps = _throttled_steps(fleet, 600)
    may = {
        o.name for o in steps if o.kind == "Deployment" and not (o.muted or o in fleet.truth.fixed)
    }
    must = {o.name for o in steps if len(steps[o]) > 3} & may
    return [
        *(f"{name} is not raised" for name in must - raised.keys()),
        *(f"{name} is raised" for name in raised.keys() - may),
        *(f"{name} gets {limit}" for name, limit in raised.items() if limit != PEAK_NEED),
    ]


def faults_of_downsizing(fleet: Fleet, plan: dict[str, Any]) -> list[str]:
    """Only a Deployment's sidecar asks for far too much."""
    lowered = {
        (each["workload"], each["container"], each["request_cores"])
        for each in plan["changes"]
        if each["request_cores"] < each["present_request_cores"]
    }
    expected = {(o.name, "proxy", 0.01) for o in fleet.truth.workloads if o.kind == "Deployment"}
    return [f"{each} is missing or extra" for each in sorted(lowered ^ expected)]


def _throttled_steps(fleet: Fleet, step: int) -> dict[Owner, set[int]]:
    """By their ends. `--since` is rounded up to whole steps."""
    start = (NOW - fleet.seconds) // step * step
    ends = {
        owner: {math.ceil(at / step) * step for at in moments if at > start}
        for owner, moments in fleet.truth.throttled.items()
    }
    return {owner: steps for owner, steps in ends.items() if steps}
