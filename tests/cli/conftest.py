import pytest

from tests.support import shop as made_up


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with made_up.shop(tmp_path_factory.mktemp("shop")) as daemon:
        yield daemon
