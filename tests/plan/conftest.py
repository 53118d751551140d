import json

import pytest
import yaml

from tests.support.daemon import run
from tests.support.prometheus import Prometheus


@pytest.fixture(scope="module")
def server(request, tmp_path_factory):
    """With the history that the module's HISTORY makes."""
    directory = tmp_path_factory.mktemp("history")
    request.module.HISTORY().write_blocks(directory)
    with Prometheus(directory) as server:
        yield server


@pytest.fixture
def ask(server, tmp_path):
    """Runs a command on that history, in a folder with no kubeconfig. JSON is parsed."""

    def command(name, *options, output="json", status=0, env=None):
        words = name, "--prometheus", server.url, "-o", output, *options
        result = run(*words, env={"HOME": str(tmp_path), **(env or {})}, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout) if output == "json" and result.stdout else result

    return command


@pytest.fixture
def files(tmp_path):
    def write(*objects):
        (tmp_path / "shop.yaml").write_text(yaml.safe_dump_all(objects).replace(" null", ""))
        return "-f", "shop.yaml"

    return write
