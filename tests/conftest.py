import contextlib
import gc
import os

import pytest
from hypothesis import settings

from tests.support import shop as made_up
from tests.support.cgroups import RealNode, run_ahead_of_other_programs
from tests.support.cluster import Cluster
from tests.support.daemon import Daemon, forked_commands
from tests.support.inprocess import Pipeline
from tests.support.priority import HIGH_PRIORITY, high_priority
from tests.support.schedule import pytest_collection_modifyitems  # noqa: F401
from tests.support.trees import FakeTree

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# kubectl, helm and the servers are Go programs, which otherwise spend much of their CPU collecting.
os.environ.setdefault("GOGC", "400")
# Or the tests on real cgroups starve them, and a daemon that samples late gives no advice.
Daemon.niceness = HIGH_PRIORITY


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs every program and runs as root, so a skip there is a test that did not run."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("may_skip"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[2]}"
    return report


def pytest_collection_finish():
    """What is imported by now stays, so the garbage collector need not visit it again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _forked_commands():
    with forked_commands():
        yield


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack, tmp_path):
    """Starts `throttlewatch serve` with these options and waits until it is ready."""
    return lambda *options, **more: stack.enter_context(Daemon(tmp_path, *options, **more))


@pytest.fixture
def tree(tmp_path):
    return FakeTree(tmp_path / "fake")


@pytest.fixture
def real_node(tmp_path):
    with RealNode(tmp_path / "node") as node, high_priority():
        run_ahead_of_other_programs(node.sandbox.mounts.cpu)
        yield node


@pytest.fixture
def pipeline(stack):
    return lambda *args, **more: stack.enter_context(contextlib.closing(Pipeline(*args, **more)))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Shared, so each test uses namespaces and node names of its own."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with made_up.shop(tmp_path_factory.mktemp("shop")) as daemon:
        yield daemon
