"""A daemon from before `status` and `problems` is refused, and never read as healthy."""

import json

import pytest

from tests.support.alertmanager import Listener
from tests.support.daemon import run
from tests.support.programs import get


@pytest.mark.parametrize("command", [["top"], ["top", "-ojson"], ["explain", "shop/web"]], ids=str)
@pytest.mark.parametrize("has_pods", [True, False])
def test_it_is_an_error(shop, stack, command, has_pods):
    node = json.loads(get(f"{shop.url}/api/v1/pods")[2])
    del node["problems"]
    pods = [
        {name: value for name, value in pod.items() if name != "status"} for pod in node["pods"]
    ]
    server = stack.enter_context(Listener())
    server.answer = lambda *_: (200, json.dumps(node | {"pods": pods if has_pods else []}).encode())

    result = run(*command, "--url", server.url)

    assert (result.returncode, result.stdout) == (1, "")
    assert "too old" in result.stderr
