"""Services with generous values, each with a start, its usual load and perhaps a rare job."""

from typing import Any, NamedTuple

from benchmarks.arrivals import Pattern, Schedule, poisson, regular, schedule, together, varied
from tests.support.pods import resources

BOTH, LIVENESS, STARTUP, READINESS = "readiness and liveness", "liveness", "startup", "readiness"
_PERIOD_SECONDS, _FAILURES = 5, 3


class Service(NamedTuple):
    """Times are seconds, and amounts millicores."""

    name: str
    pattern: Pattern
    start_work: float
    probes: str | None = BOTH
    allowed: int = 30  # until the probe that restarts it has failed for the last time
    seen: bool = True  # the daemon runs before it starts
    start_wait: float = 0.0  # for something other than a CPU
    threads: int = 1
    rare_job: float = 0.0  # on each thread
    request: int = 1000
    limit: int | None = 1900
    guaranteed: bool = False
    deadline: int | None = None  # which makes it a Job
    held_out: bool = False

    @property
    def kind(self) -> str:
        return "Job" if self.deadline else "Deployment"

    @property
    def is_restarted_by_a_probe(self) -> bool:
        return self.probes in (BOTH, LIVENESS, STARTUP)

    def work(self, seed: str, seconds: float, rare_job_at: float) -> Schedule:
        rare = [(rare_job_at, self.rare_job)] * self.threads if self.rare_job else []
        return sorted(schedule(self.pattern, f"{self.name}/{seed}", seconds) + rare)

    def container(self) -> dict[str, Any]:
        memory = "256Mi" if self.guaranteed else None
        limit = f"{self.limit}m" if self.limit else None
        amounts = resources((f"{self.request}m", memory), (limit, memory))
        check = {"tcpSocket": {"port": 8080}, "periodSeconds": _PERIOD_SECONDS}
        delay = self.allowed - (_FAILURES - 1) * _PERIOD_SECONDS
        probes = {}
        if self.probes in (BOTH, READINESS):
            probes["readinessProbe"] = check
        if self.is_restarted_by_a_probe:
            name = "startupProbe" if self.probes == STARTUP else "livenessProbe"
            probes[name] = check | {"initialDelaySeconds": delay, "failureThreshold": _FAILURES}
        return {"name": "app", "image": "none", "resources": amounts, **probes}

    def manifest(self) -> dict[str, Any]:
        labels = {"app": self.name}
        pod: dict[str, Any] = {"containers": [self.container()]}
        spec: dict[str, Any] = {"template": {"metadata": {"labels": labels}, "spec": pod}}
        if self.deadline:
            pod["restartPolicy"], spec["activeDeadlineSeconds"] = "Never", self.deadline
        else:
            spec["selector"] = {"matchLabels": labels}
        return {
            "apiVersion": "batch/v1" if self.deadline else "apps/v1",
            "kind": self.kind,
            "metadata": {"name": self.name, "namespace": "shop"},
            "spec": spec,
        }


def _reserved(service: Service, millicores: int = 1900) -> Service:
    return service._replace(guaranteed=True, request=millicores, limit=millicores)


_TIMER, _REQUESTS = regular(0.61, 0.015), poisson(6, 0.004)
_NEARLY_IDLE = regular(5, 0.002)

_TUNING = (
    Service("slow-start", _TIMER, 4),
    Service("slow-start-unseen", _TIMER, 4, seen=False),
    _reserved(Service("reserved-unseen", _TIMER, 8, allowed=40, seen=False)),
    _reserved(Service("reserved-seen", _REQUESTS, 2, STARTUP)),
    Service("liveness-only", _REQUESTS, 3, LIVENESS, allowed=20),
    Service("liveness-only-unseen", _TIMER, 3, LIVENESS, seen=False),
    Service("waits-for-a-database", _TIMER, 2, start_wait=10),
    Service("rare-job", _REQUESTS, 0.5, rare_job=0.6),
    Service("rare-job-on-two-threads", _TIMER, 0.5, threads=2, rare_job=0.25),
    Service("idle-with-a-rare-job", _NEARLY_IDLE, 0.2, READINESS, rare_job=0.15),
    Service("no-probes", _TIMER, 0.3, None, seen=False),
    Service("unlimited", _TIMER, 3, limit=None),
    Service("unlimited-unseen", _REQUESTS, 2, STARTUP, seen=False, limit=None),
    Service("unlimited-rare-job", _REQUESTS, 0.3, rare_job=0.4, limit=None),
    Service("unlimited-idle", _NEARLY_IDLE, 1, request=200, limit=None),
    Service("job-with-a-deadline", regular(1.1, 0.03), 1, None, request=500, deadline=600),
)

# Never use these to tune the method. Once they are, replace them.
_HELD_OUT = (
    Service("parallel-start", varied(poisson(4, 0.005)), 5, STARTUP, allowed=25, threads=2),
    Service("short-probe-unseen", poisson(3, 0.009), 2.5, allowed=15, seen=False),
    _reserved(Service("reserved-with-waits", regular(0.37, 0.011), 1.5, start_wait=4), 1500),
    _reserved(Service("reserved-rare-job", poisson(5, 0.003), 1, rare_job=0.09, seen=False)),
    Service("long-rare-job", regular(0.83, 0.02), 1, LIVENESS, rare_job=2.5, request=1500),
    Service("two-timers", together(regular(0.29, 0.004), regular(7.3, 0.07)), 3, allowed=50),
    Service("unlimited-pairs", poisson(2, 0.007, at_once=2), 3, threads=2, seen=False, limit=None),
    Service("unlimited-late-job", _NEARLY_IDLE, 2, LIVENESS, rare_job=1.2, request=600, limit=None),
)

SERVICES = (*_TUNING, *(each._replace(held_out=True) for each in _HELD_OUT))
