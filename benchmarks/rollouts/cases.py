"""A seeded generator of workloads, their surroundings and a change."""

import json
import math
from dataclasses import dataclass
from random import Random

from benchmarks.rollouts import policies
from benchmarks.rollouts.templates import RESOURCES, Json, changed, pod_spec, quantity, total

NAME = "web"
_ZONE, _HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
_TAINT = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}
# Cases take these in turn, so that a small sample has each. Others join by chance.
_OBSTACLES = (
    *("quota", "room", "LimitRange", "anti-affinity", "spread", "host port"),
    *("quota", "room", "LimitRange", "affinity", "claim"),
)


@dataclass(frozen=True)
class Case:
    """A namespace and a node pool of this name, with a workload before and after a change."""

    name: str
    summary: str
    surroundings: list[Json]  # there before the workload
    policies: list[Json]  # added once it runs
    before: Json
    after: Json


def generate(seed: int, number: int, attempt: int = 0) -> Case:
    random = Random(f"{seed}/{number}/{attempt}")
    obstacles = {_OBSTACLES[number % len(_OBSTACLES)]}
    obstacles |= {each for each in _OBSTACLES if random.random() < 0.06}
    return _Builder(random, f"case-{number:03}-{attempt}", obstacles).build()


def _selector(app: str) -> Json:
    return {"matchLabels": {"app": app}}


def _required(kind: str, term: Json) -> Json:
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


