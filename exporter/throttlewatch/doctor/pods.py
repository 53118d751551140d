"""Checks that a pod runs on every node."""

import time
from datetime import datetime

from throttlewatch.doctor.facts import NO_DAEMONSET, Facts
from throttlewatch.doctor.objects import Objects, items_at, labels_of, name_of, ours_among, title_of
from throttlewatch.doctor.result import Result, failed, not_checked, ok
from throttlewatch.kube.client.tunnel import is_ready
from throttlewatch.kube.model.pods import Json
from throttlewatch.kube.model.quantities import format_amount, parse_amounts
from throttlewatch.patch.paths import at
from throttlewatch.text import counted, some

HOST_PATHS = {
    "cgroup": ("hostPaths.cgroup", "/sys/fs/cgroup"),
    "container-logs": ("hostPaths.containerLogs", "/var/log/containers"),
}
_LEVEL = "pod-security.kubernetes.io/enforce"
_MANY_RESTARTS = 3
_NO_POD = "There is no pod."
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_LINUX = {"kubernetes.io/os": "linux"}
_VIRTUAL = {"eks.amazonaws.com/compute-type": "fargate", "type": "virtual-kubelet"}
_OPENSHIFT = {
    "openshift.scc": True,
    "securityContext.seLinuxOptions.type": "container_logreader_t",
}


def daemonset(facts: Facts) -> Result:
    objects = facts.objects
    if why := objects.why_unread("DaemonSet"):
        return not_checked(why)
    if not (own := objects.daemonset):
        return failed("The chart is not installed.", facts.fix.install())
    said = f"{title_of(own)} is installed."
    if others := [title_of(each) for each in objects["DaemonSet"] if each is not own]:
        said += f" There is also {some(others)}. Choose a namespace with --daemon-namespace."
    return ok(said)


def pod_security(facts: Facts) -> Result:
    objects = facts.objects
    if not objects.daemonset:
        return not_checked(objects.why_unread("DaemonSet") or NO_DAEMONSET)
    level = objects.labels_of_namespace(objects.namespace).get(_LEVEL)
    refusal = _refusal(objects) or ""
    is_strict = level in ("baseline", "restricted") and not _is_exempt(objects)
    if is_strict or (not level and "violates PodSecurity" in refusal):
        return failed(
            f"Pod Security forbids host mounts in namespace {objects.namespace}, so it refuses "
            "every new pod. The fix allows them for all pods in that namespace.",
            facts.fix.allow_host_mounts(),
        )
    if "security context constraint" in refusal:
        return failed("OpenShift refuses the pods without an SCC.", facts.fix.values(_OPENSHIFT))
    if _missing_pods(objects) > 0 and (why := objects.why_unread("Event")):
        return not_checked(why)
    return ok("Pod Security allows the host mounts.")


def _is_exempt(objects: Objects) -> bool:
    """The API server's exemptions cannot be read. A pod that is newer than the label shows one."""
    namespace = next(each for each in objects["Namespace"] if name_of(each) == objects.namespace)
    entries = items_at(namespace, "metadata", "managedFields")
    labelled = [each["time"] for each in entries if _LEVEL in str(each.get("fieldsV1"))]
    created = [pod["metadata"]["creationTimestamp"] for pod in objects["Pod"]]
    return bool(labelled and created and max(created) > max(labelled))


def _missing_pods(objects: Objects) -> int:
    wanted = at(objects.daemonset, ("status", "desiredNumberScheduled")) or 0
    return wanted - len(objects["Pod"])


def _refusal(objects: Objects) -> str | None:
    """An Event outlasts its cause."""
    if objects.daemonset and _missing_pods(objects) > 0:
        return next(iter(objects.warnings("FailedCreate", objects.daemonset)), None)
    return None


def image_of(spec: Json) -> str:
    return str(ours_among(spec.get("containers")).get("image"))


def _status(pod: Json) -> Json:
    return ours_among(pod["status"].get("containerStatuses"))


