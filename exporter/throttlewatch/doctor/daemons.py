"""Checks what each daemon sees of its node."""

from collections import Counter

from throttlewatch import __version__
from throttlewatch.doctor.facts import Facts
from throttlewatch.doctor.objects import items_at, name_of
from throttlewatch.doctor.pods import HOST_PATHS, image, image_of, other_host_paths
from throttlewatch.doctor.result import Result, failed, not_checked, ok
from throttlewatch.monitor.snapshot import BlindReason
from throttlewatch.patch.paths import at
from throttlewatch.text import counted, some


def versions(facts: Facts) -> Result:
    objects = facts.objects
    if image(facts).status == "failed":
        return not_checked("The rollout cannot go on; see image.")
    wanted = image_of(objects.template)
    # A webhook may rewrite the images of pods that are up to date.
    updated = at(objects.daemonset, ("status", "updatedNumberScheduled")) or 0
    old = [pod for pod in objects.pods if image_of(pod["spec"]) != wanted]
    if old and objects.daemonset and updated < len(objects["Pod"]):
        said = f"{len(old)} of {len(objects.pods)} pods run another image than {wanted}."
        if at(objects.daemonset, ("spec", "updateStrategy", "type")) == "OnDelete":
            return failed(f"{said} With OnDelete they stay so.", facts.fix.replace(old))
        return failed(f"{said} The fix waits for the rollout.", facts.fix.rollout("status"))
    counts = Counter(each.version for each in facts.daemons.values())
    if len(counts) > 1:
        mixed = ", ".join(f"{version} on {count}" for version, count in sorted(counts.items()))
        fix = facts.fix.values({"image.pullPolicy": "Always"})
        return failed(f"One image name gives several versions: {mixed} nodes.", fix)
    said = f"Every daemon is {next(iter(counts), '')}"
    if counts and __version__ not in counts:
        said += f", and this command is {__version__}. Upgrade the older one"
    return _if_all_are_known(facts, f"{said}.")


def cgroups(facts: Facts) -> Result:
    key, usual = HOST_PATHS["cgroup"]
    for reason, fault in (
        (BlindReason.NO_POD_CGROUPS, "does not see the cgroups of its pods"),
        (BlindReason.UNREADABLE, "cannot read the CPU counters of some pods"),
    ):
        if nodes := _blind(facts, reason):
            said = f"The daemon on {some(nodes)} {fault}."
            if key in other_host_paths(facts.objects):
                return failed(f"{said} Its {key} is not the usual.", facts.fix.values({key: usual}))
            return _show_its_log(facts, nodes, f"{said} If the node has them elsewhere, set {key}.")
    return _if_all_are_known(facts, "Every daemon reads the cgroups of its pods.")


def names(facts: Facts) -> Result:
    objects = facts.objects
    if cut_off := sorted(node for node, each in facts.daemons.items() if each.lacks):
        said = f"The daemon on {some(cut_off)} cannot watch {facts.daemons[cut_off[0]].lacks}."
        if any(items_at(each, "spec", "egress") for each in objects["NetworkPolicy"]):
            fix = facts.fix.values({"networkPolicy.egress": []})
            return failed(f"{said} Its NetworkPolicy may keep it from the API server.", fix)
        fix = facts.fix.values({"rbac.create": True})
        return failed(f"{said} Most likely its account lacks the permission.", fix)
    if nodes := _blind(facts, BlindReason.NO_POD_NAMES):
        key, usual = HOST_PATHS["container-logs"]
        values = {key: usual} if key in other_host_paths(objects) else {"api.enabled": True}
        said = f"The daemon on {some(nodes)} knows no pod's name, so none of them alerts."
        return failed(said, facts.fix.values(values))
    if nodes := _blind(facts, BlindReason.WRONG_NODE):
        said = f"The daemon on {some(nodes)} watches another node's pods. Remove --node-name."
        return _show_its_log(facts, nodes, said)
    if cgroups(facts).status == "failed":
        return not_checked("Not every pod is seen; see cgroups.")
    if "--no-api" in objects.arguments:
        return _if_all_are_known(facts, "Pods have names, but without the API no workloads.")
    return _if_all_are_known(facts, "Every daemon knows the names of its pods.")


def _blind(facts: Facts, reason: BlindReason) -> list[str]:
    return sorted(node for node, each in facts.daemons.items() if reason in each.blind)


def _show_its_log(facts: Facts, nodes: list[str], said: str) -> Result:
    pod = next(map(name_of, facts.pods_on(nodes)), "daemonset/throttlewatch")
    return failed(
        f"{said} This shows its log.", facts.fix.kubectl(facts.objects.namespace, "logs", pod)
    )


def _if_all_are_known(facts: Facts, said: str) -> Result:
    if not facts.nodes:
        return not_checked(facts.objects.why_unread("Pod") or "No daemon is ready.")
    if unknown := [node for node in facts.nodes if node not in facts.daemons]:
        return not_checked(
            f"Of {counted(len(facts.nodes), 'daemon')}, the one on {some(unknown)} is not in "
            "Prometheus, and gave no answer."
        )
    return ok(said)
