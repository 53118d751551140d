import gc

import pytest

from throttlewatch.cli import audit as command


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "configure_logs", lambda level: None)
    yield
    gc.enable()