def _waiting(pod: Json) -> Json:
    return at(_status(pod), ("state", "waiting")) or {}


def _keeps_ending(pod: Json) -> bool:
    """Between two crashes it can be ready."""
    ended = at(_status(pod), ("lastState", "terminated", "finishedAt"))
    is_recent = ended and time.time() - datetime.fromisoformat(ended).timestamp() < 3600
    return bool(is_recent and _status(pod).get("restartCount", 0) >= _MANY_RESTARTS)


def image(facts: Facts) -> Result:
    objects = facts.objects
    if not objects.pods:
        return not_checked(objects.why_unread("Pod") or _NO_POD)
    failing = [pod for pod in objects.pods if _waiting(pod).get("reason") in _PULL_FAILURES]
    if not failing:
        if not any(_status(pod).get("imageID") or is_ready(pod) for pod in objects.pods):
            return not_checked("No pod has pulled the image yet.")
        return ok(f"The pods pull {image_of(objects.template)}.")
    wanted, waiting = image_of(failing[0]["spec"]), _waiting(failing[0])
    said = (
        f"{counted(len(failing), 'pod')} cannot pull {wanted}: "
        f"{waiting.get('message') or waiting['reason']}. A private registry needs imagePullSecrets."
    )
    working = {image_of(pod["spec"]) for pod in objects.ready_pods.values()} - {wanted}
    if not working:
        return failed(f"{said} The fix builds and pushes the image.", facts.fix.new_image())
    reference, _, digest = max(working).partition("@")
    repository, _, tag = reference.rpartition(":")
    registry, _, repository = repository.rpartition("/")
    parts = {"registry": registry, "repository": repository, "tag": tag, "digest": digest}
    fix = facts.fix.values({f"image.{key}": value for key, value in parts.items()})
    return failed(f"{said} The fix goes back to the image that other pods still run.", fix)


def pods(facts: Facts) -> Result:
    objects = facts.objects
    if why := objects.why_unread("Pod"):
        return not_checked(why)
    if not (objects.daemonset or objects.pods):
        return not_checked(objects.why_unread("DaemonSet") or NO_DAEMONSET)
    if pod_security(facts).status == "failed" and _missing_pods(objects) > 0:
        return not_checked("The pods are refused; see pod-security.")
    if (refusal := _refusal(objects)) and "violates PodSecurity" not in refusal:
        if "PriorityClass" in refusal:
            fix = facts.fix.values({"priorityClassName": ""})
            return failed(f"The pods are refused: {refusal}", fix)
        said = f"The pods are refused: {refusal}. Change that policy, and then run the fix."
        return failed(said, facts.fix.rollout("restart"))
    unready = [pod for pod in objects.pods if not is_ready(pod)]
    others = [pod for pod in unready if _waiting(pod).get("reason") not in _PULL_FAILURES]
    for pod in (*others, *filter(_keeps_ending, objects.pods)):
        if found := _why_not_ready(pod, facts):
            return found
    if unready and not others:
        return not_checked("They cannot pull their image; see image.")
    if starting := len(others) + max(0, _missing_pods(objects)):
        said = f"{counted(starting, 'pod')} should run, and cannot be reached yet. The fix waits."
        return failed(said, facts.fix.rollout("status"))
    if not objects.pods:
        return not_checked("No node is chosen for a pod; see nodes.")
    down = len(objects["Pod"]) - len(objects.pods)
    said = f"{counted(len(objects.pods), 'pod')} ready."
    return ok(said + f" {down} more are being deleted, or their node is down." * bool(down))


