import contextlib
import os
import secrets

import pytest

from e2e.node import Namespace, Node
from e2e.release import Release


@pytest.fixture(scope="session")
def node():
    if "LAB_RUN" not in os.environ:
        pytest.exit("these tests need a node: start them with e2e/run", returncode=2)
    return Node(os.environ["LAB_RUN"])


@pytest.fixture(scope="session")
def release(node):
    """Does not wait for the daemon, so that a module's pods can start beside it."""
    release = Release(node)
    release.install()
    return release


@pytest.fixture(scope="module")
def daemon(release):
    with release.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def namespace(node, release):
    with Namespace(node, f"test-{secrets.token_hex(3)}") as namespace:
        yield namespace


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack
