"""Made-up workloads that go through releases and changes of their values."""

from datetime import datetime

from tests.plan.week import MIB, Week
from tests.support.pods import resources

DAY = 1440  # minutes
LATER = -30  # minutes ago: it outlasts the tests
NEEDS = 4  # times its usage, as a limit


def by_time(value):
    return value if callable(value) else lambda _: value


def minutes_ago(story_now, stamp):
    return (story_now - datetime.fromisoformat(stamp).timestamp()) / 60


class Story(Week):
    def __init__(self, every=60):
        super().__init__()
        self.every = every

    def rollouts(self, workload, *revisions, replicas=2, overlap=1, **common):
        """Each revision has its name, the minutes ago at which it began, and what `pod` takes."""
        ends = [start - overlap for _, start, _ in revisions[1:]] + [LATER]
        for (revision, start, own), end in zip(revisions, ends, strict=True):
            for number in range(replicas):
                name = f"{workload}-{revision}-{start}{number}"
                self.pod(workload, name, start, end, revision=revision, **common | own)

    def pod(self, workload, name, start, end=LATER, usage=0.08, limit=0.4, **more):
        """Values may be functions of the minutes ago. It is throttled if it `needs` more."""
        moments = range(self.now - round(start * 60), self.now - round(end * 60), self.every)
        node = more.get("node", "node-1")
        pod = {"namespace": more.get("namespace", "shop"), "pod": name, "node": node}
        app = pod | {"container": "app"}
        info = {"workload": workload, "workload_kind": more.get("kind", "Deployment")}
        info |= {"uid": f"{name}-{start}", "qos": more.get("qos", "Burstable")}
        usage, limit = by_time(usage), by_time(limit)
        needs = by_time(more.get("needs", lambda ago: round(NEEDS * usage(ago), 3)))

        def put(metric, labels, value):
            self.vary(metric, labels, lambda at: by_time(value)((self.now - at) / 60), moments)

        def throttled(value):
            def when(ago):
                is_hit = limit(ago) and (needs(ago) or 99) > 1.15 * limit(ago)
                return by_time(value)(ago) if is_hit else None

            return when

        used, total = {}, 0
        for at in moments:
            ago = (self.now - at) / 60
            total = 0 if ago in more.get("restarts", ()) else total + usage(ago) * self.every
            used[ago] = round(total, 3)
        hidden = needs(start) is None
        cause = {"cause": more.get("cause", "saturated" if hidden else "bursty")}
        worst = {"level": "container", "name": "app", "advice": "upper_bound" * hidden}
        ratio = throttled(more.get("ratio", 1.0 if hidden else 0.3))
        kills = more.get("oom_kills", ())
        for metric, labels, value in [
            ("pod_info", pod | info | {"revision": more.get("revision")}, 1),
            ("container_cpu_limit_cores", app, limit),
            ("container_cpu_request_cores", app, more.get("request", 0.1)),
            ("container_memory_request_bytes", app, more.get("memory_request", 256 * MIB)),
            ("container_memory_limit_bytes", app, more.get("memory_limit", 512 * MIB)),
            ("container_cpu_usage_seconds_total", app, used.get),
            ("container_oom_kills_total", app, lambda ago: sum(each >= ago for each in kills)),
            ("pod_oom_kills_total", pod, lambda ago: sum(each >= ago for each in kills)),
            ("pod_cpu_significant_throttle_ratio", pod, lambda ago: ratio(ago) or 0),
            ("pod_cpu_throttle_threshold_ratio", pod, more.get("threshold")),
            ("pod_in_trial", pod, more.get("in_trial")),
            ("container_cpu_required_limit_cores", app, needs),
            ("container_cpu_recommended_limit_cores", app, throttled(lambda a: needs(a) or 8)),
            ("pod_cpu_throttle_delay_seconds", pod, throttled(more.get("delay", 0.1))),
            ("container_cpu_throttle_delay_seconds", app, throttled(more.get("delay", 0.1))),
            ("container_cpu_throttle_cause", app | cause, throttled(1)),
            ("pod_cpu_throttle_cause", pod | cause, throttled(1)),
            ("pod_cpu_throttle_cause", pod | {"cause": "contention"}, more.get("waits")),
            ("pod_cpu_worst_quota_cores", pod | worst, throttled(limit)),
        ]:
            if metric not in more.get("without", ()):
                put(metric, labels, value)
        for metric, value in more.get("more", {}).items():
            put(metric, app, value)


def deployment(name, request="100m", limit="400m", memory=("256Mi", "512Mi"), annotations=None):
    values = resources((request, memory[0]), (limit, memory[1]))
    template = {
        "metadata": {"labels": {"app": name}, "annotations": annotations or {}},
        "spec": {"containers": [{"name": "app", "image": "app", "resources": values}]},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


def by_workload(entries):
    return {each["workload"]: each for each in entries}
