"""A daemon on a made-up node with one pod of each kind, and names that must stay text."""

import contextlib
import itertools
import json

from tests.support.daemon import Daemon
from tests.support.pods import container_path, raw_node, raw_pod, resources, write_pods
from tests.support.programs import eventually
from tests.support.threads import repeating
from tests.support.trees import FakeTree

ODD = "=<img src=x onerror=alert(1)>[bold]'\"\x1b[31m$(id)"


@contextlib.contextmanager
def shop(directory, *more_options):
    tree = FakeTree(directory / "cgroup")
    owner = {"kind": "ReplicaSet", "name": "web-5d8f", "controller": True}
    limited = {"app": resources("100m", "200m")}
    pods = [
        raw_pod(
            "web-5d8f-abcde",
            limited,
            labels={"app": "web", "pod-template-hash": "5d8f"},
            ownerReferences=[owner],
        ),
        raw_pod("healthy", limited, labels={"app": "api"}),
        raw_pod("unlimited", {"app": resources("100m")}, namespace="tools"),
        raw_pod(ODD, limited, ownerReferences=[owner | {"kind": "StatefulSet", "name": ODD}]),
    ]
    paths = [container_path(pod["metadata"]["name"]) for pod in pods]
    for path in paths:
        tree.add(path, None if path == paths[2] else 200)
    (directory / "node.json").write_text(json.dumps(raw_node()))
    options = [
        *("--path.cgroup", tree.root, "--path.node", directory / "node.json"),
        *("--path.pods", write_pods(directory / "pods.json", *pods)),
    ]
    with Daemon(directory, *options, "--sample.window=30s", *more_options) as daemon:
        tree.count(paths[0], 50, 30)
        rounds = itertools.count(1)

        def throttle_one_in_a_hundred():
            throttled = next(rounds)
            tree.count(paths[1], 100 * throttled, throttled)

        throttle_one_in_a_hundred()
        # The order and the ratios must outlast the window, since a busy machine can take that long.
        with (
            tree.bursting(paths[0]),
            tree.bursting(paths[3], every=7),
            repeating(throttle_one_in_a_hundred, every=10),
        ):
            # It comes with the first estimate, which the JSON has long before the metrics.
            profiled = "container_cpu_throttle_delay_seconds"
            eventually(lambda: len(daemon.scrape().find(profiled)) == 2, every=0.5)
            daemon.node_options = options
            yield daemon
