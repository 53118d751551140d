"""Plays a case on a real control plane, and tells how its rollout ends.

No timeout decides an outcome. A rollout has stalled when its state is the same after each party
was made to try again: the quota controller, the workload's controller and the scheduler.
"""

import itertools
import os
import subprocess
import time
from collections import defaultdict
from functools import partial
from typing import Any, Literal, NamedTuple

from benchmarks.rollouts.cases import NAME, Case
from benchmarks.rollouts.policies import PRIORITY_CLASS
from benchmarks.rollouts.state import State
from benchmarks.rollouts.templates import Json, difference
from tests.support.daemon import clean_environment
from tests.support.programs import eventually, need

_APPS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")
_GIVE_UP_SECONDS = 300  # then the run fails; it is never taken for a stall
_REFUSALS = (403, 422)


class Outcome(NamedTuple):
    """How a rollout ended, with Kubernetes' own words."""

    result: Literal["finished", "stalled", "refused"]
    by: str = ""
    said: str = ""


def _path(kind: str, namespace: str | None = None) -> str:
    group = "/apis/apps/v1" if kind in _APPS else "/api/v1"
    return f"{group}{f'/namespaces/{namespace}' if namespace else ''}/{kind.lower()}s"


def _many(number: int) -> str:
    """Odd, because the API server rewrites 1000 as 1k."""
    return str(2 * number + 1)


class Stage:
    """A control plane, and a copy of its objects that watches keep up to date."""

    def __init__(self, plane: Any) -> None:
        self.plane = plane
        self._objects: dict[tuple[str, str], dict[str, Json]] = defaultdict(dict)
        for kind in (*_APPS, "Pod", "ResourceQuota"):
            plane.watch(_path(kind), partial(self._note, kind))
        # With the priority of all other pods, so that nothing is preempted.
        self.priority_class = plane.request(
            "POST",
            "/apis/scheduling.k8s.io/v1/priorityclasses",
            {"metadata": {"name": PRIORITY_CLASS}, "value": 0},
        )

    def _note(self, kind: str, change: str, item: Json) -> None:
        known = self._objects[kind, item["metadata"]["namespace"]]
        if change == "DELETED":
            known.pop(item["metadata"]["name"], None)
        else:
            known[item["metadata"]["name"]] = item

    def watched(self, kind: str, namespace: str) -> list[Json]:
        return list(self._objects[kind, namespace].values())

    def listed(self, kind: str, namespace: str | None, query: str = "") -> list[Json]:
        reply = self.plane.request("GET", _path(kind, namespace) + query)
        for item in reply["items"]:
            item["metadata"].pop("managedFields", None)
        return [{"apiVersion": reply["apiVersion"], "kind": kind} | each for each in reply["items"]]


