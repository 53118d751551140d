"""A Prometheus that cannot reach one of its stores answers with what it has, and a warning."""

import pytest

from tests.plan.hours import hard_hours
from tests.plan.test_hard_cases import FAT
from tests.plan.test_week import row_of, values
from tests.support.programs import free_port
from tests.support.prometheus import Prometheus


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("partial")
    hard_hours().write_blocks(directory)
    store = {"url": f"http://127.0.0.1:{free_port()}/eu-1", "read_recent": True}
    with Prometheus(directory, remote_read=[store]) as server:
        yield server


@pytest.mark.parametrize("option", ["--downsize", "--limits=remove"])
def test_nothing_is_lowered_or_removed(ask, files, option):
    found = ask("plan", "-nfat", "--since=6h", option, *files(FAT))

    assert found["changes"] == []
    assert "only in part" in row_of(found["unchanged"], "fat")["reason"]


def test_what_throttles_is_still_raised_and_the_gap_is_named(ask):
    planned = ask("plan", "-nneeds", "--since=6h")
    explained = ask("explain", "deploy/rolled", "-nneeds", "--since=6h")

    assert values(planned["changes"])["rolled"] == (0.15, 0.6)
    assert "eu-1" in str(planned["not_checked"])
    assert "eu-1" in str(explained["not_checked"])
