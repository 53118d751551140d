"""The trials that one workload goes through, on the host or in the guest.

It is observed on the seed "first". Limits are judged on the seed "second", which the advice has
never seen. A point is one trial: `millicores`, `ratio`, `p99`, and `usage` in cores by period.
"""

import json
import math
from pathlib import Path
from typing import Any, Protocol

from benchmarks.workloads import Workload
from tests.support.daemon import run

THRESHOLD = 0.05
MOST_STEPS = 3
_SEARCH_STEPS, _SEARCH_FACTOR, _CLOSE_ENOUGH = 3, 1.18, 1.25

Point = dict[str, Any]
Answer = dict[str, Any]
Result = dict[str, Any]


class Subject(Protocol):
    """A workload that can be run at any limit."""

    workload: Workload

    async def measure(self, millicores: int | None, seed: str) -> Point:
        """On a quiet node. The seed "first" runs for as long as the observation did."""

    async def step(self, millicores: int, seed: str) -> tuple[Point, Answer]:
        """Observe it afresh at this limit, on a quiet node."""


def answer(pod: dict[str, Any]) -> Answer:
    """What throttlewatch says of a pod with one container."""
    container, own = pod["containers"][0], pod["pod_cgroup"] or {}
    cgroup = own if own.get("advice") and not pod["worst_container"] else container
    return {
        "cause": pod["cause"],
        "advice": cgroup.get("advice") or {},
        "required_limit_cores": cgroup.get("required_limit_cores"),
        "delay_seconds": cgroup.get("delay_seconds"),
        "curve": (cgroup.get("profile") or {}).get("curve", []),
    }


def recorded_pod(recording: Path, name: str) -> dict[str, Any]:
    done = run("explain", f"shop/{name}", "--recording", recording, "-o", "json")
    if done.returncode:
        raise RuntimeError(f"cannot explain {recording}: {done.stderr}")
    return dict(json.loads(done.stdout)["pod"])


def _millicores(cores: float | None) -> int | None:
    return round(1000 * cores) if cores else None


def proposal(result: Result) -> tuple[int | None, bool]:
    """The limit that is judged after one step, and whether it was given with confidence."""
    said = result["answer"]
    if result["true_cause"] and (limit := said["advice"].get("limit_cores")):
        return _millicores(limit), said["advice"].get("confidence") == "high"
    return _millicores(said["required_limit_cores"]), bool(said["required_limit_cores"])


def new_result(workload: Workload, before: Point) -> Result:
    return {
        "name": workload.name,
        "group": workload.group,
        "held_out": workload.held_out,
        "true_cause": workload.cause,
        "always_throttled": workload.always_throttled,
        "period_ms": workload.period_ms,
        "before": before,
    }


async def measure_truth(subject: Subject, result: Result) -> None:
    """Every trial that does not depend on the advice."""
    workload, before = subject.workload, result["before"]
    result["unlimited"] = await subject.measure(None, "second")
    if workload.cause and not workload.always_throttled:
        result["unlimited_first"] = await subject.measure(None, "first")
    if workload.hogs and not workload.always_throttled:
        result["quiet_first"] = await subject.measure(workload.millicores, "first")
    known = [before] if workload.cause and not workload.hogs else []
    if workload.cause and workload.millicores:
        result["double"] = await subject.measure(2 * workload.millicores, "second")
        known.append(result["double"])
    result["sweep"] = []
    limit: int | None = _first_guess(result["unlimited"]["usage"], workload.burst_millicores / 1000)
    while limit and len(result["sweep"]) < _SEARCH_STEPS:
        result["sweep"].append(await subject.measure(limit, "second"))
        limit = _next_guess(known, result["sweep"])


def _first_guess(usage: list[float], burst: float) -> int:
    """Only where the search begins: each period's unlimited usage, put through a queue."""

    def ratio(limit: float) -> float:
        backlog, previous, throttled, periods = 0.0, 0.0, 0, 0
        for cores in usage:
            wanted = cores + max(0, backlog)
            periods += wanted > 0 or previous > 0  # the kernel counts one idle period
            backlog, previous = max(-burst, backlog + cores - limit), wanted
            throttled += backlog > 0
        return throttled / max(1, periods)

    limit = max(0.01, sum(usage) / len(usage))
    while ratio(limit) >= THRESHOLD:
        limit *= 1.02
    return round(1000 * limit)


def _next_guess(known: list[Point], sweep: list[Point]) -> int | None:
    """Away from the last guess in growing steps, but no further than the middle of what is open."""
    points = [(point["millicores"], point["ratio"]) for point in (*known, *sweep)]
    high = min((limit for limit, ratio in points if ratio < THRESHOLD), default=1e6)
    low = max((limit for limit, _ in points if limit < high), default=1)
    if high <= _CLOSE_ENOUGH * low:
        return None
    middle, factor = math.sqrt(low * high), _SEARCH_FACTOR ** len(sweep)
    too_low = sweep[-1]["ratio"] >= THRESHOLD
    return round(float(min(middle, low * factor) if too_low else max(middle, high / factor)))


async def follow_advice(subject: Subject, result: Result) -> None:
    limit, confident = proposal(result)
    if limit and (confident or not result["always_throttled"]):
        result["ours"] = await subject.measure(limit, "second")
    if result["always_throttled"]:
        result["steps"] = await _steps(subject, result["answer"])


async def _steps(subject: Subject, said: Answer) -> list[Point]:
    """As a user would: up while it is throttled, and down if that saves a tenth."""
    steps: list[Point] = []
    while len(steps) < MOST_STEPS:
        advice = said["advice"]
        cores = advice.get("next_limit_cores") or advice.get("limit_cores")
        limit = _millicores(cores or said["required_limit_cores"])
        enough = steps and steps[-1]["ratio"] < THRESHOLD
        if not limit or (enough and limit > 0.9 * steps[-1]["millicores"]):
            break
        point, said = await subject.step(limit, f"step-{len(steps) + 1}")
        steps.append(point | {"answer": said})
    return steps


def save(result: Result, folder: Path) -> None:
    (folder / f"{result['name']}.json").write_text(json.dumps(result))


def load(folder: Path) -> list[Result]:
    """With the path of each one's recording."""
    results = [
        json.loads(path.read_text()) | {"recording": path.with_suffix(".jsonl.gz")}
        for part in ("host", "guest")
        for path in sorted(folder.glob(f"{part}/*.json"))
    ]
    results = [result for result in results if "answer" in result]  # not those from --ahead
    return sorted(results, key=lambda result: (result["held_out"], result["group"]))
