"""Which cgroups are worth sampling fast. Nothing here writes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from throttlewatch.cgroup.readings import TraceRequest
from throttlewatch.demand.policy import NEVER, Policy, max_delay
from throttlewatch.demand.profile import BUSY_CORES, Subject
from throttlewatch.monitor.diagnosis import LATELY_SECONDS, hit_limits
from throttlewatch.monitor.series import PodSeries, Series
from throttlewatch.monitor.snapshot import PodView

# Not a half: the samples must drift against the periods for those to be located.
PERIODS_PER_TICK = 0.47
_SHORTEST_INTERVAL = 0.0094
_FEWEST_THROTTLED_PERIODS = 3
_RESIZED_SECONDS = 120.0  # for which it may go ahead of the others
_LEAST_SECONDS = 4.0  # of usage, before it counts as a load


class Candidate(NamedTuple):
    """A cgroup that could have a turn at fast sampling."""

    series: Series
    request: TraceRequest
    subject: Subject
    severity: float  # the throttle ratio, or else the usage in cores
    alerts: bool = False  # its pod's alert will quote its advice


def throttled_pods(pods: Iterable[PodSeries], now: float, policy: Policy) -> Iterator[PodSeries]:
    """Those that are significantly throttled, now or soon. Others end here at almost no cost."""
    start = now - policy.window

    def throttled(series: Series) -> bool:
        if series.throttled_at < start:
            return False
        lately = series.window.totals(now, min(policy.window, LATELY_SECONDS))
        enough = max(_FEWEST_THROTTLED_PERIODS, 2 * policy.min_rate * lately.seconds)
        return lately.throttled_periods >= enough or policy.significant(series.window.totals(now))

    lately = [pod for pod in pods if pod.throttled_at >= start]
    return (pod for pod in lately if any(map(throttled, pod.all_series())))


def throttled_candidates(
    pod: PodView, state: PodSeries, now: float, policy: Policy
) -> Iterator[Candidate]:
    aim, bottleneck = (policy.threshold_for(pod.own_threshold), pod.max_delay), pod.bottleneck
    for view, other, totals in hit_limits(pod, state, now, policy):
        throttles_it = other and other.window.throttled_periods
        partner = state.series_of(other.container) if other and throttles_it else None
        found = _candidate(state.series_of(view.container), partner, aim, totals.ratio, True)
        if found and policy.at_min_rate(totals):
            yield found._replace(alerts=view is bottleneck and pod.own_threshold != NEVER)


def is_resized(series: Series, now: float) -> bool:
    return now - series.limit_since < _RESIZED_SECONDS


def resized_pods(pods: Iterable[PodSeries], now: float) -> Iterator[PodSeries]:
    return (pod for pod in pods if any(is_resized(each, now) for each in pod.containers.values()))


def calm_candidates(pods: Iterable[PodSeries], now: float, policy: Policy) -> Iterator[Candidate]:
    """Every container that uses CPU, with a limit or without."""
    for pod in pods:
        spec = pod.named.spec
        for named in pod.named.containers:
            series = pod.containers[named.name]
            if not series.meter or (named.needs_limit and not series.meter.readings.limited):
                continue
            if now < series.start.ends_at:  # a start is not its usual load
                continue
            lately = series.window.totals(now, min(policy.window, LATELY_SECONDS))
            cores = lately.mean_cores or 0.0
            if cores < BUSY_CORES or lately.seconds < min(_LEAST_SECONDS, policy.window / 2):
                continue
            annotations = spec.annotations if spec else {}
            own = policy.own_threshold(pod.named.namespace, annotations)
            aim = policy.threshold_for(own), max_delay(annotations)
            partner = pod.own if pod.own.throttled_at >= now - policy.window else None
            if found := _candidate(series, partner, aim, cores, False):
                yield found


def _candidate(
    series: Series,
    partner: Series | None,
    aim: tuple[float, float | None],
    severity: float,
    throttled: bool,
) -> Candidate | None:
    threshold, delay = aim
    if series.meter is None or series.limit is None:
        return None
    quota, period = series.limit
    if period < _SHORTEST_INTERVAL or (throttled and not quota):
        return None
    other = partner.meter.cgroup if partner and partner.meter else None
    interval = max(_SHORTEST_INTERVAL, period * PERIODS_PER_TICK)
    burst = series.meter.readings.settings.burst_seconds or 0.0
    return Candidate(
        series,
        TraceRequest(series.meter.cgroup, other, interval, period),
        Subject(quota, period, threshold, throttled, burst, delay),
        severity,
    )
