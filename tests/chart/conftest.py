from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def operator_cluster(cluster):
    """The API server, serving the Prometheus Operator's kinds."""
    definitions = Path(__file__).with_name("operator-crds.yaml")
    cluster.kubectl("apply", "-f", definitions)
    cluster.kubectl("wait", "--for=condition=Established", "-f", definitions)
    cluster.namespace("watch")
    return cluster
