import subprocess
import sys

from tests.support.daemon import clean_environment

_SCRIPT = """
import sys
from throttlewatch.kube import library
from throttlewatch.kube.quantities import parse_amounts

assert parse_amounts({"cpu": "1.5", "memory": "1Ki"}) == (1500, 1024)
assert library.load("aio.client.rest").RESTClientObject
loaded = {name.partition(".")[0] for name in sys.modules}
assert not loaded & {"pydantic", "requests", "kubernetes"}, loaded

import kubernetes
assert kubernetes.utils.parse_quantity("2k") == 2000
"""


def test_the_kubernetes_package_works_in_parts_and_still_imports_whole():
    subprocess.run([sys.executable, "-c", _SCRIPT], check=True, env=clean_environment())
