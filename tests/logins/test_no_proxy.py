"""NO_PROXY for names, which the table cannot reach: they would have to resolve."""

import pytest

from tests.logins.lab import PROXY_VARIABLES
from throttlewatch.runtime.proxies import proxy_for


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("corp.test", "corp.test", True),
        ("CORP.test", "api.corp.test", True),
        ("corp.test", "megacorp.test", False),
        (".corp.test", "corp.test", False),
        (".corp.test", "api.corp.test", True),
        ("*.corp.test", "api.corp.test", True),
        ("corp.test:443", "corp.test", True),
        ("corp.test:443", "corp.test:6443", False),
        ("10.96.0.1/12", "10.100.0.1", True),
        ("10.96.0.0/12", "10.112.0.1", False),
        ("10.0.0.0/8", "corp.test", False),
        ("fd00::/8", "[fd00::1]", True),
        ("fd00:0::1", "[fd00::1]", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("", "[::1]", True),
        ("", "127.0.0.53", True),
        ("a/b, :80,,", "corp.test", False),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, host, direct):
    for name in PROXY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("no_proxy", no_proxy)

    assert (proxy_for(f"https://{host}") is None) == direct
