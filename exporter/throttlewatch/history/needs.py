"""From a workload's history to what each container needs, and how sure that is. It is pure."""

import math
from collections.abc import Sequence

from throttlewatch.demand.advice import next_step
from throttlewatch.demand.profile import MARGIN
from throttlewatch.history.demand import Demand
from throttlewatch.history.grid import DAY, LEAST_SECONDS, Grid
from throttlewatch.history.past import by_revision, costlier_times, past_of, why_not_to_lower
from throttlewatch.history.saturation import lower_limit
from throttlewatch.history.workloads import ContainerHistory, WorkloadHistory
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.remedy.evidence import (
    Aim,
    ContainerEvidence,
    Evidence,
    Need,
    Peaks,
    Seen,
    millicores,
)
from throttlewatch.remedy.fleet import Case
from throttlewatch.remedy.specs import Specs
from throttlewatch.remedy.workload import Workload

# A profile is kept for 5 minutes and the ratio has a window of as many, so one minute shows longer.
_ODD_SECONDS, _ODD_STEPS = 900, 3
_ONGOING_STEPS = 3
_TRIAL_SECONDS = 1200  # from the start of one to its result, with room for a longer --for
_NEARLY = 1.25
_RARE_DAYS, _RARE_SHARE = 2, 1 / 50
_NEW_VERSION_BELOW = 0.75  # of the lowest daily peak before it
_PARTIAL = "Prometheus answered only in part, which may hide its peaks"
_CAUSES = ("bursty", "saturated", "startup", "pod_quota")


def cases_in(demand: Demand, specs: Specs, cluster: str | None = None) -> list[Case]:
    """Of the workloads that have a name, and still run or have a spec."""
    found = []
    for key, history in demand.workloads.items():
        if cluster not in (None, key.cluster):
            continue
        runs = any(history.pods[-2:]) or key.kind == "CronJob"
        if not key.namespace.startswith("_") and (runs or specs.subject(key)):
            case = case_of(demand, key)
            found.append(case._replace(workload=specs.completed(case.workload)))
    return found


def case_of(demand: Demand, key: WorkloadKey) -> Case:
    history = demand.workloads[key]
    running = history.latest_values()
    replicas = round(next(filter(None, reversed(steady(history.pods))), 1))
    load = peak(history.node_load, odd_steps(demand.grid, sum(map(bool, history.pods))))
    workload = Workload(key, running, running, replicas, inherited=history.annotations)
    return Case(workload, _evidence(demand, key), load or None)


