import pytest

from tests.logins.lab import Home, running_lab


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("logins")) as lab:
        yield lab


@pytest.fixture
def home(lab, tmp_path, monkeypatch):
    home = Home(lab, tmp_path / "home")
    home.enter(monkeypatch)
    return home
