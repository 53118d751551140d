"""An RSA key of 1024 bits is trusted only under a CA that a kubeconfig gives."""

import ssl

import pytest

from tests.logins.certificates import issue
from tests.logins.front import Front
from tests.logins.test_logins import as_command, daemon_api, identity
from tests.support.daemon import run
from throttlewatch.daemon.alerting.alertmanager import DeliveryError, Replica
from throttlewatch.errors import UserError
from throttlewatch.kube.auth import login
from throttlewatch.kube.client.api import ApiError
from throttlewatch.runtime.credentials import Credentials

CA = "certificate-authority"
WEAK = "key too weak"


@pytest.fixture(scope="module")
def weak(lab):
    """A server with such a key, and with a certificate from the lab's sound CA."""
    pair = issue(lab.directory, "weak", "subjectAltName=IP:127.0.0.1", by=lab.ca, rsa_bits=1024)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.set_ciphers("DEFAULT:@SECLEVEL=1")
    tls.load_cert_chain(*pair)
    with Front(lab.front.signing_key).start(tls) as front:
        front.url = f"https://{front.address}"
        yield front


@pytest.fixture
def ca(lab, monkeypatch):
    """It is among the system's CAs too."""
    monkeypatch.setenv("SSL_CERT_FILE", str(lab.ca.certificate))
    return str(lab.ca.certificate)


@pytest.mark.parametrize("own_ca", [False, True])
def test_prometheus(weak, ca, own_ca):
    options = ["--ca-file", ca] if own_ca else []

    assert (
        WEAK in run("report", "--prometheus", weak.url, *options, env={"SSL_CERT_FILE": ca}).stderr
    )


def test_a_daemon_by_its_url(weak, ca):
    assert WEAK in run("top", "--url", weak.url, "--ca-file", ca).stderr


def test_the_proxy_before_prometheus(weak, lab, ca):
    options = "--prometheus", lab.cluster.url, "--proxy-url", weak.url

    assert WEAK in run("report", *options, env={"SSL_CERT_FILE": ca}).stderr
    assert not weak.tunnels


@pytest.mark.parametrize("own_ca", [False, True])
async def test_alertmanager(weak, ca, own_ca):
    replica = Replica(weak.url, Credentials(ca if own_ca else None), 60)

    with pytest.raises(DeliveryError, match=WEAK):
        await replica.active_alerts({})


async def test_the_api_server(home, ca):
    home.write(cluster={CA: ca, "tls-server-name": "rsa1024.test"})
    assert (await as_command(home))["username"] == "alice"

    home.write(cluster={CA: None, "tls-server-name": "rsa1024.test"})
    with pytest.raises(UserError, match=WEAK):
        await as_command(home)


async def test_the_proxy_before_the_api_server(home, weak, ca):
    home.write(cluster={CA: None, "tls-server-name": "api.test", "proxy-url": weak.url})

    with pytest.raises(UserError, match=WEAK):
        await as_command(home)
    assert not weak.tunnels


async def test_a_service_account(home, weak, ca, monkeypatch):
    monkeypatch.setattr(login, "SERVICE_ACCOUNT", str(home.path.parent))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(weak.server_port))
    home.file("ca.crt", home.lab.ca.certificate.read_text())
    home.file("token", "t")

    async with daemon_api(None) as api:
        with pytest.raises(ApiError, match=WEAK):
            await identity(api)


async def test_an_oidc_issuer(home, weak, ca):
    def log_in(**trust):
        home.write(home.oidc(idp_issuer_url=weak.url, refresh_token=token, **trust))
        return as_command(home)

    token = weak.refresh_token()
    with pytest.raises(UserError, match=WEAK):
        await log_in(idp_certificate_authority=None)
    assert token in weak.refresh_tokens

    with pytest.raises(UserError, match="refused your credentials"):  # it has another issuer
        await log_in(idp_certificate_authority=ca)
    assert token not in weak.refresh_tokens


async def test_a_weak_client_key_without_the_clusters_ca(home, ca):
    pair = dict(zip(("client-certificate", "client-key"), map(str, home.lab.dave), strict=True))
    home.write(pair, {CA: None, "tls-server-name": "api.test"})

    with pytest.raises(UserError, match="key too small"):
        await as_command(home)
