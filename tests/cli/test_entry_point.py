"""Other tests fork a Python that has imported every command. A new one must do the same."""

import pytest

from tests.support.daemon import run
from tests.support.programs import free_port
from throttlewatch.demo.inputs import RECORDING

POD = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app}]}}"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["explain", "--recording", RECORDING, "demo/bursty"], 0),
        (["audit", "-f", "-"], 0),
        (["report", "--prometheus", "http://127.0.0.1:{port}"], 1),
        (["record", "--duration=soon"], 2),
    ],
    ids=["explain", "audit", "report", "record"],
)
def test_a_command_imports_all_that_it_needs(arguments, status):
    arguments = [str(word).replace("{port}", str(free_port())) for word in arguments]

    new, forked = (run(*arguments, input=POD, fresh=fresh) for fresh in (True, False))

    assert new.returncode == forked.returncode == status, new.stderr
    assert (new.stdout, new.stderr) == (forked.stdout, forked.stderr)
