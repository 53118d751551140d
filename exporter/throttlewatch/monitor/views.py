"""Turns a pod's running state into its immutable view."""

from collections.abc import Iterator

from throttlewatch.cgroup.readings import Frame
from throttlewatch.demand.policy import Policy
from throttlewatch.monitor.naming import NamedContainer, NamedPod
from throttlewatch.monitor.oom import OomLedger
from throttlewatch.monitor.series import Meter, Series
from throttlewatch.monitor.snapshot import CgroupView, PodView


class PodSeries:
    __slots__ = ("containers", "named", "oom", "oom_kills", "own")

    def __init__(self, named: NamedPod, window: float, now: float) -> None:
        self.named = named
        self.own = Series(window, now)
        self.containers: dict[str, Series] = {}
        self.oom = OomLedger(runs=64)  # by id, so a kill seen before the name arrived counts once
        self.oom_kills: int | None = None

    def all_series(self) -> list[Series]:
        return [self.own, *self.containers.values()]

    def series_of(self, view: CgroupView) -> Series:
        return self.containers[view.container] if view.container else self.own

    def note_oom_kills(self) -> None:
        counted = False
        for series in self.all_series():
            cgroup = series.meter and series.meter.cgroup
            if cgroup and (incidents := cgroup.memory.oom_incidents) is not None:
                series.oom.note(cgroup.place.container_id or "", incidents)
                if cgroup.place.container_id:
                    self.oom.note(cgroup.place.container_id, incidents)
                counted = True
        for container in self.named.spec.containers if self.named.spec else ():
            for container_id in container.oom_killed_ids:
                self.oom.note(container_id, 1)
                if container.name in self.containers:
                    self.containers[container.name].oom.note(container_id, 1)
        # On v2 the pod's file includes its containers' kills; on v1 only they know.
        total = max(self.own.oom.total, self.oom.total)
        if counted or total:
            self.oom_kills = max(total, self.oom_kills or 0)


def view_pod(pod: PodSeries, frame: Frame, policy: Policy, expects_spec: bool) -> PodView | None:
    pod.note_oom_kills()
    named = pod.named
    views = (_view(pod.containers[c.name], c, frame, policy) for c in named.containers)
    containers = tuple(filter(None, views))
    own = _view(pod.own, None, frame, policy)
    if not containers and not named.cgroup_uid:
        return None
    annotations = named.spec.annotations if named.spec else None if expects_spec else {}
    # On v1 the status may yet tell of an old kill, which after a 0 would look like a new one.
    awaited = annotations is None and own and own.settings.shares
    return PodView(
        named.namespace,
        named.name,
        named.spec.uid if named.spec else named.cgroup_uid,
        named.qos,
        named.spec,
        own,
        containers,
        pod.oom_kills or None if awaited else pod.oom_kills,
        policy.own_threshold(named.namespace, annotations),
        tuple(_restarting(pod, frame, policy)),
    )


def _restarting(pod: PodSeries, frame: Frame, policy: Policy) -> Iterator[CgroupView]:
    """Or a pod that its liveness probe keeps killing would never alert."""
    spec = pod.named.spec
    for name, series in pod.containers.items():
        if series.meter is None and series.last_meter:
            declared = next((c for c in spec.containers if c.name == name), None) if spec else None
            if declared and declared.role in ("init", "ephemeral"):
                continue  # it is done, and will not be back
            container = NamedContainer(name, None, declared, [], needs_quota=True)
            view = _view(series, container, frame, policy, series.last_meter)
            if view and view.window.periods:
                yield view


def _view(
    series: Series,
    container: NamedContainer | None,
    frame: Frame,
    policy: Policy,
    meter: Meter | None = None,
) -> CgroupView | None:
    if (meter := meter or series.meter) is None:
        return None
    cgroup, counters = meter.cgroup, meter.counters
    limited = cgroup.limited
    if container and container.needs_quota and not limited:
        return None
    totals = series.window.totals(frame.time)
    counts_kills = cgroup.memory.oom_incidents is not None or series.oom.total
    return CgroupView(
        container=container.name if container else None,
        container_id=container.id if container else None,
        spec=container.spec if container else None,
        limited=limited,
        counters=counters,
        settings=cgroup.settings,
        waits=cgroup.waits,
        memory=cgroup.memory,
        window=totals,
        ratio=totals.ratio if limited and counters.periods is not None else None,
        above_floor=policy.above_floor(totals),
        oom_kills=series.oom.total if counts_kills else None,
        oom_score_adj=container.oom_score_adj if container else None,
        drift=series.drift.drift(frame.time),
        limit_changed=frame.time - series.quota_since < policy.window,
    )
