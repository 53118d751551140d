"""Limits that were held against partial data get no all-clear."""

import json

import pytest
import yaml

from tests.plan.week import Week
from tests.support.daemon import run
from tests.support.manifests import container, deployment
from tests.support.programs import free_port
from tests.support.prometheus import Prometheus

ANY = "--fail-on-unchecked=any"


def two_calm_hours(directory):
    history = Week()
    history.replica("web-a", history.hours(2, 0), lambda _: 0.1, 0.5, usage=0.05)
    history.write_blocks(directory)
    return directory


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with Prometheus(two_calm_hours(tmp_path_factory.mktemp("whole"))) as server:
        yield server


@pytest.fixture
def audit(tmp_path):
    def command(server, *options, name="web", since="1h"):
        app = container(resources={"requests": {"cpu": "100m"}, "limits": {"cpu": "500m"}})
        (tmp_path / "web.yaml").write_text(yaml.dump(deployment(name, app=app)))
        words = "audit", "-f", "web.yaml", "-nshop", "--prometheus", server.url, "--since", since
        return run(*words, *options, env={"HOME": str(tmp_path)}, cwd=tmp_path)

    return command


def gaps(result):
    not_checked = json.loads(result.stdout)["not_checked"]
    return [each["reason"] for each in not_checked if each["id"] == "limit-below-demand"]


def test_whole_data_passes(audit, whole):
    result = audit(whole, ANY, "-ojson")

    assert (result.returncode, gaps(result)) == (0, [])


def test_a_partial_answer_is_in_every_output_and_fails_any(audit, tmp_path_factory):
    store = {"url": f"http://127.0.0.1:{free_port()}/eu-1", "read_recent": True}
    directory = two_calm_hours(tmp_path_factory.mktemp("partial"))

    with Prometheus(directory, remote_read=[store]) as server:
        text, sarif = audit(server, ANY), audit(server, ANY, "-osarif")
        by_default = audit(server, "-ojson")

    assert (text.returncode, sarif.returncode, by_default.returncode) == (1, 1, 0)
    assert "eu-1" in gaps(by_default)[0]
    assert "eu-1" in str(json.loads(sarif.stdout)["runs"][0]["invocations"])
    assert "eu-1" in text.stdout
    assert "partial" in text.stdout.splitlines()[-1]


@pytest.mark.parametrize("gap", [{"name": "new"}, {"since": "6h"}], ids=["no-profile", "coverage"])
def test_other_gaps_in_the_history_fail_any(audit, whole, gap):
    result = audit(whole, ANY, "-ojson", **gap)

    assert (result.returncode, len(gaps(result))) == (1, 1)
