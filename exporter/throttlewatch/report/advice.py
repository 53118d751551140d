"""The values that `recommend` gives, for a report's rows."""

from typing import NamedTuple

from throttlewatch.history.demand import Demand
from throttlewatch.history.needs import case_of
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.remedy.cluster import MODEL, Cluster
from throttlewatch.remedy.recommend import recommend
from throttlewatch.remedy.values import Options

NOT_CHECKED = f"{MODEL}: 'throttlewatch plan' checks the advised values against them"


class Advised(NamedTuple):
    """A container's new values, or the reason why it gets none."""

    request_cores: float | None = None
    limit_cores: float | None = None
    is_upper_bound: bool = False
    is_next_step: bool = False
    refused_because: str | None = None
    undoes_a_lowering: bool = False


def advised(demand: Demand, key: WorkloadKey) -> dict[str | None, Advised]:
    workload, evidence, _ = case_of(demand, key)
    recommendation = recommend(workload, evidence, Cluster(), Options())
    found = {name: Advised(refused_because=why) for name, why in recommendation.reasons.items()}
    for name in evidence.keys() & recommendation.change.names:
        request, limit = (each.cores or None for each in recommendation.change.of(name)[1])
        bound = max(demand.workloads[key].containers[name].levels.get("bound", [0]))
        is_step, at_bound = recommendation.is_step(name), limit == round(bound, 3)
        found[name] = Advised(
            request,
            limit,
            is_step and at_bound,
            is_step and not at_bound,
            undoes_a_lowering=bool(recommendation.lowering_undone(name)),
        )
    return found