def _evidence(demand: Demand, key: WorkloadKey) -> Evidence:
    history = demand.workloads[key]
    rollouts = _rollouts(history, demand.replacement_seconds // demand.grid.step)
    aim = _aim(demand, history)
    found = {
        name: _Container(demand, key, name, rollouts).evidence(_peaks(each, demand), aim)
        for name, each in history.containers.items()
    }
    if demand.is_partial:
        return {name: each._replace(too_little_to_lower=_PARTIAL) for name, each in found.items()}
    return found


def _aim(demand: Demand, history: WorkloadHistory) -> Aim:
    last = max((index for index, pods in enumerate(history.pods) if pods), default=0)
    delay = round(history.max_delay[last], 3) if history.max_delay[last] else None
    if (own := history.own_threshold[1]) is not None:
        return Aim(own, own, delay)
    return Aim(demand.threshold, demand.daemon_threshold, delay)


def _peaks(own: ContainerHistory, demand: Demand) -> Peaks:
    peaks = own.peaks
    return Peaks(
        second=None if "second_was_missing" in peaks else peaks.get("second"),
        profiled_second=peaks.get("profiled_second"),
        required=peaks.get("required"),
        unthrottled=peaks.get("unthrottled"),
        start=own.start,
        node_cpus=demand.node_cpus,
    )


def _first_with_present_delay(workload: WorkloadHistory) -> int:
    """Before its annotation changed, the required limit was sized for something else."""
    delays = [(index, workload.max_delay[index]) for index, n in enumerate(workload.pods) if n]
    return max((index + 1 for index, delay in delays if delay != delays[-1][1]), default=0)


def peak(values: Sequence[float], odd_steps: int) -> float:
    """The highest value, unless it stands far above all but `odd_steps` of them and is over."""
    known = sorted(filter(None, values), reverse=True)
    if not known:
        return 0.0
    lasting = max(known[min(odd_steps, (len(known) - 1) // 2)], min(values[-_ONGOING_STEPS:]))
    return next(each for each in known if each <= _NEARLY * lasting)


def odd_steps(grid: Grid, steps_with_pods: int) -> int:
    return min(max(_ODD_STEPS, _ODD_SECONDS // grid.step), steps_with_pods // 10)


def steady(pods: Sequence[float]) -> list[float]:
    """The replicas in each step. One with a rollout, and the next, hold old pods and new ones."""
    return [
        count and min(filter(None, pods[max(0, index - 2) : index + 1]))
        for index, count in enumerate(pods)
    ]


def _rollouts(history: WorkloadHistory, back: int) -> list[int]:
    """The first steps in which only new pods ran."""
    pods, found = history.pods, [-back]
    for index in range(back, len(pods) - 1):
        replaced = pods[index] and pods[index - back] and not history.survivors[index]
        if replaced and index - found[-1] >= back:
            found.append(index)
    return found[1:]


class _Container:
    def __init__(
        self, demand: Demand, key: WorkloadKey, name: str | None, rollouts: Sequence[int]
    ) -> None:
        workload, grid, revisions = demand.workloads[key], demand.grid, demand.revisions
        own = self._own = workload.containers[name]
        self._grid, self._name, self._replicas = grid, name or "", revisions.histories.get(key)
        self._past = past_of(revisions, key, self._name)
        self._not_to_lower = why_not_to_lower(revisions, key, self._name, grid.seconds_to_lower)
        if not (self._past.release and self._past.release.is_certain):
            lower = lower_limit(own, grid) or demand.saturated_under.get((key, name))
            self._past = self._past._replace(saturated_under=lower)
        # The peaks of a revision that used more, and is gone, are none of the present one's.
        times = costlier_times(self._replicas, self._name) if self._replicas else {}
        self._left_out = {grid.holding(at): revision for at, revision in times.items()}
        nothing = grid.empty()
        needed: Sequence[float] = [
            *map(max, *(own.levels.get(n, nothing) for n in ("required", "ends_throttling")))
        ]
        needed = self._without_costlier(needed)
        self._version = self._new_version(needed, workload.pods, rollouts)
        self._start = max(self._version, _first_with_present_delay(workload))
        self._needed = needed[self._start :]
        # A pod whose owner is unknown has only the steps in which it was throttled.
        self._pods = [*map(max, workload.pods[self._start :], map(bool, self._level("ratio")))]
        self._odd = odd_steps(grid, sum(map(bool, self._pods)))
        release = self._past.release
        released = grid.holding(release.at) if release and release.is_certain else 0
        self._released = max(0, released - self._start)

    def evidence(self, peaks: Peaks, aim: Aim) -> ContainerEvidence:
        ratios, delays = self._level("ratio"), self._level("delay")
        throttled = [index for index, ratio in enumerate(ratios) if ratio]
        need, required, highest = self._need(), self._peak(self._needed), max(self._needed)
        step, counts = self._grid.step, {c: sum(self._level(c)) for c in _CAUSES}
        tried = round(self._tried()[0], 3)
        seen = Seen(
            observed_seconds=self._seconds(sum(map(bool, self._pods))),
            most_replicas=round(max(steady(self._pods))),
            throttled_seconds=self._seconds(len(throttled)),
            peak_ratio=round(max(ratios), 4) or None,
            delay_seconds=round(self._peak(self._usual(delays)), 4) or None,
            cause=max(_CAUSES, key=counts.__getitem__) if any(counts.values()) else None,
            required_limit_cores=round(required, 3) or (None if tried else peaks.required),
            odd_limit_cores=round(highest, 3) if highest > required else None,
            new_version_at=self._grid.moment(self._version) if self._version else None,
            peak_usage_cores=peaks.second,
            tried_limit_cores=tried or None,
            startup_cpu_seconds=peaks.start.cpu_seconds if peaks.start else None,
        )
        # An endless backlog has no delay figure, and is worse than any.
        harm = step * sum(delays[index] or ratios[index] for index in throttled)
        last_limit = _millicores(self._own.last_limit)
        thin, short = self._thin(need, seen, aim), self._short() or self._not_to_lower
        if gone := self._only_in_a_costlier_revision():
            need = need._replace(throttled_at=_millicores(max(self._own.levels["throttled_at"])))
            thin = f"only in revision {gone}, which used more CPU than the present one"
        if self._replicas:
            peaks_at = (n for n, limit in enumerate(self._needed) if required and limit == required)
            moments = [self._grid.moment(self._start + n) for n in peaks_at]
            seen = by_revision(seen, self._replicas, self._name, moments)
        return ContainerEvidence(need, seen, harm, thin, short, last_limit, peaks, aim, self._past)

    def _only_in_a_costlier_revision(self) -> str | None:
        ratios = self._own.levels.get("ratio", ())
        gone = [
            revision for step, revision in sorted(self._left_out.items()) if ratios and ratios[step]
        ]
        return gone[-1] if gone and not any(self._level("ratio")) else None

    def _need(self) -> Need:
        at, bounds = self._level("throttled_at"), self._level("bound")
        known = self._lasting(self._level("ends_throttling"))
        required = self._peak(self._needed)
        # Among few throttled steps a short spike is no outlier, but among all steps it is.
        ends = self._peak(self._usual(known))
        tried, tried_request = self._tried()
        ends, shown = max(ends, tried), self._shown_by_a_trial()
        # A trial, a step that has been taken, a higher limit or none shows what was hidden.
        present = 0.99 * (self._own.setting("limit") or (math.inf if self._own.settings else 0))
        # Where the demand was hidden, or no profile had a number, only a step can be taken.
        slow_starts = self._level("startup") if not self._starts_in_time else [0.0] * len(at)
        blind = [
            min(next_step(limit), bound or math.inf)
            if limit >= max(present, 0.99 * shown) and (bound or (full and not number)) else 0
            for limit, bound, number, full in zip(
                at, bounds, known, map(max, self._level("saturated"), slow_starts),
                strict=True,
            )
        ]  # fmt: skip
        # Each throttled time begins without a number, until its first profile is done.
        blind_for = sum(map(bool, blind))
        lasts = blind_for > min(self._odd, sum(map(bool, known))) and (
            any(bounds) or not ends or blind_for > 2 * sum(map(bool, known))
        )
        # The time under an earlier limit must not make a short spike under this one count.
        was_raised = any(0 < limit < present for limit in at)
        if was_raised and blind_for <= self._odd and not all(blind[-_ONGOING_STEPS:]):
            lasts = False
        step = max(blind) if lasts else 0
        usage = self._own.peaks.get("usage")
        request = self._peak(self._usual(self._level("advised_request")))
        return Need(
            limit=_millicores(max(required, ends, step)),
            request=_millicores(max(request, tried_request)),
            throttled_at=_millicores(max(at)),
            ends_throttling=_millicores(max(ends, step)),
            is_step=step > max(required, ends),
            saturated=sum(self._level("saturated")) > min(self._odd, sum(map(bool, at)) // 2),
            only_at_starts=self._only_at_timely_starts(),
            required_limit=_millicores(required),
            unthrottled_limit=_millicores(self._peak(self._level("unthrottled"))),
            usage=None if usage is None else _millicores(usage) or 0,
            memory_bytes=round(self._own.peaks.get("memory", 0)) or None,
            oom_killed_at=round(self._own.peaks.get("oom_killed_at", 0)) or None,
        )

    def _lasting(self, values: Sequence[float]) -> Sequence[float]:
        """After a raise, a start or a moment under the new limit is no reason for another."""
        raised = self._own.setting("limit") or 0
        present = 0.99 * raised
        at, starting = self._level("throttled_at"), self._level("startup")
        if not any(0 < limit < present for limit in at):
            return values
        again = [n for n, limit in enumerate(at) if limit >= present and not starting[n]]
        if len(again) > self._odd or self._goes_on(again):
            return values
        earlier = (value * (limit < present) for value, limit in zip(values, at, strict=True))
        # The estimate moves a little between the plan and its rollout.
        most = round(MARGIN * raised, 3)
        return [raised if raised < round(value, 3) <= most else value for value in earlier]

    def _goes_on(self, steps: Sequence[int]) -> bool:
        """In the last steps, or in all since a costly release."""
        first = max(len(self._needed) - _ONGOING_STEPS, self._released and self._released + 1)
        return set(steps).issuperset(range(min(first, len(self._needed) - 1), len(self._needed)))

    def _tried(self) -> tuple[float, float]:
        """The limit and the request of the trial that needed most."""
        return max(zip(self._level("tried"), self._level("tried_request"), strict=True))

    def _shown_by_a_trial(self) -> float:
        """The highest limit that was tried while the demand was hidden, and not in a calm hour."""
        hidden = [*map(max, self._level("saturated"), self._level("bound"))]
        back = math.ceil(_TRIAL_SECONDS / self._grid.step) + 1
        trials = ((index, limit) for index, limit in enumerate(self._level("tried")) if limit)
        return max((at for n, at in trials if any(hidden[max(0, n - back) : n + 1])), default=0)

    @property
    def _starts_in_time(self) -> bool:
        return bool(self._own.start and self._own.start.in_time)

    def _only_at_timely_starts(self) -> bool:
        """A limit that `plan` has tightened throttles them by design."""
        starting, others = self._level("startup"), (c for c in _CAUSES if c != "startup")
        if not (self._starts_in_time and any(starting)) or any(any(self._level(c)) for c in others):
            return False
        # Below the daemons' threshold, a step has no cause.
        steps = zip(self._level("ratio"), starting, strict=True)
        return sum(bool(ratio) and not starts for ratio, starts in steps) <= self._odd

    def _thin(self, need: Need, seen: Seen, aim: Aim) -> str | None:
        ratios, since = self._level("ratio"), self._grid.since
        if seen.observed_seconds < min(0.8 * since, max(LEAST_SECONDS, since / 200)):
            if since / 200 <= LEAST_SECONDS:  # a shorter --since would ask for as much
                return "its history is under two minutes long; wait for more"
            return "its history is too short for this --since; give a shorter one"
        if 1000 * (seen.tried_limit_cores or 0) > (need.throttled_at or math.inf):  # it is proven
            return None
        if need.only_at_starts:
            return "only while it starts, and its starts end well within what its probes allow"
        if seen.cause == "startup" and seen.observed_seconds < LEAST_SECONDS:
            return "its history is too short to show how its start ends"
        throttled = [index for index, ratio in enumerate(ratios) if ratio]
        if len(throttled) <= self._odd and not self._goes_on(throttled):
            return "too briefly to count; give a shorter --since to plan for that time"
        if not need.ends_throttling:
            return "no limit could be advised with confidence; 'throttlewatch explain' says why"
        if self._is_a_slight_excess(need, aim):
            return "only slightly, on a day or two; give a shorter --since to plan for that time"
        return None

    def _is_a_slight_excess(self, need: Need, aim: Aim) -> bool:
        """Noise takes a steady workload just over its limit in some weeks, and not in others."""
        ratios, grid = self._level("ratio"), self._grid
        steps = [index for index, ratio in enumerate(ratios) if ratio]
        days = {index * grid.step // DAY for index in steps}
        is_rare = len(days) <= _RARE_DAYS and len(steps) < _RARE_SHARE * sum(map(bool, self._pods))
        is_over = grid.since > _RARE_DAYS * DAY and not all(ratios[-_ONGOING_STEPS:])
        is_close = (need.limit or 0) <= _NEARLY * (need.throttled_at or 0)
        return is_rare and is_over and (is_close or max(ratios) < 2 * aim.threshold)

    def _short(self) -> str | None:
        steps = [index for index, pods in enumerate(self._pods) if pods]
        if self._seconds(steps[-1] - steps[0] + 1 if steps else 0) < self._grid.seconds_to_lower:
            return "its history is too short to have shown its peaks"
        return None

    def _new_version(
        self, needed: Sequence[float], pods: Sequence[float], rollouts: Sequence[int]
    ) -> int:
        """The first rollout since which a whole day has needed less than any day before it."""
        grid = self._grid
        day = round((DAY if grid.since >= 2 * DAY else grid.since / 4) / grid.step)
        odd = odd_steps(grid, day)
        for index in rollouts if any(needed) else ():
            if sum(map(bool, pods[index:])) < max(1, 0.95 * day):
                break
            after = peak(needed[index:], odd)
            days = (needed[max(0, end - day) : end] for end in range(index, day // 2, -day))
            before = [highest for each in days if (highest := peak(each, 0))]
            if after and before and after < _NEW_VERSION_BELOW * min(before):
                return index
        return 0

    def _level(self, name: str) -> Sequence[float]:
        levels = self._own.levels.get(name) or self._grid.empty()
        return self._without_costlier(levels)[self._start :]

    def _without_costlier(self, values: Sequence[float]) -> Sequence[float]:
        if not self._left_out:
            return values
        return [0 if step in self._left_out else value for step, value in enumerate(values)]

    def _usual(self, values: Sequence[float]) -> list[float]:
        """Without those of short spikes."""
        required = self._peak(self._needed)
        return [
            value * (need <= required) for value, need in zip(values, self._needed, strict=True)
        ]

    def _peak(self, values: Sequence[float]) -> float:
        """What a costly release needs is no spike, however short its history is."""
        since = values[self._released :]
        odd = min(self._odd, len(since) // 10)
        return max(peak(values, self._odd), peak(since, odd) if self._released else 0)

    def _seconds(self, steps: int) -> float:
        return min(self._grid.since, steps * self._grid.step)


def _millicores(cores: float) -> int | None:
    """Levels have single precision."""
    return millicores(round(cores, 4))