class _Builder:
    def __init__(self, random: Random, name: str, obstacles: set[str]) -> None:
        self.random, self.name, self.obstacles = random, name, obstacles
        [self.kind] = random.choices(["Deployment", "StatefulSet", "DaemonSet"], [15, 2, 3])
        self.spec: Json = pod_spec(random) | {"nodeSelector": {"pool": name}}
        self.workload: Json = {}
        self.notes: list[str] = []
        self.pods: list[Json] = []
        self.volumes: list[Json] = []
        zones = "abc"[: random.choice([1, 2, 2, 3, 3])]
        self.nodes = [self._node(n, zones[n % len(zones)]) for n in range(random.randint(2, 5))]
        self.usable = list(self.nodes)  # where the workload's pods can go
        self.replicas = random.choice([1, 2, 2, 3, 3, 4, 5, 6])

    def build(self) -> Case:
        self._neighbors()
        for obstacle, add in {
            "affinity": self._affinity,
            "anti-affinity": self._anti_affinity,
            "host port": self._host_port,
            "spread": self._spread,
            "claim": self._claim,
        }.items():
            if obstacle in self.obstacles:
                add()
        if self.kind == "DaemonSet":
            self.replicas = len(self.usable)
        if "quota" in self.obstacles and self._chance(0.2):
            self.spec["priorityClassName"] = policies.PRIORITY_CLASS
        new, resource, change = changed(self.random, self.spec)
        defaults, early, late = self._limit_ranges(new, resource)
        self._size_nodes(new, resource, defaults)
        if "quota" in self.obstacles:
            late += self._quotas(new, resource, defaults)
        strategy = self._strategy()
        words = [f"{self.kind} of {self.replicas} on {len(self.nodes)} nodes", json.dumps(strategy)]
        return Case(
            self.name,
            "; ".join([*words, *self.notes, f"change: {change}"]),
            [*self.nodes, *self.volumes, *self.pods, *early],
            late,
            self._workload(self.spec, strategy),
            self._workload(new, strategy),
        )

    def _chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def _object(self, kind: str, name: str, spec: Json, **metadata: object) -> Json:
        if kind not in ("Node", "PersistentVolume"):
            metadata.setdefault("namespace", self.name)
        version = "apps/v1" if kind == self.kind else "v1"
        metadata["name"] = name
        return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}

    def _node(self, number: int, zone: str) -> Json:
        name = f"{self.name}-n{number}"
        return self._object("Node", name, {}, labels={"pool": self.name, _HOST: name, _ZONE: zone})

    def _pod(self, app: str, node: Json, namespace: str = "") -> Json:
        """Adds another pod to the node, and returns its spec."""
        amounts = {"cpu": f"{self.random.choice([100, 250, 700])}m", "memory": "256Mi"}
        resources = {"requests": amounts, "limits": amounts}
        spec: Json = {
            "nodeName": node["metadata"]["name"],
            "containers": [{"name": app, "image": f"{app}:1", "resources": resources}],
        }
        name, namespace = f"{app}-{len(self.pods)}", namespace or self.name
        self.pods.append(self._object("Pod", name, spec, namespace=namespace, labels={"app": app}))
        return spec

    def _neighbors(self) -> None:
        for node in self.nodes:
            if self._chance(0.35):
                # The same label in another namespace must not count for affinity or spread.
                app, namespace = self.random.choice([("other", ""), (NAME, "others")])
                self._pod(app, node, namespace and f"{self.name}-{namespace}")
        if self._chance(0.5 if "spread" in self.obstacles else 0.25):
            self.nodes[-1]["spec"]["taints"] = [_TAINT]
            if self._chance(0.3):
                self.spec["tolerations"] = [{"key": _TAINT["key"], "operator": "Exists"}]
                self.notes.append("a tolerated taint")
            else:
                self.usable.pop()
                self.notes.append("a tainted node")

    def _topology(self) -> str:
        return _HOST if self.kind == "DaemonSet" else self.random.choice([_HOST, _HOST, _ZONE])

    def _by_revision(self, probability: float) -> Json:
        label = "pod-template-hash" if self.kind == "Deployment" else "controller-revision-hash"
        return {"matchLabelKeys": [label]} if self._chance(probability) else {}

    def _one_pod_each(self, key: str) -> None:
        domains = len({node["metadata"]["labels"][key] for node in self.usable})
        most = max(1, domains - self.random.choice([0, 0, 0, 1]))
        shared = len(self.obstacles & {"anti-affinity", "host port"}) > 1
        self.replicas = min(self.replicas, most) if shared else most

    def _affinity(self) -> None:
        key, app = self._topology(), self.random.choice(["cache", "cache", NAME])
        if self.kind == "DaemonSet":
            app = "cache"
        else:
            self.usable = self.usable[: self.random.choice([1, 2])] if key == _HOST else self.usable
        if app == "cache":
            for node in self.usable[: None if key == _HOST else 2]:
                self._pod(app, node)
        term = {"topologyKey": key, "labelSelector": _selector(app)}
        self.spec.setdefault("affinity", {}).update(_required("podAffinity", term))
        self.notes.append(f"affinity to {app} by {key}")

    def _anti_affinity(self) -> None:
        key = self._topology()
        term = {"topologyKey": key, "labelSelector": _selector(NAME)}
        if len(self.usable) > 2 and self.kind != "DaemonSet" and self._chance(0.3):
            self._pod("loner", self.usable.pop())["affinity"] = _required(
                "podAntiAffinity", term | {"topologyKey": _HOST}
            )
            self.notes.append("another pod's anti-affinity")
        term |= self._by_revision(0.15)
        self.spec.setdefault("affinity", {}).update(_required("podAntiAffinity", term))
        self._one_pod_each(key)
        self.notes.append(f"anti-affinity by {key}{' and revision' * ('matchLabelKeys' in term)}")

    def _host_port(self) -> None:
        port = {"containerPort": 8080, "hostPort": 8080}
        sidecars = [each for each in self.spec.get("initContainers", []) if "restartPolicy" in each]
        holder = self.random.choice([*self.spec["containers"], *sidecars])
        on_host = self._chance(0.25)
        holder["ports"] = [{"containerPort": 8080} if on_host else port]
        self.spec |= {"hostNetwork": True} if on_host else {}
        self.notes.append(f"{'hostNetwork' if on_host else 'hostPort'} in {holder['name']}")
        if len(self.usable) > 2 and self.kind != "DaemonSet" and self._chance(0.4):
            protocol = self.random.choice(["TCP", "UDP"])
            node = self.usable.pop() if protocol == "TCP" else self.usable[-1]
            other = self._pod("ingress", node, f"{self.name}-others")
            other["containers"][0]["ports"] = [port | {"protocol": protocol}]
            self.notes.append(f"another pod on that port with {protocol}")
        self._one_pod_each(_HOST)

    def _spread(self) -> None:
        key = _HOST if self.kind == "DaemonSet" else self.random.choice([_ZONE, _ZONE, _HOST])
        rule: Json = {"topologyKey": key, "maxSkew": self.random.choice([1, 1, 1, 2])}
        rule |= self._by_revision(0.2)
        if self._chance(0.2):
            rule["nodeTaintsPolicy"] = "Honor"
        if key == _ZONE and self.nodes[-1] not in self.usable and self._chance(0.7):
            self.nodes[-1]["metadata"]["labels"][_ZONE] = "d"
            self.notes.append("a zone that takes no pod")
        if key == _ZONE and self._chance(0.2):
            del self.nodes[0]["metadata"]["labels"][_ZONE]
            self.notes.append("a node without a zone")
        every, open_ = (
            {node["metadata"]["labels"].get(key) for node in nodes} - {None}
            for nodes in (self.nodes, self.usable)
        )
        if self._chance(0.45):
            rule["minDomains"] = len(every) + 1
        if "minDomains" in rule or every != open_:
            # A domain that takes no pod caps each of the others at maxSkew.
            most = len(open_) * rule["maxSkew"] - self.random.choice([0, 0, 0, 1])
            self.replicas = max(1, min(most, 6))
        self.notes.append(f"spread {json.dumps(rule)}")
        rule |= {"whenUnsatisfiable": "DoNotSchedule", "labelSelector": _selector(NAME)}
        self.spec["topologySpreadConstraints"] = [rule]

    def _claim(self) -> None:
        shared = self.kind == "DaemonSet" or self._chance(0.2)
        mode = "ReadWriteMany" if shared else "ReadWriteOncePod"
        size = {"storage": "1Gi"}
        spec = {"accessModes": [mode], "resources": {"requests": size}, "storageClassName": ""}
        if self.kind == "StatefulSet":
            self.workload["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": spec}]
            names = [f"data-{NAME}-{number}" for number in range(self.replicas)]
        else:
            names, self.replicas = ["data"], self.replicas if shared else 1
            self.spec["volumes"] = [
                {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
            ]
        for name in names:
            volume = f"{self.name}-{name}"
            disk = {"accessModes": [mode], "capacity": size}
            disk["csi"] = {"driver": "disk.example.com", "volumeHandle": volume}
            bound = {"pv.kubernetes.io/bind-completed": "yes"}
            self.volumes += [
                self._object("PersistentVolume", volume, disk),
                self._object(
                    "PersistentVolumeClaim", name, spec | {"volumeName": volume}, annotations=bound
                ),
            ]
        self.notes.append(f"a {mode} claim")

    def _limit_ranges(self, new: Json, resource: str) -> tuple[Json, list[Json], list[Json]]:
        """The defaults, what is there from the start, and what is added later."""
        bounded = "LimitRange" in self.obstacles
        defaults = policies.random_defaults(self.random) if self._chance(0.15 + bounded / 3) else {}
        rules = [policies.default_rule(defaults)] if defaults else []
        if bounded:
            rule = policies.bounding_rule(self.random, new, resource, defaults)
            rules = [each for each in rules if each["type"] != rule["type"]] + [rule]
        if not rules:
            return {}, [], []
        made = [self._object("LimitRange", "range", {"limits": rules})]
        late = self._chance(0.6 if bounded else 0.2)
        self.notes.append(f"{'later ' * late}LimitRange {json.dumps(rules)}")
        return (defaults, [], made) if late else (defaults, made, [])

    def _quotas(self, new: Json, resource: str, defaults: Json) -> list[Json]:
        others = [pod["spec"] for pod in self.pods if pod["metadata"]["namespace"] == self.name]
        specs = [
            policies.quota_spec(
                self.random, (self.spec, new), resource, defaults, self.replicas, others
            )
            for _ in range(2 if self._chance(0.12) else 1)
        ]
        self.notes += [f"ResourceQuota {json.dumps(spec)}" for spec in specs]
        return [self._object("ResourceQuota", f"cap-{n}", spec) for n, spec in enumerate(specs)]

    def _size_nodes(self, new_spec: Json, resource: str, defaults: Json) -> None:
        crowded = "affinity" in self.obstacles or ("spread" in self.obstacles and self._chance(0.5))
        tight = self.random.choice([resource] * 8 + ["pods", *RESOURCES])
        tight = tight if crowded or "room" in self.obstacles else ""
        each = math.ceil(self.replicas / len(self.usable))

        def size(spec: Json, defaults: Json) -> int:
            return 1 if tight == "pods" else total(spec, "requests", tight, defaults)

        def room() -> int:
            old, new = size(self.spec, defaults), size(new_spec, defaults)
            now = each * old
            needs = [now, now, now + new, now + new, each * new, each * new, now - old + new]
            return max(now, self.random.choice(needs) - self.random.choice([0, 1]), 1)

        common = room() if tight and self._chance(0.6) else 0
        rooms = []
        for node in self.nodes:
            amounts = {"cpu": "64", "memory": "128Gi", "pods": "110"}
            if tight:
                rooms.append(common or room())
                name = node["metadata"]["name"]
                others = [pod["spec"] for pod in self.pods if pod["spec"]["nodeName"] == name]
                amount = rooms[-1] + sum(size(spec, {}) for spec in others)
                amounts[tight] = str(amount) if tight == "pods" else quantity(tight, amount)
            ready = [{"type": "Ready", "status": "True"}]
            node["status"] = {"capacity": amounts, "allocatable": amounts, "conditions": ready}
        if tight:
            sizes = f"{size(self.spec, defaults)} then {size(new_spec, defaults)}"
            self.notes.append(f"room for {tight} {rooms}, a pod takes {sizes}")

    def _strategy(self) -> Json:
        choice = self.random.choice
        if self.kind == "StatefulSet":
            return {"podManagementPolicy": choice(["OrderedReady", "OrderedReady", "Parallel"])}
        if self.kind == "DaemonSet":
            step = choice([1, 1, 2, "10%", "50%"])
            surge, unavailable = choice([(step, 0), (0, step)])
            rolling = {"maxSurge": surge, "maxUnavailable": unavailable}
            return {"updateStrategy": {"rollingUpdate": rolling}} if self._chance(0.8) else {}
        if self._chance(0.35):
            return choice([{}, {}, {}, {"strategy": {"type": "Recreate"}}])
        surge = choice([0, 1, 1, 1, 2, "25%", "50%", "100%"])
        unavailable = choice([0, 0, 0, "0%", "10%", "25%", "50%", 1] if surge else [1, 2, "10%"])
        return {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}

    def _workload(self, pod: Json, strategy: Json) -> Json:
        template = {"metadata": {"labels": {"app": NAME}}, "spec": pod}
        spec = {"selector": _selector(NAME), "template": template, **strategy, **self.workload}
        count = {} if self.kind == "DaemonSet" else {"replicas": self.replicas}
        return self._object(self.kind, NAME, spec | count)
