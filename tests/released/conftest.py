import contextlib
import json

import pytest

from tests.released.cases import CASES
from tests.released.inputs import Inputs
from tests.released.names import RELEASED, gone, json_fields, metrics, recorded
from tests.released.node import PODS, busy_node
from tests.support.programs import eventually, get

_FROM_OTHER_NODES = (
    "_cpu_shares",
    "_cpu_unreadable",
    "_cpu_noisy_neighbor_cores",
    "_cpu_required_limit_cores",
    ".problems[]",
)


@pytest.fixture(scope="package")
def node(tmp_path_factory):
    """The busy node once it has advice, with the scrape and the pods' JSON of that moment."""
    with busy_node(tmp_path_factory.mktemp("released")) as node:

        def complete():
            routes = f"{node.daemon.url}/api/v1/pods"
            names = (pod["metadata"]["name"] for pod in PODS)
            node.scrape = node.daemon.scrape()
            node.listing = json.loads(get(routes)[2])
            node.pods = {name: json.loads(get(f"{routes}/shop/{name}")[2]) for name in names}
            fields = RELEASED["json"]["/api/v1/pods/{namespace}/{pod}"]
            lacking = gone(RELEASED["metrics"], metrics(node.scrape.text))
            lacking += gone(fields, json_fields(*node.pods.values(), *recorded("routes/pod-*")))
            return all(name.endswith(_FROM_OTHER_NODES) for name in lacking)

        # What never comes is for the tests to name.
        with contextlib.suppress(AssertionError):
            eventually(complete, seconds=90, every=0.5)
        yield node


@pytest.fixture(scope="module")
def output_of(tmp_path_factory):
    """What today's code gives for the case of that name."""
    with contextlib.ExitStack() as stack:
        inputs = Inputs(tmp_path_factory.mktemp("inputs"), stack)
        yield lambda name: inputs.output(CASES[name])
