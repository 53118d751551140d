"""What the objects of one namespace say about its rollout."""

from dataclasses import dataclass

from benchmarks.rollouts.templates import Json


def _scheduler_refusal(pod: Json) -> str:
    conditions = pod["status"].get("conditions", [])
    return next(
        (each["message"] for each in conditions if each.get("reason") == "Unschedulable"), ""
    )


def _observed(controller: Json) -> bool:
    return bool(
        controller["status"].get("observedGeneration") == controller["metadata"]["generation"]
    )


@dataclass(frozen=True)
class State:
    """A workload with its ReplicaSets and its pods, at one moment."""

    kind: str
    workload: Json
    replica_sets: list[Json]
    pods: list[Json]

    @property
    def _running(self) -> list[Json]:
        return [pod for pod in self.pods if pod["status"]["phase"] == "Running"]

    @property
    def calm(self) -> bool:
        """Each pod runs or was turned down by the scheduler, and the controllers know it."""
        status, running = self.workload["status"], self._running
        if self.kind == "DaemonSet":
            known = status["numberReady"] == len({pod["spec"]["nodeName"] for pod in running})
        else:
            counts = status.get("replicas", 0), status.get("availableReplicas", 0)
            known = counts == (len(self.pods), len(running))
        return (
            known
            and all(map(_observed, [self.workload, *self.replica_sets]))
            and all(self._lacks(each) >= 0 for each in self.replica_sets)
            and not any("deletionTimestamp" in pod["metadata"] for pod in self.pods)
            and all(pod in running or _scheduler_refusal(pod) for pod in self.pods)
        )

    @property
    def finished(self) -> bool:
        status = self.workload["status"]
        if self.kind == "DaemonSet":
            wanted, updated = status["desiredNumberScheduled"], status.get("updatedNumberScheduled")
        else:
            wanted, updated = self.workload["spec"]["replicas"], status.get("updatedReplicas")
        return self.calm and wanted == updated == len(self._running) == len(self.pods)

    @property
    def progress(self) -> object:
        """Stays the same when a Pending pod is replaced by another."""
        sizes = {each["metadata"]["uid"]: each["spec"]["replicas"] for each in self.replica_sets}
        return sizes, {pod["metadata"]["uid"] for pod in self._running}, len(self.pods)

    @property
    def short_of_pods(self) -> list[Json]:
        return [each for each in self.replica_sets if self._lacks(each) > 0]

    @property
    def unschedulable(self) -> list[Json]:
        """Only of the newest revision: to replace an older pod could itself end a stall."""
        if self.kind == "Deployment":
            revision = "deployment.kubernetes.io/revision"
            newest = max(
                self.replica_sets, key=lambda s: int(s["metadata"]["annotations"][revision])
            )
            label = "pod-template-hash"
            value = newest["metadata"]["labels"][label]
        elif self.kind == "StatefulSet":
            label, value = "controller-revision-hash", self.workload["status"]["updateRevision"]
        else:
            label = "pod-template-generation"
            value = self.workload["metadata"]["annotations"][
                "deprecated.daemonset.template.generation"
            ]
        pending = (pod for pod in self.pods if pod not in self._running)
        return [pod for pod in pending if pod["metadata"]["labels"][label] == value]

    @property
    def scheduler_says(self) -> str:
        messages = (_scheduler_refusal(pod) for pod in self.pods if pod not in self._running)
        return next(messages, "").partition(" preemption:")[0]

    def _lacks(self, replica_set: Json) -> int:
        owners = [pod["metadata"]["ownerReferences"][0]["uid"] for pod in self.pods]
        return int(replica_set["spec"]["replicas"]) - owners.count(replica_set["metadata"]["uid"])
