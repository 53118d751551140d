import pytest

from tests.support.fixes import advised
from tests.support.pods import raw_pod, resources
from throttlewatch.demand.advice import Advice
from throttlewatch.kube.model.owners import WorkloadKey
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.remedy.fixes import offers_now, ways_out
from throttlewatch.remedy.live import evidence_now, need_now
from throttlewatch.remedy.resize import add_resize
from throttlewatch.remedy.workload import Workload
from throttlewatch.resources.kubelet import UNKNOWN_KUBELET

BURSTY = Advice(limit_cores=0.67, request_cores=0.15)
CANNOT_REMOVE = "a resize cannot remove a limit"


def need(cause="bursty", advice=BURSTY, name="app", limit=0.2, usage=0.05):
    return need_now(name, cause, advice, limit, usage, None)


def fixes_of(raw, name, *replicas, kubelet=UNKNOWN_KUBELET, room=None):
    pod = parse_pod(raw)
    workload = Workload(WorkloadKey("", "shop", "Deployment", "web"), pod, pod)
    offers = offers_now(workload, evidence_now(replicas))
    for recommendation, own in offers:
        if name in own and own[name].advised:
            add_resize(own[name], pod, name, recommendation.change, kubelet, room)
    return ways_out(offers, name)


def fixes(app, *needs, **details):
    replicas = [{"app": each} for each in needs or [need()]]
    return fixes_of(raw_pod("web", {"app": app}, **details), "app", *replicas)


def test_a_burstable_pod_gets_both_ways_and_a_request_from_demand():
    found = fixes(resources("100m", "200m"))

    assert advised(found) == [("raise_limit", 0.15, 0.67), ("remove_limit", 0.15, None)]
    assert [each.not_in_place_because for each in found] == [None, CANNOT_REMOVE]


def test_a_guaranteed_pod_stays_so_only_with_a_limit():
    both = "200m", "1Gi"

    found = fixes(resources(both, both))

    assert advised(found) == [("raise_limit", 0.67, 0.67), ("remove_limit", 0.2, None)]
    assert [each.qos_after for each in found] == ["Guaranteed", "Burstable"]


def test_a_guaranteed_pod_with_a_whole_core_keeps_a_limit():
    both = "1", "1Gi"

    _, removal = fixes(resources(both, both), need(advice=Advice(limit_cores=2), limit=1))

    assert (removal.advised, removal.request_cores) == (False, None)
    assert "whole cores" in removal.refused_because


@pytest.mark.parametrize("cause", ["bursty", "saturated"])
def test_there_is_no_fix_before_the_first_profile(cause):
    assert fixes(resources("50m", "200m"), need(cause, Advice(limit_above_cores=0.2))) == []


@pytest.mark.parametrize("cause", ["saturated", "startup"])
@pytest.mark.parametrize("limit", ["200m", "300m"])  # the second while a resize is under way
def test_a_limit_that_hides_the_demand_is_not_removed(cause, limit):
    hidden = need(cause, Advice(4.4, True, next_limit_cores=0.6))

    assert [fix[0] for fix in advised(fixes(resources("50m", limit), hidden))] == ["raise_limit"]


def test_a_doubtful_limit_counts_only_without_a_confident_one():
    doubtful = need(advice=Advice(limit_cores=0.9, caveats=("Too short.",)))

    alone, beside = (
        fixes(resources("100m", "200m"), doubtful, *more)[0] for more in ([], [need()])
    )

    assert (alone.limit_cores, beside.limit_cores) == (0.9, 0.67)
    assert len(alone.not_checked) == len(beside.not_checked) + 1


def test_a_containers_advice_clears_the_pods_own_limit_too():
    raised, removed = fixes(
        resources("100m", "200m"), spec={"resources": resources("100m", "300m")}
    )

    assert (raised.pod_limit_cores, raised.pod_request_cores) == (0.77, 0.15)
    assert "spec.resources" in raised.not_in_place_because
    assert removed.removes_pod_limit


def test_a_pod_level_limit_is_changed_at_the_pod():
    raw = raw_pod("web", {"app": {}}, spec={"resources": resources("100m", "200m")})

    found = fixes_of(raw, None, {None: need("pod_quota", name=None)})

    assert advised(found) == [("raise_limit", 0.15, 0.67), ("remove_limit", 0.15, None)]


def test_a_request_for_a_best_effort_pod_changes_its_class():
    (fix,) = fixes({}, need("contention", Advice(request_cores=0.4), limit=None))

    assert advised([fix]) == [("raise_request", 0.4, None)]
    assert (fix.qos_after, fix.not_in_place_because) == (
        "Burstable",
        "a resize cannot change the QoS class",
    )


@pytest.mark.parametrize("both", [("200m", "1Gi"), ("200m", None)])
def test_the_real_api_server_agrees_on_what_can_be_resized(cluster, both):
    name = f"resize-{bool(both[1])}".lower()
    raw = raw_pod(name, {"app": resources(both, both)}, namespace="ways")
    raw["status"]["containerStatuses"][0] |= {
        "resources": resources(both, both),
        "state": {"running": {}},
    }
    cluster.create_pod(raw)

    for fix in fixes(resources(both, both)):
        limit = fix.limit_cores and str(fix.limit_cores)
        wanted = {"requests": {"cpu": str(fix.request_cores)}, "limits": {"cpu": limit}}
        patch = {"spec": {"containers": [{"name": "app", "resources": wanted}]}}
        path = f"/api/v1/namespaces/ways/pods/{name}/resize?dryRun=All"
        status, reply = cluster._send("PATCH", path, patch)
        assert (status == 200) is fix.in_place, reply


@pytest.mark.parametrize(("room", "fits"), [(50, True), (49, False), (None, None)])
def test_a_higher_request_has_to_fit_on_the_node(room, fits):
    raw = raw_pod("web", {"app": resources("100m", "200m")})

    raised, _ = fixes_of(raw, "app", {"app": need()}, room=room)

    assert raised.fits_on_node is fits
    assert ("49m unrequested" in (raised.not_in_place_because or "")) is (fits is False)


def test_the_higher_requests_of_all_containers_have_to_fit_together():
    raw = raw_pod("web", dict.fromkeys("ab", resources("100m", "200m")))

    assert fixes_of(raw, "a", {"a": need(), "b": need()}, room=99)[0].fits_on_node is False


def test_the_pods_limit_makes_room_for_all_its_containers_at_once():
    amounts = resources("50m", "100m")
    own = {"resources": resources("100m", "220m")}
    raw = raw_pod("web", {"a": amounts, "b": amounts}, spec=own)
    needs = {"a": need(), "b": need(), None: need("pod_quota", Advice(0.44), None, 0.22)}

    found = [fixes_of(raw, name, needs)[0] for name in "ab"]

    assert {(each.pod_request_cores, each.pod_limit_cores) for each in found} == {(0.3, 1.36)}
