import os

import pytest

from tests.support.programs import need
from tests.support.prometheus import Prometheus


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def with_kubectl(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(need('kubectl'))}:{os.environ['PATH']}")


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    """With the history that the module's `history` makes."""
    directory = tmp_path_factory.mktemp("history")
    request.module.history().write_blocks(directory)
    with Prometheus(directory) as server:
        yield server