def _why_not_ready(pod: Json, facts: Facts) -> Result | None:
    name, objects = f"Pod {name_of(pod)}", facts.objects
    for each in items_at(pod, "status", "conditions"):
        if each.get("reason") == "Unschedulable":
            return failed(
                f"{name} has no room on its node: {each.get('message')} With the fix, the "
                "scheduler makes room for it by evicting a pod of lower priority.",
                facts.fix.values({"priorityClassName": "system-node-critical"}),
            )
    ended = at(_status(pod), ("lastState", "terminated"))
    has_run = ended or at(_status(pod), ("state", "running"))
    for message in () if has_run else objects.warnings("FailedMount", pod)[:1]:
        if defaults := other_host_paths(objects):
            return failed(f"{name} cannot mount a folder: {message}", facts.fix.values(defaults))
        said = f"{name} cannot mount a volume: {message}. Create it, or set hostPaths."
        return failed(said, facts.fix.replace([pod]))
    if not ended:
        return None
    limits = at(ours_among(pod["spec"]["containers"]), ("resources", "limits"))
    if ended.get("reason") == "OOMKilled" and (limit := parse_amounts(limits).memory_bytes):
        more = format_amount("memory", max(2 * limit, 256 * 2**20))
        return failed(f"{name} is OOM-killed.", facts.fix.values({"resources.limits.memory": more}))
    lines = str(ended.get("message") or ended.get("reason")).strip().splitlines()
    said = f"{name} keeps ending: {lines[-1][:300] if lines else 'it says nothing'}"
    if "No such option" in said or "exec format error" in said:
        said += " Its image may be too old for the chart, or for another architecture."
        return failed(said, facts.fix.new_image())
    logs = facts.fix.kubectl(objects.namespace, "logs", "--previous", name_of(pod))
    return failed(f"{said} No fix is known for that, so this shows its log.", logs)


def other_host_paths(objects: Objects) -> dict[str, str]:
    """The defaults of the chart's hostPaths that have been changed."""
    paths = {e["name"]: at(e, ("hostPath", "path")) for e in items_at(objects.template, "volumes")}
    return {key: usual for n, (key, usual) in HOST_PATHS.items() if paths.get(n, usual) != usual}


def nodes(facts: Facts) -> Result:
    objects = facts.objects
    if why := objects.why_unread("DaemonSet", "Node", "Pod"):
        return not_checked(why)
    if not objects.daemonset:
        return not_checked(NO_DAEMONSET)
    if not at(objects.daemonset, ("status", "observedGeneration")):
        return not_checked("The DaemonSet's controller has not chosen its nodes yet.")
    able = [name_of(node) for node in objects["Node"] if _can_run_one(labels_of(node))]
    chosen = sum(each["status"].get("desiredNumberScheduled", 0) for each in objects["DaemonSet"])
    if chosen >= len(able):
        unable = len(objects["Node"]) - len(able)
        said = f"The DaemonSet covers {counted(len(able), 'Linux node')}."
        return ok(said + f" {unable} Windows or virtual nodes cannot be measured." * bool(unable))
    template, values = objects.template, dict[str, object]()
    if more := [key for key in template.get("nodeSelector") or () if key not in _LINUX]:
        values["nodeSelector"] = dict.fromkeys(more)
    if {"operator": "Exists"} not in items_at(template, "tolerations"):
        values["tolerations"] = [{"operator": "Exists"}]
    required = "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"
    terms = items_at(template, *required, "nodeSelectorTerms")
    keys = {each["key"] for term in terms for each in items_at(term, "matchExpressions")}
    if keys - _VIRTUAL.keys() or any(term.get("matchFields") for term in terms):
        values["affinity.nodeAffinity"] = None
    if not values:
        return not_checked("The DaemonSet's controller has not caught up with the nodes yet.")
    causes = " and ".join(key.partition(".")[0] for key in values)
    left_out = sorted(set(able) - {pod["spec"].get("nodeName") for pod in objects["Pod"]})
    return failed(
        f"Throttling goes unseen on {len(able) - chosen} of {len(able)} Linux nodes, because of "
        f"{causes}. No pod runs on {some(left_out)}.",
        facts.fix.values(values),
    )


def _can_run_one(labels: dict[str, str]) -> bool:
    return _LINUX.items() <= labels.items() and not _VIRTUAL.items() & labels.items()
