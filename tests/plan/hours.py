"""Six made-up hours of cases that are easy to get wrong, with a scrape a minute."""

from tests.plan.week import MIB, Week

# Only what the public names promise is there for spec.resources.
_OPTIONAL = ("throttlewatch_pod_cpu_worst_quota_cores",)


def hard_hours():
    made = Week()
    replica, hours = made.replica, made.hours
    throughout = hours(6, 0)

    def always(value):
        return lambda _: value

    def here(namespace, **more):
        return {"namespace": namespace, **more}

    def short(at):
        ago = made.now - at
        return 3.0 if 7200 <= ago < 7560 else 0.3 if 3600 <= ago < 4200 else 0.1

    replica("stepped-a", hours(6, 3), always(None), 0.1, **here("needs"))
    replica("stepped-b", hours(3, 0), always(0.2), 0.25, **here("needs"))
    starting = here("needs", kind="CronJob", cause="startup")
    replica("run-a", hours(4, 2), always(None), 0.1, **starting)
    replica("run-b", hours(2, 1.9), always(None), 0.3, **starting)
    replica("run-b", hours(1.9, 0), always(0.2), 0.3, **starting)
    replica("odd-a", throughout, short, 0.2, **here("needs"))
    replica("rolled-a", hours(6, 0.99), always(0.6), 0.2, **here("needs"))
    replica("rolled-b", hours(1, 0), always(0.6), 0.2, **here("needs"))
    replica("gone-a", hours(6, 3), always(0.6), 0.2, **here("gone", kind="Job"))
    made.pod("bare-x", "bare", 0.4, hours(1, 0), namespace="bare")
    bare = {"namespace": "bare", "pod": "bare-x", "container": "app"}
    made.add("throttlewatch_container_cpu_usage_seconds_total", bare, 1, hours(1, 0))
    replica("muted-a", throughout, always(None), 0.2, **here("risky", usage=0.2, threshold=1))
    pinned = here("risky", usage=0.04, qos="Guaranteed")
    replica("pinned-a", throughout, always(2.7), 2, 2, **pinned)
    side = {"namespace": "risky", "pod": "pinned-a", "container": "side"}
    made.add("throttlewatch_container_cpu_limit_cores", side, 0.1, throughout)
    replica("fat-a", throughout, always(0.4), 4, 2, **here("fat", usage=0.04, memory=100 * MIB))
    reserved = here("reserved", usage=0.04, memory=100 * MIB, qos="Guaranteed")
    replica("fat-a", throughout, always(0.4), 4, 4, **reserved)
    for name, kind in [("web", "Deployment"), ("queue", "Deployment"), ("db", "StatefulSet")]:
        replica(f"{name}-0", hours(1, 0), always(0.6), 0.2, **here("plan-live", kind=kind))
    replica("web-0", hours(1, 0), always(0.6), 0.2, **here("unread"))
    replica("queue-0", hours(1, 0), always(0.6), 0.2, 0.2, **here("unread", qos="Guaranteed"))
    replica("job-0", hours(1, 0), always(0.6), 0.2, **here("plan-live", kind="CronJob"))
    for name, limit, moments in [("a", 0.2, hours(3, 1)), ("b", 0.6, hours(1, 0))]:
        _with_pod_limit(made, "raised", name, limit, moments)
    _with_pod_limit(made, "shared", "a", 0.2, hours(3, 0))
    for cluster, advised in [("eu", 0.5), ("us", 0.7)]:
        made.pod("api-x", "api", 0.4, hours(1, 0), 0.2, advised, namespace="two", cluster=cluster)
    for server in "ab":  # a pair of Prometheus servers that nothing deduplicates
        _on_a_half_busy_node(made, server)
    made.series = [s for s in made.series if s[0] not in _OPTIONAL or s[1]["namespace"] != "shared"]
    return made


def _with_pod_limit(made, workload, suffix, limit, moments):
    pod = {"namespace": "shared", "pod": f"{workload}-{suffix}"}
    owner = {"workload": workload, "workload_kind": "Deployment", "qos": "Burstable"}
    series = [
        ("pod_info", pod | owner, 1),
        ("pod_cpu_limit_cores", pod, limit),
        ("pod_cpu_significant_throttle_ratio", pod, 0.4 * (limit < 0.6)),
        ("container_cpu_usage_seconds_total", pod | {"container": "app"}, 1),
    ]
    if limit < 0.6:
        series += [
            ("pod_cpu_throttle_cause", pod | {"cause": "pod_quota"}, 1),
            ("pod_cpu_recommended_limit_cores", pod, 0.6),
        ]
    for name, labels, value in series:
        made.add(f"throttlewatch_{name}", labels, value, moments)


def _on_a_half_busy_node(made, server):
    alone, node = Week(), {"instance": "node-2", "prometheus_replica": server}
    alone.now, moments = made.now, made.hours(6, 0)
    alone.replica("web-a", moments, lambda _: 1.5, 4, namespace="pair", usage=1.0)
    pod = {"namespace": "pair", "pod": "web-a"}
    alone.vary("pod_cpu_usage_seconds_total", pod, lambda at: at - moments[0], moments)
    alone.vary("node_cpu_allocatable_cores", {}, lambda _: 2, moments)
    made.series += [(name, labels | node, *rest) for name, labels, *rest in alone.series]
