import subprocess
import sys

import pytest

from tests.support.daemon import clean_environment

_SCRIPT = """
import sys
from throttlewatch.cli.main import cli

cli.main(sys.argv[1:], standalone_mode=False)
assert "kubernetes" not in sys.modules
"""


@pytest.mark.parametrize("words", [["--help"], ["completion", "bash"]], ids=" ".join)
def test_the_slow_kubernetes_package_is_imported_only_where_it_is_used(words):
    subprocess.run([sys.executable, "-c", _SCRIPT, *words], check=True, env=clean_environment())
