"""Every check, in the order of docs/audit.md."""

from throttlewatch.audit.checks import (
    demand,
    disruption,
    lifecycle,
    pending,
    priority,
    requests,
    rollout,
    room,
    spread,
)
from throttlewatch.audit.finding import Check

CHECKS = (
    Check("no-requests", requests.no_requests, uses=["LimitRange"]),
    Check("limit-without-request", requests.limit_without_request),
    Check("request-fits-no-node", room.fits_no_node, ["Node"], ["Pod", "room"]),
    Check("admission-refused", rollout.admission_refused, uses=["LimitRange", "ResourceQuota"]),
    Check(
        "surge-blocked",
        rollout.surge_blocked,
        uses=["Node", "Pod", "room", "ResourceQuota", "PersistentVolumeClaim"],
    ),
    Check(demand.ID, demand.limit_below_demand),
    Check("no-readiness-probe", lifecycle.no_readiness_probe, ["Service"]),
    Check("no-prestop", lifecycle.no_prestop, ["Service"]),
    Check("prestop-exceeds-grace", lifecycle.prestop_exceeds_grace),
    Check("prestop-needs-shell", lifecycle.prestop_needs_shell),
    Check("shell-swallows-sigterm", lifecycle.shell_swallows_sigterm),
    Check("pdb-blocks-eviction", disruption.blocks_eviction, ["PodDisruptionBudget"], ["Pod"]),
    Check("topology-label-missing", spread.label_missing, ["Node"]),
    Check("drain-deadlock", disruption.drain_deadlock, ["Node", "PodDisruptionBudget"]),
    Check("spread-counts-old-pods", spread.counts_old_pods),
    Check("spread-skewed", spread.skewed, ["Node", "Pod"]),
    Check("priority-class-missing", priority.class_missing, ["PriorityClass"]),
    Check("priority-unfenced", priority.unfenced, ["PriorityClass", "ResourceQuota"]),
    Check("pod-pending", pending.pod_pending, ["Pod"], ["Event"]),
)
