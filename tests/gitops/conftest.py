import os

import pytest

from tests.support.programs import need


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def with_kubectl(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(need('kubectl'))}:{os.environ['PATH']}")
