"""Who is a victim of contention, and who is named for it."""

from tests.support.pods import raw_pod, resources
from tests.support.scene import Scene
from throttlewatch.cgroup.readings import CpuWaits

NAMED = "container_cpu_noisy_neighbor_cores"


class Node:
    """Each pod is its request, and functions of the time for its usage and its waiting."""

    def __init__(self, **pods):
        scene = self.scene = Scene()
        scene.set_pods(*(raw_pod(name, {"app": resources(pod[0])}) for name, pod in pods.items()))
        cgroups = {name: (scene.add(name, None), scene.add(name)) for name in pods}
        waited = dict.fromkeys(pods, 0.0)
        for _ in range(60):
            for name, (_, usage, waiting) in pods.items():
                waited[name] += 5 * waiting(scene.now)
                for made in cgroups[name]:
                    scene.set_usage(made, usage(scene.now))
                    made.waits = CpuWaits(None, waited[name], waited[name])
            snapshot = scene.step(5)
        self.views = {pod.name: pod.containers[0] for pod in snapshot.pods}

    def named_by(self, pod):
        return [(each.pod, round(each.excess_cores, 1)) for each in self.views[pod].neighbors]


def always(value):
    return lambda _: value


def at_times(value, otherwise=0.0):
    return lambda now: value if now % 60 < 20 else otherwise


VICTIM = "200m", always(0.1), always(0.3)


def test_hogs_are_named_worst_first_and_a_pod_within_its_request_is_not():
    node = Node(
        web=VICTIM,
        small=("100m", always(0.6), always(0.4)),
        hog=("100m", always(1.3), always(0.4)),
        large=("4", always(3.5), always(0.0)),
    )

    assert node.named_by("web") == [("hog", 1.2), ("small", 0.5)]
    assert "Change shop/hog first" in node.views["web"].diagnosis.evidence[-1]
    assert "set its request to 1" in node.views["web"].diagnosis.evidence[-1]
    found = node.scene.scrape().find(NAMED, pod="web")
    assert {each.labels["neighbor_pod"] for each in found} == {"hog", "small"}


def test_a_hog_that_waits_is_no_victim():
    node = Node(web=VICTIM, hog=("100m", always(1.3), always(0.4)))

    assert (node.views["web"].cause, node.views["hog"].cause) == ("contention", None)
    assert not node.named_by("hog")


def test_the_pod_that_is_busy_during_the_waits_comes_before_one_with_a_higher_mean():
    node = Node(
        web=("200m", always(0.1), at_times(0.8)),
        periodic=("100m", at_times(1.6), always(0.0)),
        between=("100m", at_times(0.0, otherwise=1.9), always(0.0)),
    )

    assert node.named_by("web")[0][0] == "periodic"


def test_nobody_is_named_where_nobody_waits():
    node = Node(web=("200m", always(0.1), always(0.01)), hog=("100m", always(1.3), always(0.0)))

    assert not node.scene.scrape().find(NAMED)
    assert node.views["web"].cause is None


def test_a_victim_without_a_culprit_is_told_so():
    node = Node(web=VICTIM, large=("4", always(3.5), always(0.0)))

    assert not node.named_by("web")
    assert "No other pod was seen above its request" in node.views["web"].diagnosis.evidence[-1]
