"""A real hog is named, and the limit that we advise for it ends the waiting."""

import os
import re
import time
from pathlib import Path

import pytest

from tests.support.cgroups import SATURATED
from tests.support.daemon import run
from tests.support.pods import pod_path, raw_pod, resources, write_pods
from tests.support.programs import eventually


def test_the_hog_is_named_and_its_advised_limit_helps(real_node, serve, tmp_path):
    mounts, one_cpu = real_node.sandbox.mounts, {min(os.sched_getaffinity(0))}
    victim, hog = (real_node.container(name, None) for name in ("victim", "hog"))
    pressure = Path(f"{mounts.unified or mounts.cpu}{victim}/cpu.pressure")
    if not pressure.exists():
        pytest.skip("this kernel's cgroups have no PSI")
    # An equal share of one CPU is less than the victim wants, and more than the hog requests.
    for path, load in (victim, (0.08, 0.213)), (hog, SATURATED):
        os.sched_setaffinity(real_node.load(path, load).pid, one_cpu)
    requests = {"victim": "700m", "hog": "20m"}
    pods = (raw_pod(name, {"app": resources(request)}) for name, request in requests.items())
    daemon = serve(
        *real_node.options,
        *("--path.pods", write_pods(tmp_path / "pods.json", *pods)),
        *("--sample.window=10s", "--sample.slow-interval=500ms"),
    )

    def waiting_share():
        def waited():
            return int(pressure.read_text().split()[4].removeprefix("total=")) / 1e6

        before = waited()
        time.sleep(3)
        return (waited() - before) / 3

    named = eventually(lambda: daemon.scrape().find("container_cpu_noisy_neighbor_cores"), 60)
    text = " ".join(run("explain", "shop/victim", "--url", daemon.url).stdout.split())
    before = waiting_share()
    limit = re.search(r"Change shop/hog first\..* give it a CPU limit of (\d+)m", text)
    real_node.sandbox.limit(pod_path("hog"), int(limit[1]))

    assert [(each.labels["pod"], each.labels["neighbor_pod"]) for each in named] == [
        ("victim", "hog")
    ]
    assert waiting_share() < before / 2
