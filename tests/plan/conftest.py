import json

import pytest

from tests.plan.week import shop_week
from tests.support.daemon import run
from tests.support.prometheus import Prometheus


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    directory = tmp_path_factory.mktemp("week")
    shop_week().write_blocks(directory)
    with Prometheus(directory) as server:
        yield server


@pytest.fixture
def ask(week, tmp_path):
    """Runs a command on that week, in a folder with no kubeconfig. JSON is parsed."""

    def command(name, *options, output="json", status=0):
        words = name, "--prometheus", week.url, "-o", output, *options
        result = run(*words, env={"HOME": str(tmp_path)}, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout) if output == "json" and result.stdout else result

    return command
