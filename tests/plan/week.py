"""A made-up week of a shop, with the series that the daemons would have exported."""

import itertools

from tests.history.made_up import History

DAY, HOUR = 86400, 3600
MIB = 2**20
EVERY = 120


class Week(History):
    def ago(self, start, end=0):
        """In days. 0 outlasts the tests."""
        stop = self.now - round(end * DAY) if end else self.now + 1800
        return range(self.now - round(start * DAY), stop, EVERY)

    def daily(self, calm, peak):
        """The peak lasts an hour, ends 5 hours before the present time of day, and varies."""

        def need(at):
            days, second = divmod(self.now - at, DAY)
            return round(peak * (1 - days % 3 / 20), 3) if 5 * HOUR < second <= 6 * HOUR else calm

        return need

    def vary(self, name, labels, value_at, moments):
        for value, run in itertools.groupby(moments, value_at):
            if value is not None:
                self.add(f"throttlewatch_{name}", labels, value, list(run))

    def replica(self, name, moments, need, limit, request=0.1, **more):
        """`need` gives the required limit by time, and None where the demand is hidden."""
        pod = {"namespace": more.get("namespace", "shop"), "pod": name, "instance": "node-1"}
        owner = {"workload": name.split("-")[0], "workload_kind": more.get("kind", "Deployment")}
        app = pod | {"container": "app"}

        def throttled(value):
            return lambda at: value(at) if limit and (need(at) or 9) > 1.15 * limit else None

        def usage(at):
            return round((at - moments[0]) * more.get("usage", 0.05), 3)

        hidden = need(moments[0]) is None
        cause = {"cause": more.get("cause", "saturated" if hidden else "bursty")}
        worst = {"level": "container", "name": "app", "advice": "upper_bound" * hidden}
        constants = [
            ("pod_info", pod | owner | {"uid": name, "qos": more.get("qos", "Burstable")}, 1),
            ("container_cpu_limit_cores", app, limit),
            ("container_cpu_request_cores", app, request),
            ("pod_cpu_throttle_threshold_ratio", pod, more.get("threshold")),
            ("pod_cpu_max_delay_seconds", pod, more.get("max_delay")),
            ("container_memory_working_set_bytes", app, more.get("memory")),
            ("container_memory_limit_bytes", app, more.get("memory_limit")),
            ("container_oom_kills_total", app, more.get("oom_kills")),
        ]
        for metric, labels, value in constants:
            self.vary(metric, labels, lambda _, value=value: value, moments)
        ratio = throttled(lambda _: 1.0 if hidden else 0.4)
        for metric, labels, value_at in [
            ("pod_cpu_significant_throttle_ratio", pod, lambda at: limit and (ratio(at) or 0)),
            ("container_cpu_required_limit_cores", app, need),
            ("container_cpu_recommended_limit_cores", app, throttled(lambda at: need(at) or 4.4)),
            (
                "container_cpu_recommended_request_cores",
                app,
                throttled(lambda at: need(at) and 0.15),
            ),
            ("container_cpu_throttle_delay_seconds", app, throttled(lambda at: need(at) and 0.2)),
            ("container_cpu_throttle_cause", app | cause, throttled(lambda _: 1)),
            ("pod_cpu_throttle_cause", pod | cause, throttled(lambda _: 1)),
            ("pod_cpu_worst_quota_cores", pod | worst, throttled(lambda _: limit)),
        ]:
            self.vary(metric, labels, value_at, moments)
        if more.setdefault("second", 2 * more.get("usage", 0)):
            self.busiest(app, moments, need, **more)
        if "usage" in more:
            self.vary("container_cpu_usage_seconds_total", app, usage, moments)

    def busiest(self, app, moments, need, second, **more):
        """What lowering needs. `second` is the peak usage, or gives it by time."""

        def by_time(value):
            return value if callable(value) else lambda _: value

        start, wall, observed = more.get("start", (0.01, 1, True))
        flags = {"observed": str(observed).lower(), "in_time": str((wall or 0) <= 24).lower()}
        unthrottled = more.get("unthrottled", lambda at: need(at) and round(1.25 * need(at), 3))
        for metric, labels, value in [
            ("cpu_peak_usage_cores", app, second),
            ("cpu_profiled_peak_usage_cores", app, more.get("profiled", second)),
            ("cpu_unthrottled_limit_cores", app, unthrottled),
            ("cpu_startup_seconds", app, start),
            ("start_duration_seconds", app | flags, wall),
        ]:
            self.vary(f"container_{metric}", labels, by_time(value), moments)


def shop_week():
    week = Week()
    replica, ago, daily = week.replica, week.ago, week.daily

    def with_odd_minute(need):
        # The daemon keeps a profile for five minutes.
        return lambda at: 3.0 if 0 <= week.now - 2.5 * DAY - at < 360 else need(at)

    # Its old version needed 1500m. Of the new one, the busiest replica needs 600m each day.
    replica("web-old-a", ago(7, 4), daily(0.15, 1.5), 0.2)
    replica("web-new-a", ago(4), daily(0.15, 0.33), 0.2)
    replica("web-new-b", ago(4), with_odd_minute(daily(0.15, 0.6)), 0.2)
    # A rollout that changed nothing, and one too recent to have seen the daily peak.
    replica("db-a", ago(7, 0.1), daily(0.1, 0.9), 0.3, 0.3, qos="Guaranteed")
    replica("db-b", ago(0.1), daily(0.1, 0.9), 0.3, 0.3, qos="Guaranteed")
    # While a container is being created, the daemon knows only its id.
    unnamed = {
        "namespace": "shop",
        "pod": "db-b",
        "instance": "node-1",
        "container": "2dc9056b1da4",
    }
    for name in ("container_cpu_limit_cores", "container_cpu_usage_seconds_total"):
        week.vary(name, unnamed, lambda _: 0.3, ago(0.002))
    replica("loop-a", ago(2), lambda _: None, 0.1, usage=0.1)
    replica("blip-a", ago(3), with_odd_minute(lambda _: 0.1), 0.2)
    replica("muted-a", ago(1), lambda _: 0.9, 0.2, threshold=1)
    replica("young-a", ago(0.01), lambda _: 0.9, 0.2)
    replica("fixed-a", ago(3, 2), lambda _: 0.5, 0.2)
    replica("fixed-b", ago(2), lambda _: 0.55, 0.5)
    for day in range(7):
        replica(f"backup-{day}", ago(day + 0.51, day + 0.5), lambda _: 0.7, 0.1, kind="CronJob")
    roomy = {"namespace": "roomy", "usage": 0.04, "memory": 100 * MIB}
    replica("fat-a", ago(2), with_odd_minute(daily(0.1, 0.4)), 4, 2, **roomy)
    replica("free-a", ago(2), daily(0.1, 0.4), None, **roomy)
    replica(
        "killed-a", ago(2), lambda _: 0.1, 0.2, 0.05, oom_kills=2, memory_limit=128 * MIB, **roomy
    )
    return week
