"""Recordings of format 1 give the measurements that the release which wrote them gave."""

import json

import pytest

from tests.support.daemon import run
from tests.support.trees import FIXTURES

FOLDER = FIXTURES / "recordings/format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def flat(pod):
    """One level, so that a failure names the field. Containers go by name, in any order."""
    cgroups = {f"container {each['name']}": each for each in pod["containers"]}
    cgroups["pod_cgroup"] = pod["pod_cgroup"] or {}
    return {
        **{key: value for key, value in pod.items() if key not in ("containers", "pod_cgroup")},
        **{
            f"{name}: {key}": value for name, each in cgroups.items() for key, value in each.items()
        },
        "containers": sorted(cgroups),
    }


@pytest.mark.parametrize(("file", "pod"), [(f, pod) for f in EXPECTED for pod in EXPECTED[f]])
def test_a_recording_gives_the_same_measurements(file, pod):
    expected = {
        key: pytest.approx(value) if isinstance(value, float) else value
        for key, value in flat(EXPECTED[file][pod]).items()
    }

    result = run("explain", "--recording", FOLDER / file, pod, "-o", "json")

    assert result.returncode == 0, result.stderr
    present = flat(json.loads(result.stdout)["pod"])
    assert {key: present.get(key, "no such field") for key in expected} == expected
