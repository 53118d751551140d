import pytest

from tests.support.pods import raw_pod, resources
from throttlewatch.demand.advice import Advice
from throttlewatch.demand.cause import Cause, Diagnosis
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.remedy.fixes import Fix, fixes_for, need_of

BURSTY = Diagnosis(Cause.BURSTY, (), Advice(limit_cores=0.67, request_cores=0.15))
NEED = need_of(BURSTY.cause, BURSTY.advice, 0.2)
CANNOT_REMOVE = "a resize cannot remove a limit"


def fixes(app, diagnosis=BURSTY, of_pod=False, **details):
    pod = parse_pod(raw_pod("web", {"app": app}, **details))
    name = None if of_pod else "app"
    return fixes_for(pod, name, {name: need_of(diagnosis.cause, diagnosis.advice, 0.2)})


def test_a_burstable_pod_gets_both_ways_and_a_request_from_demand():
    assert fixes(resources("100m", "200m")) == [
        Fix("remove_limit", 150, None, qos_after="Burstable", no_resize_because=CANNOT_REMOVE),
        Fix("raise_limit", 150, 670, qos_after="Burstable"),
    ]


def test_a_guaranteed_pod_stays_so_only_with_a_limit():
    both = "200m", "1Gi"

    assert fixes(resources(both, both)) == [
        Fix("remove_limit", 200, None, qos_after="Burstable", no_resize_because=CANNOT_REMOVE),
        Fix("raise_limit", 670, 670, qos_after="Guaranteed"),
    ]


def test_without_a_number_only_removal_is_offered_with_the_limit_as_request():
    hidden = Diagnosis(Cause.SATURATED, (), Advice(limit_above_cores=0.2))

    assert [fix[:3] for fix in fixes(resources("50m", "200m"), hidden)] == [
        ("remove_limit", 200, None)
    ]


def test_a_containers_advice_clears_the_pods_own_limit_too():
    raised = fixes(resources("100m", "200m"), spec={"resources": resources("100m", "300m")})[1]

    assert (raised.pod_limit_millicores, raised.pod_request_millicores) == (770, 150)
    assert "spec.resources" in raised.no_resize_because


def test_a_pod_level_limit_is_changed_at_the_pod():
    found = fixes({}, of_pod=True, spec={"resources": resources("100m", "200m")})

    assert [fix[:3] for fix in found] == [("remove_limit", 150, None), ("raise_limit", 150, 670)]


def test_a_request_for_a_best_effort_pod_changes_its_class():
    contended = Diagnosis(Cause.CONTENTION, (), Advice(request_cores=0.4))

    (fix,) = fixes({}, contended)

    assert fix[:3] == ("raise_request", 400, None)
    assert (fix.qos_after, fix.no_resize_because) == (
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
        limit = fix.limit_millicores and f"{fix.limit_millicores}m"
        wanted = {"requests": {"cpu": f"{fix.request_millicores}m"}, "limits": {"cpu": limit}}
        patch = {"spec": {"containers": [{"name": "app", "resources": wanted}]}}
        path = f"/api/v1/namespaces/ways/pods/{name}/resize?dryRun=All"
        status, reply = cluster._send("PATCH", path, patch)
        assert (status == 200) is (fix.no_resize_because is None), reply


@pytest.mark.parametrize(("room", "fits"), [(50, True), (49, False), (None, None)])
def test_a_higher_request_has_to_fit_on_the_node(room, fits):
    pod = parse_pod(raw_pod("web", {"app": resources("100m", "200m")}))

    _, raised = fixes_for(pod, "app", {"app": NEED}, room)

    assert raised.fits_on_node is fits
    assert ("49m unrequested" in (raised.no_resize_because or "")) is (fits is False)


def test_the_pods_limit_makes_room_for_all_its_containers_at_once():
    amounts = resources("50m", "100m")
    own = {"resources": resources("100m", "220m")}
    pod = parse_pod(raw_pod("web", {"a": amounts, "b": amounts}, spec=own))
    needs = {"a": NEED, "b": NEED, None: need_of(Cause.POD_QUOTA, Advice(0.44), 0.22)}

    found = [w for name in "ab" for w in fixes_for(pod, name, needs)]

    assert {(w.pod_request_millicores, w.pod_limit_millicores) for w in found} == {(300, 1360)}
