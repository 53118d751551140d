"""TAB uses a credential that is at hand, and never gets a new one."""

from pathlib import Path

import pytest

from tests.logins.lab import printing
from tests.logins.rows import ROOT
from tests.support.pods import raw_pod
from throttlewatch.cli import completion


@pytest.fixture(scope="module", autouse=True)
def _a_pod_that_everyone_may_list(lab):
    lab.cluster.create_pod(raw_pod("web-0", namespace="default"))
    lab.cluster.kubectl("create", "role", "list", "--verb=list", "--resource=pods")
    lab.cluster.kubectl(
        "create", "rolebinding", "list", "--role=list", "--group=system:authenticated"
    )


@pytest.fixture
def tab(monkeypatch, capsys):
    def press():
        monkeypatch.setattr("sys.argv", ["complete", "explain", "we"])
        completion.for_kubectl()
        return capsys.readouterr().out.split()[:-1]

    return press


def test_a_stored_token_and_a_valid_id_token_complete(home, tab):
    home.write(ROOT)
    assert tab() == ["web-0"]

    home.write(home.oidc(id_token=home.lab.front.id_token("olga")))
    assert tab() == ["web-0"]


def test_an_expired_id_token_is_not_refreshed(home, tab):
    front = home.lab.front
    token = front.refresh_token()
    home.write(home.oidc(id_token=front.id_token("olga", -60), refresh_token=token))
    before = home.path.read_bytes()

    assert tab() == []
    assert token in front.refresh_tokens
    assert home.path.read_bytes() == before


def test_a_login_plugin_that_might_log_in_is_not_run(home, tab):
    ran = home.directory / "ran"
    home.write(home.plugin(f"touch {ran}; {printing('root')}"))

    assert tab() == []
    assert not ran.exists()


def test_a_plugin_that_cannot_open_a_browser_is_run(home, tab):
    user = home.plugin(printing("root"))
    named = Path(user["exec"]["command"]).with_name("aws-iam-authenticator")
    user["exec"]["command"] = str(Path(user["exec"]["command"]).rename(named))
    home.write(user)

    assert tab() == ["web-0"]
