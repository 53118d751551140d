"""Made-up histories that end at a fixed time, in a real Prometheus whose clock stands there."""

import contextlib
from datetime import UTC, datetime
from unittest import mock
from urllib.parse import urlencode, urlsplit

from tests.history import made_up
from tests.plan.week import MIB, Week
from tests.support.programs import get
from tests.support.prometheus import Prometheus, gateway

# Within a step, as most moments are.
NOW = datetime(2025, 1, 15, 12, 7, 20, tzinfo=UTC).timestamp()


@contextlib.contextmanager
def at_a_fixed_time(make_history, directory):
    """Yields the URL. The commands ask Prometheus for the time, and name it in other queries."""
    with mock.patch.object(made_up, "time", mock.Mock(time=lambda: NOW)):
        make_history().write_blocks(directory)

    with Prometheus(directory) as server:

        def with_time(request):
            if (path := urlsplit(request.path).path) != "/api/v1/query":
                return None
            form = urlencode({"time": NOW} | request.form).encode()
            return get(server.url + path, data=form)[::2]

        with gateway(server.url, with_time) as url:
            yield url


def repository_hours():
    """Three hours of the workloads in e2e/shop and in store/."""
    made = Week()

    def replica(name, need, limit, request, container="app", **more):
        first = len(made.series)
        more = {"usage": 0.05, "memory": 20 * MIB} | more
        made.replica(name, made.hours(3, 0), lambda _: need, limit, request, **more)
        for _, labels, *_ in made.series[first:]:
            labels |= {key: container for key in ("container", "name") if key in labels}

    replica("checkout-a", 0.25, 0.1, 0.1, qos="Guaranteed", memory_limit=32 * MIB)
    replica("cart-1", 0.15, 0.1, 0.02, kind="StatefulSet")
    replica("cart-2", 0.26, 0.1, 0.02, kind="StatefulSet")
    replica("export-a", 0.22, 0.1, 0.04, kind="CronJob")
    replica("mail-a", 0.31, 0.1, 0.01, namespace="backoffice")
    replica("search-a", 0.31, 0.1, 0.01, "proxy", namespace="backoffice")

    store = {"namespace": "store"}
    replica("queue-a", 0.6, 0.2, 0.1, **store)
    replica("sized-a", 0.6, 0.2, 0.1, **store)
    replica("meshed-a", 0.4, 0.1, 0.05, "proxy", **store)
    replica("pinned-a", 1.4, 1, 1, qos="Guaranteed", kind="StatefulSet", **store)
    replica("loop-a", None, 0.1, 0.1, usage=0.1, **store)
    replica("java-a", 0.4, 4, 2, memory=200 * MIB, memory_limit=2048 * MIB, **store)
    replica("free-a", 0.4, None, 0.1, **store)
    replica(
        "killed-a", 0.1, 0.2, 0.05, memory=100 * MIB, memory_limit=128 * MIB, oom_kills=2, **store
    )
    replica("ratio-a", 0.6, 0.2, 0.1, namespace="fenced")
    replica("capped-a", 0.9, 0.2, 0.1, namespace="fenced")

    pod = store | {"pod": "shared-a"}
    owner = {"workload": "shared", "workload_kind": "Deployment", "qos": "Burstable"}
    for name, labels, value in [
        ("pod_info", pod | owner, 1),
        ("pod_cpu_limit_cores", pod, 0.2),
        ("pod_cpu_significant_throttle_ratio", pod, 0.4),
        ("pod_cpu_throttle_cause", pod | {"cause": "pod_quota"}, 1),
        ("pod_cpu_worst_quota_cores", pod | {"level": "pod"}, 0.2),
        ("pod_cpu_recommended_limit_cores", pod, 0.6),
        ("container_cpu_usage_seconds_total", pod | {"container": "app"}, 1),
    ]:
        made.add(f"throttlewatch_{name}", labels, value, made.hours(3, 0))
    return made