class Rollout:
    """One case on the stage."""

    def __init__(self, stage: Stage, case: Case) -> None:
        self._stage, self._plane, self._case = stage, stage.plane, case
        self._kind = case.before["kind"]
        self._url = f"{_path(self._kind, case.name)}/{NAME}"
        self._namespaces = (case.name, f"{case.name}-others")
        self._pool = f"?labelSelector=pool={case.name}"
        self._generation = 0
        self._nudges = itertools.count(100)
        self._object_refused = False

    def set_up(self) -> bool:
        """Whether the case is valid, and its workload rolled out in full before the change."""
        for namespace in self._namespaces:
            self._plane.namespace(namespace)
        if not all(map(self._create, [*self._case.surroundings, self._case.before])):
            return False
        if not self._rest().finished or not all(map(self._create, self._case.policies)):
            return False
        self._await_quotas(self._case.name, self._case.policies)
        return True

    def dump(self) -> list[Json]:
        listed = self._stage.listed
        kinds = ("Pod", "ResourceQuota", "LimitRange", "PersistentVolumeClaim")
        return [
            *listed("Node", None, self._pool),
            *(each for kind in kinds for each in listed(kind, self._case.name)),
            *listed("Pod", self._namespaces[1]),
            self._stage.priority_class,
        ]

    def change(self) -> Outcome:
        if said := self._send_change():
            self._object_refused = True
            return Outcome("refused", "validation of the workload", said)
        state = self._settle()
        if state.finished:
            return Outcome("finished")
        if said := self._refusal_in_an_empty_namespace():
            return Outcome("refused", "admission of its pods", said)
        return self._stall(state)

    def fix(self, commands: list[str]) -> Outcome:
        """Run the commands as printed, on the rollout that failed."""
        environment = clean_environment(
            PATH=f"{os.path.dirname(need('kubectl'))}:{os.environ['PATH']}",
            KUBECONFIG=str(self._plane.kubeconfig),
            KUBECACHEDIR=str(self._plane.directory / "cache"),
        )
        for command in commands:
            ran = subprocess.run(
                command, shell=True, env=environment, capture_output=True, text=True
            )
            if ran.returncode:
                return Outcome("refused", "the command", ran.stderr.strip())
        generation = self._plane.request("GET", self._url)["metadata"]["generation"]
        untouched, self._generation = generation == self._generation, generation
        # A fix either makes way for the refused change, or sets other values in its place.
        if self._object_refused and (said := self._send_change()) and untouched:
            return Outcome("refused", "validation of the workload", said)
        state = self._settle()
        return Outcome("finished") if state.finished else self._stall(state)

    def tear_down(self) -> None:
        """The scheduler looks at every node for every pod, so leave it none of ours."""
        self._plane.send("DELETE", self._url)
        self._plane.request("DELETE", _path("ReplicaSet", self._case.name))
        for namespace in self._namespaces:
            self._plane.request("DELETE", _path("Pod", namespace), {"gracePeriodSeconds": 0})
        self._plane.request("DELETE", _path("Node") + self._pool)

    def _refusal(self, method: str, path: str, body: Json) -> str:
        status, reply = self._plane.send(method, path, body)
        if status in _REFUSALS:
            return str(reply["message"])
        if status >= 300:
            raise RuntimeError(f"{method} {path}: {reply}")
        if reply["kind"] == self._kind:
            self._generation = reply["metadata"]["generation"]
        return ""

    def _create(self, item: Json) -> bool:
        path = _path(item["kind"], item["metadata"].get("namespace"))
        if self._refusal("POST", path, item):
            return False
        path += f"/{item['metadata']['name']}"
        if item["kind"] == "Node":  # it starts with the not-ready taint
            self._plane.request("PATCH", path, {"spec": {"taints": item["spec"].get("taints")}})
        elif item["kind"] == "PersistentVolumeClaim":
            self._plane.request("PATCH", f"{path}/status", {"status": {"phase": "Bound"}})
        return True

    def _send_change(self) -> str:
        return self._refusal("PATCH", self._url, difference(self._case.before, self._case.after))

    def _pod_refusal(self, namespace: str, owner: Json) -> str:
        pod = {"metadata": {"name": "probe"}, "spec": owner["spec"]["template"]["spec"]}
        return self._refusal("POST", f"{_path('Pod', namespace)}?dryRun=All", pod)

    def _refusal_in_an_empty_namespace(self) -> str:
        namespace = f"{self._case.name}-empty"
        self._plane.namespace(namespace)
        rules = [
            each | {"metadata": {"name": each["metadata"]["name"], "namespace": namespace}}
            for each in (*self._case.surroundings, *self._case.policies)
            if each["kind"] in ("LimitRange", "ResourceQuota")
        ]
        for rule in rules:
            self._create(rule)
        self._await_quotas(namespace, rules)
        return self._pod_refusal(namespace, self._case.after)

    def _stall(self, state: State) -> Outcome:
        if said := state.scheduler_says:
            return Outcome("stalled", "the scheduler", said)
        if said := self._pod_refusal(self._case.name, state.workload):
            return Outcome("stalled", "admission of its pods", said)
        return Outcome("stalled", "its controller", str(state.workload["status"]))

    def _state(self, *, listed: bool = False) -> State:
        read, name = self._stage.listed if listed else self._stage.watched, self._case.name
        return State(
            self._kind,
            read(self._kind, name)[0],
            read("ReplicaSet", name) if self._kind == "Deployment" else [],
            [pod for pod in read("Pod", name) if "ownerReferences" in pod["metadata"]],
        )

    def _await_calm(self) -> State:
        def calm() -> State | None:
            state = self._state()
            current = state.workload["metadata"]["generation"] >= self._generation
            return state if current and state.calm else None

        found: State = eventually(calm, _GIVE_UP_SECONDS)
        return found

    def _await_quotas(self, namespace: str, written: list[Json], nudge: int | None = None) -> None:
        def counted() -> bool:
            quotas = self._stage.watched("ResourceQuota", namespace)
            return len(quotas) == sum(each["kind"] == "ResourceQuota" for each in written) and all(
                each["status"]["hard"] == each["spec"]["hard"]
                and (nudge is None or each["spec"]["hard"]["count/pods"] == _many(nudge))
                for each in quotas
            )

        eventually(counted, _GIVE_UP_SECONDS)

    def _nudge(self) -> None:
        """Changes without effect, which make the controllers work now and say that they have."""
        nudge, namespace = next(self._nudges), self._case.name
        quotas = self._stage.watched("ResourceQuota", namespace)
        for quota in quotas:
            path = f"{_path('ResourceQuota', namespace)}/{quota['metadata']['name']}"
            self._plane.request("PATCH", path, {"spec": {"hard": {"count/pods": _many(nudge)}}})
        self._await_quotas(namespace, quotas, nudge)
        reply = self._plane.request("PATCH", self._url, {"spec": {"revisionHistoryLimit": nudge}})
        self._generation = reply["metadata"]["generation"]

    def _wake_replica_sets(self, state: State) -> bool:
        """Whether one lacks a pod that would now be admitted. It may be backing off."""
        namespace, woken = self._case.name, False
        for each in state.short_of_pods:
            if not self._pod_refusal(namespace, each):
                path = f"{_path('ReplicaSet', namespace)}/{each['metadata']['name']}"
                note = {"annotations": {"nudge": str(next(self._nudges))}}
                self._plane.request("PATCH", path, {"metadata": note})
                woken = True
        return woken

    def _rest(self) -> State:
        """Wait until the rollout has finished, or no controller has a step left."""
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        while not (state := self._await_calm()).finished:
            if time.monotonic() > deadline:
                raise RuntimeError(f"{self._case.name} does not settle: {self._case.summary}")
            time.sleep(0.2)  # only saves requests while it moves by itself
            if self._await_calm().progress != state.progress:
                continue
            self._nudge()
            self._await_calm()
            now = self._state(listed=True)
            if now.calm and now.progress == state.progress and not self._wake_replica_sets(now):
                return now
        return state

    def _settle(self) -> State:
        """A Pending pod may be in the scheduler's backoff, but its replacement is tried at once."""
        earlier, state = None, self._rest()
        while not state.finished and state.progress != earlier:
            for pod in state.unschedulable:
                meta = pod["metadata"]
                # Not if it has been scheduled since.
                unchanged = {
                    "preconditions": {key: meta[key] for key in ("uid", "resourceVersion")}
                }
                path = f"{_path('Pod', self._case.name)}/{meta['name']}"
                self._plane.send("DELETE", path, unchanged)
            earlier, state = state.progress, self._rest()
        return state
