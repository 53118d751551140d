"""A seeded fleet on one node: what its daemon sees, what Prometheus kept, and what Git holds."""

import random
from typing import NamedTuple

from tests.history.made_up import History
from tests.plan.test_hard_cases import hpa
from tests.support import manifests as make
from tests.support.pods import raw_pod, resources
from tests.support.scene import Scene
from throttlewatch.demand.profile import Profile, Subject

FROM_LIMIT = {"name": "GOMAXPROCS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}
# What only the files or the cluster show.
SECRETS = (None, None, None, "hpa", "default-limit", "maximum", "full-quota", "gomaxprocs")
STATES = ("bursty", "bursty", "bursty", "hidden", "saturated", "doubtful", "unprofiled", "calm")


class Drawn(NamedTuple):
    """A Deployment, in a namespace of the same name."""

    name: str
    values: dict  # by container: its request and limit in millicores
    guaranteed: bool
    replicas: list  # for each, by container: its state and the limit that it needs
    is_young: bool
    secret: str | None

    @property
    def pods(self):
        return [f"{self.name}-1-{index}" for index in range(len(self.replicas))]

    def states(self, container):
        return {each[container][0] for each in self.replicas}

    def resources(self, container):
        request, limit = self.values[container]
        memory = "1Gi" if self.guaranteed else "64Mi"
        return resources((f"{request}m", memory), (f"{limit}m", "1Gi"))

    def manifests(self):
        env = [FROM_LIMIT] if self.secret == "gomaxprocs" else []
        made = make.deployment(self.name, len(self.replicas))
        made["spec"]["template"]["spec"]["containers"] = [
            make.container(name=each, resources=self.resources(each), env=env)
            for each in self.values
        ]
        requests, limits = zip(*self.values.values(), strict=True)
        beside = {
            "hpa": [hpa(self.name, minReplicas=1)],
            "default-limit": [make.limit_range(default={"cpu": "50"})],
            "maximum": [make.limit_range(max={"cpu": f"{max(limits)}m"})],
            "full-quota": [
                make.quota(hard={"cpu": f"{sum(requests) * (len(self.replicas) + 1)}m"})
            ],
        }
        found = [made, *beside.get(self.secret, [])]
        for each in found:
            each["metadata"]["namespace"] = self.name
        return found


def draw(seed, count):
    rng = random.Random(seed)

    def workload(index):
        guaranteed, values = rng.random() < 0.35, {}
        for name in ("app", "side")[: rng.choice([1, 1, 2])]:
            limit = rng.choice([100, 200, 250, 500, 1000, 1000, 2000])
            values[name] = limit if guaranteed else limit // rng.choice([1, 2, 5]), limit
        replicas = [
            {
                name: (rng.choice(STATES), round(limit * rng.uniform(1.3, 5), -1))
                for name, (_, limit) in values.items()
            }
            for _ in range(rng.choice([1, 1, 2, 3]))
        ]
        is_young, secret = rng.random() < 0.12, rng.choice(SECRETS)
        return Drawn(f"w{index}", values, guaranteed, replicas, is_young, secret)

    return [workload(index) for index in range(count)]


def node_with(fleet):
    """A real monitor, on made-up counters and profiles."""
    scene, profiles = Scene(), {}
    scene.set_pods(*(_pod(each, pod) for each in fleet for pod in each.pods))
    for each in fleet:
        for pod, containers in zip(each.pods, each.replicas, strict=True):
            for order, (name, (state, needed)) in enumerate(containers.items()):
                limit = each.values[name][1]
                throttled = {"calm": 0, "saturated": 10}.get(state, 5) * (1 - order / 10)
                used = limit / 1000 * (1 if state == "saturated" else 0.4)
                scene.add(pod, name, limit, (10, throttled), cores=used)
                profiles[pod, name] = _profile(state, limit / 1000, used, needed / 1000)
    for _ in range(11):
        scene.step(30)
    for pod in scene.monitor._table.pods:
        for name, series in pod.containers.items():
            series.profile = profiles[pod.named.name, name]
    scene.step(1)
    return scene


def history_of(scene, fleet):
    """The daemon's own scrape, as if nothing had changed for an hour."""
    before = {(s.name, *s.labels.items()): s.value for s in scene.scrape().samples}
    scene.step(30)
    made, young = History(), {each.name for each in fleet if each.is_young}
    for sample in scene.scrape().samples:
        if not sample.name.startswith(("pod_info", "pod_cpu", "container_cpu")):
            continue
        name, labels = f"throttlewatch_{sample.name}", sample.labels | {"instance": "node-1"}
        moments = made.hours(0.02 if labels["namespace"] in young else 2, 0)
        if sample.name == "container_cpu_usage_seconds_total":
            rate = (sample.value - before[sample.name, *sample.labels.items()]) / 30
            for at in moments:
                made.add(name, labels, rate * (at - moments[0]), [at])
        elif not name.endswith("_total"):
            made.add(name, labels, sample.value, moments)
    return made


def _pod(workload, name):
    owned = make.running(name, "node-1", workload.name)["metadata"]
    return raw_pod(
        name,
        {each: workload.resources(each) for each in workload.values},
        namespace=workload.name,
        status={"qosClass": "Guaranteed" if workload.guaranteed else "Burstable"},
        labels=owned["labels"],
        ownerReferences=owned["ownerReferences"],
    )


def _profile(state, limit, used, needed):
    subject = Subject(limit / 10, 0.1, 0.05, throttled=state != "calm")
    seen = Profile(subject, 60, used, 4, 0.5, (), ceiling_cores=2 * needed)
    with_number = seen._replace(limit_cores=needed, request_cores=round(used * 1.1, 2))
    return {
        "bursty": with_number,
        "doubtful": with_number._replace(caveats=("The node was busy.",)),
        "hidden": seen._replace(demand_hidden=True),
        "saturated": seen._replace(demand_hidden=True),
        "calm": seen._replace(limit_cores=round(0.8 * limit, 2), stalled_share=0),
        "unprofiled": None,
    }[state]
