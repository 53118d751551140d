"""Nodes that Karpenter or Cluster Autoscaler adds for pods that do not fit."""

import math
from typing import NamedTuple

from throttlewatch.manifests.podspec import HOSTNAME
from throttlewatch.resources.totals import effective
from throttlewatch.rollout.forecast import Forecast
from throttlewatch.rollout.nodesets import union
from throttlewatch.rollout.simulation import Stall
from throttlewatch.rollout.subject import Subject

_OF_KARPENTER = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name")


class MoreNodes(NamedTuple):
    """Who adds nodes, and how many at most."""

    adder: str
    most: int


def more_nodes(subject: Subject, forecast: Forecast, stall: Stall) -> MoreNodes | None:
    """None unless a new node like one of the pool's would take the pod."""
    workload, placement = subject.workload, subject.placement
    causes = {each.cause for each in stall.obstacles}
    of_one_node = all(
        each.cause in ("room", "host-port") or each.what == HOSTNAME for each in stall.obstacles
    )
    if (
        workload.kind == "DaemonSet"
        or workload.spec.pinned
        or not of_one_node
        or "affinity" in causes
    ):
        return None
    nodes = placement.eligible(workload)
    if karpenters := nodes & union(placement.index.with_key(key) for key in _OF_KARPENTER):
        adder, nodes = "Karpenter", karpenters
    elif subject.inventory.has_cluster_autoscaler:
        adder = "Cluster Autoscaler"
    else:
        return None
    request = effective(forecast.new.pod).requests
    slots = [count for size in placement.new_nodes(nodes) if (count := size.slots(request))]
    if not slots:
        return None
    on_each = min(slots) if causes == {"room"} else 1
    return MoreNodes(adder, math.ceil((forecast.replicas - stall.ready) / on_each))
