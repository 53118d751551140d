import subprocess
import sys

from tests.logins.certificates import openssl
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
_CA_SCRIPT = """
from throttlewatch.cli.main import cli
cli.get_command(None, "serve")

from aiohttp import connector
from throttlewatch.runtime.credentials import Credentials
assert not connector._SSL_CONTEXT_VERIFIED.get_ca_certs()
assert len(Credentials().tls_for("https://alertmanager").get_ca_certs()) == 1
"""


def test_the_kubernetes_package_works_in_parts_and_still_imports_whole():
    subprocess.run([sys.executable, "-c", _SCRIPT], check=True, env=clean_environment())


def test_the_daemon_loads_the_systems_cas_only_for_a_connection_that_needs_them(tmp_path):
    new = "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=ca"
    openssl(*new, "-keyout", tmp_path / "key", "-out", tmp_path / "ca")
    environment = clean_environment() | {"SSL_CERT_FILE": str(tmp_path / "ca")}

    subprocess.run([sys.executable, "-c", _CA_SCRIPT], check=True, env=environment)
