"""The warnings that need no cluster."""

from tests.support import manifests as make
from tests.support.pods import resources
from throttlewatch.demand.startup import StartCost
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import PodResources
from throttlewatch.manifests.objects import KINDS
from throttlewatch.remedy.evidence import ContainerEvidence, Need, Peaks, Seen
from throttlewatch.remedy.fleet import Case
from throttlewatch.remedy.room import Room
from throttlewatch.remedy.specs import Specs
from throttlewatch.remedy.values import Options
from throttlewatch.remedy.workload import Workload

CALM = Need(limit=400, required_limit=400, usage=40)
PEAKS = Peaks(0.08, 0.08, 0.4, 0.5, StartCost(0.01))
WEEK = Seen(7 * 86400, 1, 0, None, None, None, 0.4, None, None)


def warnings(options, need=CALM, seen=WEEK, kind="Deployment", **app):
    made = make.deployment(app=make.container(resources=resources("100m", "1"), **app))
    made["kind"], made["metadata"]["namespace"] = kind, "shop"
    specs = Specs(written=[KINDS[kind].model.model_validate(made)])
    key = WorkloadKey("", "shop", kind, made["metadata"]["name"])
    workload = specs.completed(Workload(key, PodResources(), PodResources()))
    case = Case(workload, {"app": ContainerEvidence(need, seen, peaks=PEAKS)})
    found = case.recommended(specs, options, Room())
    assert found.change
    return found.warnings


def test_a_tighter_limit_from_less_than_a_day_says_so():
    [warning] = warnings(Options("tighten"), seen=WEEK._replace(observed_seconds=3600))

    assert "from only 1h of data" in warning


def test_a_job_has_to_be_created_again():
    assert "create it again" in " ".join(warnings(Options("tighten"), kind="Job"))
    assert warnings(Options("tighten")) == []


def test_a_runtime_with_a_fixed_size_gets_no_warning():
    fixed = [{"name": "DOTNET_PROCESSOR_COUNT", "value": "2"}]

    assert "size its threads" in warnings(Options("remove"), image="aspnet")[0]
    assert warnings(Options("remove"), image="aspnet", env=fixed) == []
