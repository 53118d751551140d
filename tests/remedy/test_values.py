"""What holds for every decision."""

from hypothesis import given, settings
from hypothesis import strategies as st

from throttlewatch.kube.model.pods import Container, PodResources, Resources
from throttlewatch.kube.model.quantities import Amounts
from throttlewatch.remedy.evidence import Need
from throttlewatch.remedy.values import Options, new_values
from throttlewatch.resources.qos import qos_class
from throttlewatch.rollout.admission import Admission

CPU = st.integers(1, 400).map(lambda n: 10 * n)
MEMORY = st.integers(1, 4096).map(lambda n: n << 20)


@st.composite
def resources(draw, guaranteed):
    cpu, memory = sorted([draw(CPU), draw(CPU)]), sorted([draw(MEMORY), draw(MEMORY)])
    limits = Amounts(cpu[1], memory[1])
    if guaranteed:
        return Resources(limits, limits)
    return Resources(
        Amounts(cpu[0], memory[0]),
        limits._replace(millicores=draw(st.sampled_from([None, cpu[1]]))),
    )


@st.composite
def cases(draw):
    guaranteed = draw(st.booleans())
    containers = tuple(Container(name, desired=draw(resources(guaranteed))) for name in "ab")
    needs = {}
    for each in containers:
        usage, required = sorted(draw(CPU) for _ in range(2))
        limit = each.desired.limits.millicores
        throttled = limit and limit < required
        needs[each.name] = Need(
            limit=required,
            request=usage if throttled else None,
            throttled_at=limit if throttled else None,
            ends_throttling=required if throttled else None,
            required_limit=required,
            usage=usage,
            lowest_limit=required,
            lowest_request=usage,
            memory_bytes=min(draw(MEMORY), each.desired.limits.memory_bytes),
        )
    shared = Resources()
    if all(each.desired.limits.millicores for each in containers) and draw(st.booleans()):
        totals = ([c.desired[side].millicores for c in containers] for side in (0, 1))
        shared = shared.with_cpu(*map(sum, totals))
    pod = PodResources(containers=containers, resources=shared)
    return (
        pod,
        needs,
        Options(draw(st.sampled_from(["keep", "require", "tighten"])), draw(st.booleans())),
    )


@settings(max_examples=80)
@given(cases())
def test_a_decision_is_valid_final_and_throttles_nothing(case):
    pod, needs, options = case

    after = new_values(pod, needs, options)

    assert Admission([], []).review(after) == []
    assert new_values(after, needs, options) == after
    assert qos_class(after) == qos_class(pod) or qos_class(pod) != "Guaranteed"
    for old, new in zip(pod.containers, after.containers, strict=True):
        need, (requests, limits) = needs[new.name], new.desired
        assert limits.millicores or not (
            options.limits == "require" or old.desired.limits.millicores
        )
        assert (limits.millicores or need.limit) >= need.limit
        assert limits.memory_bytes == old.desired.limits.memory_bytes
        assert options.downsize or requests.millicores >= old.desired.requests.millicores


def test_a_pod_that_loses_its_class_reserves_no_peak():
    own = Amounts(200, 2**30)
    pod = PodResources(containers=tuple(Container(n, desired=Resources(own, own)) for n in "ab"))
    needs = {
        "a": Need(limit=2000, request=300, throttled_at=200, ends_throttling=2000),
        "b": Need(limit=600, throttled_at=200, ends_throttling=600, is_step=True),
    }

    after = new_values(pod, needs, Options()).values_by_name["a"]

    assert (after.requests.millicores, after.limits.millicores) == (300, 2000)
