"""The model's results. tests/explain/test_admission.py compares them with a real API server."""

from tests.support import manifests as make
from tests.support.pods import raw_pod
from throttlewatch.kube.model.pods import parse_pod
from throttlewatch.manifests.objects import LimitRange
from throttlewatch.rollout import admission
from throttlewatch.rollout.admission import Admission


def pod(**resources):
    return parse_pod(raw_pod("web", {"app": resources}))


def limit_ranges(*rules):
    return Admission([LimitRange.model_validate(make.limit_range(**rule)) for rule in rules], [])


def test_the_first_default_wins_and_a_limit_stands_in_for_its_request():
    model = limit_ranges({"max": {"cpu": 1}}, {"default": {"cpu": 2, "memory": 50}})

    [container] = model.defaulted(pod(limits={"memory": 70})).containers

    assert container.desired == ((1000, 70), (1000, 70))


def test_memory_is_judged_like_cpu():
    model = limit_ranges({"max": {"memory": 100}, "maxLimitRequestRatio": {"memory": 1.5}})

    assert model.review(pod(requests={"memory": 100}, limits={"memory": 200})) == [
        admission.OutOfRange("range", "memory", "app", "limit", 200, bound=100),
        admission.RatioExceeded("range", "memory", "app", max_ratio=1.5, sufficient_request=134),
    ]
