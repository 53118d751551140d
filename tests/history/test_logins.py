"""Logins to Prometheus. It checks passwords and certificates itself, and a proxy checks tokens."""

import json
import os
import socket
import ssl

import pytest

from tests.support.cluster import make_certificate
from tests.support.programs import free_port
from tests.support.prometheus import Prometheus, gateway

SECRET = "open sesame"
BCRYPT_OF_SECRET = "$2b$04$SjeKzaLEOICwPKSn5Tsjbul3prDYojpCi3oZ7D9j86RyOjfPJsGUO"
SHOP = "-n", "shop", "--since=1h"


@pytest.fixture
def secret_file(tmp_path):
    (tmp_path / "secret").write_text(f"{SECRET}\n")
    return tmp_path / "secret"


def demanding(name, value):
    """Its refusal quotes the request, as careless proxies do."""
    return lambda r: None if r.headers[name] == value else (401, f"got {r.headers[name]}".encode())


def test_a_password_and_a_client_certificate(report, day, tmp_path, secret_file, monkeypatch):
    server_files, client_files = make_certificate(tmp_path), make_certificate(tmp_path, "client")
    tls = dict(zip(("cert_file", "key_file"), map(str, server_files), strict=True))
    tls |= {
        "client_auth_type": "RequireAndVerifyClientCert",
        "client_ca_file": f"{client_files[0]}",
    }
    web = {"tls_server_config": tls, "basic_auth_users": {"sre": BCRYPT_OF_SECRET}}
    (tmp_path / "web.yml").write_text(json.dumps(web))
    day.write_blocks(tmp_path)
    server = Prometheus(tmp_path, options=[f"--web.config.file={tmp_path}/web.yml"])
    server.ready = lambda: "ready to receive web requests" in server.log.read_text()
    url, ca = server.url.replace("http", "https"), ("--ca-file", server_files[0])
    trusted = *SHOP, *ca, "--cert-file", client_files[0], "--key-file", client_files[1]

    with server:
        assert "give its CA with --ca-file" in report(url).err
        assert "--cert-file" in report(url, *ca).err
        assert "answered 401" in report(url, *trusted).err
        assert "needs --password-file" in report(url, *trusted, "--username=sre").err
        assert "web" in report(url, *trusted, "--username=sre", "--password-file", secret_file).rows
        monkeypatch.setenv("THROTTLEWATCH_PROMETHEUS_PASSWORD", SECRET)
        assert "web" in report(url, *trusted, "--username=sre").rows


def test_a_token_from_a_file_a_pipe_or_the_environment(
    report, prometheus, tmp_path, secret_file, monkeypatch
):
    certificate, key = make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    options = *SHOP, "--ca-file", certificate
    (tmp_path / ".netrc").write_text("default login someone password other\n")
    reader, writer = os.pipe()
    os.write(writer, SECRET.encode())
    os.close(writer)

    with gateway(prometheus.url, demanding("Authorization", f"Bearer {SECRET}"), context) as url:
        assert "(got None); check the login: --bearer-token-file" in report(url, *options).err
        assert "web" in report(url, *options, "--bearer-token-file", secret_file).rows
        assert "web" in report(url, *options, f"--bearer-token-file=/dev/fd/{reader}").rows
        monkeypatch.setenv("THROTTLEWATCH_PROMETHEUS_BEARER_TOKEN", SECRET)
        assert "web" in report(url, *options).rows
    os.close(reader)


def test_a_token_command_runs_again_when_its_token_expires(report, prometheus, tmp_path):
    runs, asked = tmp_path / "runs", []
    command = f"sh -c 'echo Logging in >&2; echo >> {runs}; echo token-$(wc -l < {runs})'"

    def expiring(request):
        asked.append(request)
        return demanding("Authorization", f"Bearer token-{1 + (len(asked) > 2)}")(request)

    with gateway(prometheus.url, expiring) as url:
        result = report(url, *SHOP, "--bearer-token-command", command)

    assert ("web" in result.rows, result.err.count("Logging in")) == (True, 2)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sh -c 'echo hidden; exit 3'", "the token command sh failed with exit code 3"),
        ("no-such-program hidden", "the token command no-such-program was not found"),
        ("printf 'hidden\\nhidden'", "must be one line"),
    ],
)
def test_no_query_follows_a_failed_token_command(report, command, cause):
    asked = []
    with gateway("", lambda request: asked.append(request) or (200, b"")) as url:
        result = report(url, "--bearer-token-command", command)

    assert (result.status, cause in result.err, asked) == (1, True, [])
    assert "hidden" not in result.err


def test_secret_headers_are_sent_and_never_printed(report, prometheus, tmp_path, monkeypatch):
    path = tmp_path / "headers"
    with gateway(prometheus.url, demanding("X-Api-Key", "right-key")) as url:

        def with_file(text):
            path.write_text(text)
            return report(url, *SHOP, "--header-file", path)

        assert "web" in with_file("# ours\r\nX-Api-Key: right-key\r\n").rows
        assert "(got ***)" in with_file("X-Api-Key: wrong-key").err
        broken = with_file("\nX-Api-Key right-key").err
        monkeypatch.setenv("THROTTLEWATCH_PROMETHEUS_HEADERS", "X-Api-Key: right-key")
        assert "web" in report(url, *SHOP).rows

    assert ("line 2: that is not a header" in broken, "right-key" in broken) == (True, False)


def test_a_proxy_from_the_option_or_the_environment(report, prometheus, secret_file, monkeypatch):
    def refuse_names(host, *_, **__):
        raise socket.gaierror(f"{host} was looked up, and not left to the proxy")

    with gateway(prometheus.url) as proxy:
        closed = f"http://127.0.0.1:{free_port()}"
        assert "web" in report(closed, *SHOP, "--proxy-url", proxy).rows
        monkeypatch.setenv("HTTP_PROXY", proxy)
        resolve = socket.getaddrinfo
        monkeypatch.setattr(
            socket,
            "getaddrinfo",
            lambda host, *a, **k: (resolve if host == "127.0.0.1" else refuse_names)(host, *a, **k),
        )
        token = "--bearer-token-file", secret_file
        assert "web" in report("http://prometheus.invalid", *SHOP, *token).rows


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--header", "Authorization: Bearer hidden"], "give Authorization in --header-file"),
        (["--header", "X-Key hidden"], "not a header"),
        (["--header", "X-Key: a\r\nHost: hidden"], "not a header"),
        (["--proxy-url", "http://me:hidden@127.0.0.1:1"], "HTTPS_PROXY"),
        (["--username=a", "--bearer-token-file=b"], "exclude each other"),
        (["--prometheus-service=a/b"], "exclude each other"),
        (["--prometheus-service=a/b/../c"], "is not a Service"),
        (["--password-file=a"], "needs --username"),
        (["--key-file=a"], "needs --cert-file"),
        (["--cert-file=a"], "needs an https"),
        (["--cluster-label=a)"], "cannot be a cluster's label"),
    ],
)
def test_wrong_usage_is_named(report, options, cause):
    result = report(f"http://127.0.0.1:{free_port()}", *options)

    assert (result.status, cause in result.err, "hidden" in result.err) == (2, True, False)
