"""The closed loop on 16 CPUs: trials run in the guest, and the advice comes from recordings."""

import asyncio
import itertools
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

from benchmarks import guest, trials
from benchmarks.arrivals import schedule
from benchmarks.trials import Answer, Point
from benchmarks.workloads import Workload

OBSERVE_SECONDS, TRIAL_SECONDS = 60, 20


class GuestSubject:
    """A thread pool in the guest."""

    def __init__(self, workload: Workload, folder: Path, observe: int, seconds: int) -> None:
        self.workload = workload
        self._folder, self._observe, self._seconds = folder, observe, seconds

    def recording(self, suffix: str = "") -> Path:
        return self._folder / f"{self.workload.name}{suffix}.jsonl.gz"

    async def measure(self, millicores: int | None, seed: str) -> Point:
        workload = self.workload
        seconds = self._observe if seed == "first" else self._seconds
        jobs = schedule(workload.pattern, f"{workload.name}/{seed}", seconds)
        threads = int(workload.program.split()[0])
        trial = await asyncio.to_thread(
            guest.run, jobs, seconds, threads, millicores, workload.burst_millicores
        )
        if seed != "second":
            first = "" if millicores == workload.millicores else ".unlimited"
            path = self.recording(first if seed == "first" else f".{seed}")
            guest.write_recording(trial, workload.name, workload.request, path)
        point = {"millicores": millicores, "ratio": trial.ratio, "p99": trial.p99}
        return point | {"usage": _usage_by_period(trial.ticks)}

    async def answer(self, suffix: str = "") -> Answer:
        recording, name = self.recording(suffix), self.workload.name
        return trials.answer(await asyncio.to_thread(trials.recorded_pod, recording, name))

    async def step(self, millicores: int, seed: str) -> tuple[Point, Answer]:
        return await self.measure(millicores, seed), await self.answer(f".{seed}")


def _usage_by_period(ticks: list[guest.Tick]) -> list[float]:
    def usage_at(time: float) -> float:
        index = max(1, bisect_left(ticks, time, key=lambda tick: tick.time))
        (start, before, _), (end, after, _) = ticks[index - 1 : index + 1]
        part = (time - start) / (end - start)
        return before.usage_seconds + part * (after.usage_seconds - before.usage_seconds)

    periods = int((ticks[-1].time - ticks[0].time) / 0.1)
    totals = (usage_at(ticks[0].time + 0.1 * n) for n in range(periods))
    return [round((new - old) / 0.1, 3) for old, new in itertools.pairwise(totals)]


async def run(subjects: Sequence[GuestSubject], folder: Path, guests: int, ahead: bool) -> None:
    guest.booted()
    turn = asyncio.Semaphore(guests)

    async def judge(subject: GuestSubject) -> None:
        workload = subject.workload
        async with turn:
            before = await subject.measure(workload.millicores, "first")
        result = trials.new_result(workload, before)
        async with turn:  # at the back of the queue, so that all observations come first
            await trials.measure_truth(subject, result)
            if not ahead:
                result["answer"] = await subject.answer()
                await trials.follow_advice(subject, result)
            trials.save(result, folder)

    await asyncio.gather(*map(judge, subjects))
