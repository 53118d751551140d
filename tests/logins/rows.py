"""The table of kubeconfigs. Each row fills a home directory, and names a user or a failure."""

import json
import os
from collections.abc import Callable
from typing import NamedTuple

import yaml

from tests.logins.lab import V1, encoded, printing, printing_certificate, token_of
from tests.support.programs import free_port

BETA = f"{V1}beta1"
ALICE, BOB, ROOT = ({"token": token_of(name)} for name in ("alice", "bob", "root"))
CA, NAME = "certificate-authority", "tls-server-name"


class Fails(NamedTuple):
    """Words that name the cause, in kubectl's error and in ours."""

    kubectl: str
    ours: str


class Row(NamedTuple):
    name: str
    expected: str | Fails
    prepare: Callable
    proxied: bool = False
    at_front: bool = False  # it has no port-forward


def serving(name, ca):
    return lambda h: h.write(cluster={NAME: name, CA: str(getattr(h.lab, ca).certificate)})


def pair_files(pair, key=None):
    return {"client-certificate": str(pair.certificate), "client-key": str(key or pair.key)}


def pair_data(pair):
    return {
        "client-certificate-data": encoded(pair.certificate),
        "client-key-data": encoded(pair.key),
    }


def as_yaml(encoding, change=lambda text: text):
    return lambda h: h.file("config", change(yaml.safe_dump(h.document())), encoding)


def changed(**fields):
    return lambda h: h.file(
        "config", h.document() | {k.replace("_", "-"): v for k, v in fields.items()}
    )


def context(name, **fields):
    return {"name": name, "context": {"cluster": "test", "user": "test"} | fields}


def with_bob(h):
    users = [{"name": "bob", "user": {"tokenFile": "token"}}]
    h.file("other/token", token_of("bob"))
    return {"current-context": "bob", "contexts": [context("bob", user="bob")], "users": users}


def choosing(name):
    def prepare(h):
        h.merge({"config": h.document(), "other/config": with_bob(h)})
        h.context = name

    return prepare


def netrc(h):
    h.file("../.netrc", "default login me password hunter2\n")
    h.write()


def plugin(script, **fields):
    return lambda h: h.write(h.plugin(script, **fields))


def plugin_on_path(h):
    path = f"{h.path.parent}/bin:{os.environ['PATH']}"
    h.write(h.plugin(printing("bob"), command="login"), PATH=path)


def remote(h):
    """An address of this machine that is not loopback, which no proxy variable would apply to."""
    return {
        "server": f"https://0.0.0.0:{h.lab.port}",
        NAME: "api.test",
        CA: str(h.lab.ca.certificate),
    }


def dead(scheme="http"):
    return f"{scheme}://me:hunter2@127.0.0.1:{free_port()}"


def bypassing(no_proxy):
    return lambda h: h.write(
        cluster=remote(h), HTTPS_PROXY=dead(), NO_PROXY=no_proxy.format(port=h.lab.port)
    )


def through(proxy, user=lambda h: None):
    return lambda h: h.write(user(h), {"proxy-url": proxy(h.lab)}, NO_PROXY="*")


def at_front(user, url="https://{}"):
    return lambda h: h.write(user, {"server": url.format(h.lab.front.address)})


# fmt: off
TLS = [
    Row("CA without key identifiers", "alice", serving("old.test", "old_ca")),
    Row("that CA and a wrong name", Fails("not misnamed.test", "Hostname mismatch"),
        serving("misnamed.test", "old_ca")),
    Row("another CA", Fails("unknown authority", "certificate verify failed"),
        serving("old.test", "ca")),
    Row("no CA", Fails("unknown authority", "certificate verify failed"),
        lambda h: h.write(cluster={CA: None})),
    Row("an intermediate CA alone", "alice", serving("middle.test", "middle_ca")),
    Row("a server key of 1024 bits", "alice", serving("rsa1024.test", "ca")),
    Row("a name in the CN only", Fails("legacy Common Name", "Hostname mismatch"),
        serving("common-name.test", "ca")),
    Row("tls-server-name", "alice", serving("api.test", "ca")),
    Row("CA data", "alice",
        lambda h: h.write(cluster={CA: "", f"{CA}-data": encoded(h.lab.cluster.certificate)})),
    Row("a relative CA bundle with comments", "alice", lambda h: h.write(cluster={CA: h.file(
        "ca.pem",
        f"# Főtanúsítvány\n{h.lab.ca.certificate.read_text()}"
        + h.lab.cluster.certificate.read_text())})),
    Row("the system's CAs", "alice",
        lambda h: h.write(cluster={CA: None}, SSL_CERT_FILE=str(h.lab.cluster.certificate))),
    Row("CA file and data", Fails("both specified", "both certificate-authority and"),
        lambda h: h.write(cluster={f"{CA}-data": encoded(h.lab.cluster.certificate)})),
    Row("a missing CA", Fails("no such file", "gone.pem of cluster test: No such file"),
        lambda h: h.write(cluster={CA: "gone.pem"})),
    Row("a CA that is no PEM", Fails("PEM", "holds no PEM certificate"),
        lambda h: h.write(cluster={CA: h.file("ca.pem", "hunter2")})),
    Row("CA data that is no base64", Fails("illegal base64", "is not base64"),
        lambda h: h.write(cluster={CA: None, f"{CA}-data": "hunter2!"})),
    Row("insecure-skip-tls-verify", "alice",
        lambda h: h.write(cluster={CA: None, "insecure-skip-tls-verify": True})),
    Row("insecure with a CA", Fails("insecure flag is not allowed", "insecure-skip-tls-verify"),
        lambda h: h.write(cluster={"insecure-skip-tls-verify": True})),
]

FILES = [
    Row("UTF-8 with a BOM", "alice", as_yaml("utf-8-sig")),
    Row("UTF-16 with CRLF", "alice", as_yaml("utf-16", lambda text: text.replace("\n", "\r\n"))),
    Row("UTF-16, big-endian", "alice", as_yaml("utf-16-be", lambda text: "\ufeff" + text)),
    Row("JSON with tabs", "alice",
        lambda h: h.file("config", json.dumps(h.document(), indent="\t"))),
    Row("names that are dates", "alice",
        as_yaml("utf-8", lambda text: text.replace(": test", ": 2024-01-31"))),
    Row("a second document", "alice", as_yaml("utf-8", lambda text: f"{text}---\nusers: []\n")),
    Row("unknown fields", "alice", changed(preferences=None, colour="red")),
    Row("broken YAML", Fails("yaml: line", "broken YAML in line"),
        lambda h: h.file("config", "users:\n- token: [hunter2\n")),
    Row("a manifest", Fails('no kind "Pod"', "is not a kubeconfig"), changed(kind="Pod")),
    Row("a number for a token",
        Fails("cannot unmarshal number", "token of user test must be a str"),
        lambda h: h.write({"token": 7})),
    Row("a name twice", Fails("duplicate name", "defines the context test twice"),
        changed(contexts=[context("test"), context("test")])),
    Row("a missing current context", Fails("context was not found", "no context gone, only: test"),
        changed(current_context="gone")),
    Row("a missing user", Fails("EOF", "the user 'gone', which is not defined"),
        changed(contexts=[context("test", user="gone")])),
    Row("merged: the first user wins", "bob",
        lambda h: h.merge({"one": h.document(BOB), "two": h.document(ALICE)})),
    Row("merged: entries are not mixed", "alice",
        lambda h: h.merge({"one": h.document(), "two": h.document(ROOT | {"as": "bob"})})),
    Row("merged: the first current context, and its file's paths", "bob",
        lambda h: h.merge({"other/config": with_bob(h), "config": h.document()})),
    Row("merged: missing and empty files", "alice",
        lambda h: h.merge({"gone": None, "empty": "", "config": h.document()})),
    Row("--context", "bob", choosing("bob")),
    Row("--context with a typo", Fails('"bbo" does not exist', "no context bbo"), choosing("bbo")),
    Row("a slash after the server", "alice",
        lambda h: h.write(cluster={"server": f"{h.lab.cluster.url}/"})),
    Row("a path after the server", "Bearer/k8s/clusters/c-1",
        at_front(ALICE, "https://{}/k8s/clusters/c-1"), at_front=True),
    Row("disable-compression", "alice", lambda h: h.write(cluster={"disable-compression": True})),
    Row("a server that is down", Fails("refused", "Connect call failed"),
        lambda h: h.write(cluster={"server": f"https://127.0.0.1:{free_port()}"})),
]

USERS = [
    Row("token", "alice", lambda h: h.write()),
    Row("a wrong token", Fails("Unauthorized", "Unauthorized"), lambda h: h.write({"token": "x"})),
    Row("a token with a newline", Fails("invalid header field value", "a token with a line break"),
        lambda h: h.write({"token": token_of("bob") + "\n"})),
    Row("a tokenFile with a newline", "bob",
        lambda h: h.write({"tokenFile": h.file("token", token_of("bob") + "\r\n")})),
    Row("token and tokenFile", "bob",
        lambda h: h.write(ALICE | {"tokenFile": h.file("token", token_of("bob"))})),
    Row("token and a missing tokenFile", "alice", lambda h: h.write(ALICE | {"tokenFile": "gone"})),
    Row("a missing tokenFile", Fails("no such file", "gone of user test: No such file"),
        lambda h: h.write({"tokenFile": "gone"})),
    Row("~/.netrc", "alice", netrc),
    Row("client certificate", "carol", lambda h: h.write(pair_files(h.lab.carol))),
    Row("client certificate data", "carol", lambda h: h.write(pair_data(h.lab.carol))),
    Row("a client key of 1024 bits", "dave", lambda h: h.write(pair_data(h.lab.dave))),
    Row("client certificate and token", "carol", lambda h: h.write(BOB | pair_data(h.lab.carol))),
    Row("a stranger's certificate", Fails("Unauthorized", "Unauthorized"),
        lambda h: h.write(pair_data(h.lab.stranger))),
    Row("another's key", Fails("does not match", "are not a pair"),
        lambda h: h.write(pair_files(h.lab.carol, h.lab.stranger.key))),
    Row("no key", Fails("client-key must be specified", "without a client-key"),
        lambda h: h.write({"client-certificate": str(h.lab.carol.certificate)})),
    Row("basic auth", "me:pä:ss", at_front({"username": "me", "password": "pä:ss"}), at_front=True),
    Row("a token, and a password in the URL", "me:hunter2",
        at_front(ALICE, "https://me:hunter2@{}"), at_front=True),
    Row("basic auth and token",
        Fails("more than one authentication", "both a token and a username"),
        lambda h: h.write(ALICE | {"username": "me", "password": "hunter2"})),
    Row("no token over plain HTTP", "nobody",
        lambda h: h.write(cluster={"server": f"http://{h.lab.plain_front.address}"}),
        at_front=True),
    Row("a server without a scheme", "nobody",
        lambda h: h.write(cluster={"server": h.lab.plain_front.address}), at_front=True),
    Row("as", "zoë", lambda h: h.write(ROOT | {"as": "zoë"})),
    Row("as, with groups, UID and extras", "eve", lambda h: h.write(ROOT | {
        "as": "eve", "as-groups": ["dev", "on call"], "as-uid": "42",
        "as-user-extra": {"example.com/scopes": ["a", "b"], "100%": ["c"]}})),
    Row("as, without the right", Fails("do not have permission", "cannot impersonate"),
        lambda h: h.write(ALICE | {"as": "eve"})),
    Row("as-groups alone", Fails("without impersonating a user", "without as"),
        lambda h: h.write(ROOT | {"as-groups": ["dev"]})),
]

PLUGINS = [
    Row("exec v1", "bob", plugin(printing("bob"))),
    Row("exec v1beta1", "bob",
        plugin(printing("bob", BETA), apiVersion=BETA, interactiveMode=None)),
    Row("exec with args and env", "bob", plugin(
        f'[ "$1|$2|$WHO" = "a b|\\$HOME|me" ] && [ -d "$HOME/.kube" ] && {printing("bob")}',
        args=["a b", "$HOME"], env=[{"name": "WHO", "value": "me"}])),
    Row("exec relative to the kubeconfig", "bob", plugin(printing("bob"), command="./bin/login")),
    Row("exec on PATH", "bob", plugin_on_path),
    Row("exec that chatters", "bob", plugin(f"echo Welcome >&2; {printing('bob')}")),
    Row("exec with an expired token", "bob",
        plugin(printing("bob", expirationTimestamp="2001-01-01T00:00:00.123456789Z"))),
    Row("exec with a client certificate", "carol",
        lambda h: h.write(h.plugin(printing_certificate(h.lab.carol)))),
    Row("exec with another's key", Fails("does not match", "no pair"),
        lambda h: h.write(h.plugin(printing_certificate(h.lab.carol, h.lab.stranger.key)))),
    Row("exec and as", "eve", lambda h: h.write(h.plugin(printing("root")) | {"as": "eve"})),
    Row("exec and a token", "alice", lambda h: h.write(h.plugin("exit 1") | ALICE)),
    Row("exec and a client certificate", "carol",
        lambda h: h.write(h.plugin("exit 1") | pair_data(h.lab.carol))),
    Row("exec that fails", Fails("failed with exit code 3", "login failed with exit code 3"),
        plugin(f"{printing('bob')}; exit 3")),
    Row("exec that is not installed",
        Fails("brew install it", "was not found; Run: brew install it"),
        plugin("", command="no-such-login", installHint="Run:\n  brew install it")),
    Row("exec that cannot be run", Fails("permission denied", "cannot be run: Permission denied"),
        plugin("", command="./config")),
    Row("exec that prints a bare token", Fails("decoding stdout", "is not an ExecCredential"),
        plugin("echo hunter2")),
    Row("exec that prints no token", Fails("didn't return a token", "has no token"),
        plugin(printing())),
    Row("exec that prints another version",
        Fails("plugin returned version", "kubeconfig's apiVersion"),
        plugin(printing("bob", BETA))),
    Row("exec that prints a bad expiry", Fails("parsing time", "not RFC 3339"),
        plugin(printing("bob", expirationTimestamp="soon"))),
    Row("exec with a refused token", Fails("Unauthorized", "Unauthorized"), plugin(printing("x"))),
    Row("exec v1alpha1", Fails("invalid apiVersion", "needs the apiVersion"),
        plugin(printing("bob"), apiVersion=f"{V1}alpha1")),
    Row("exec v1 without interactiveMode",
        Fails("interactiveMode must", "needs the interactiveMode"),
        plugin(printing("bob"), interactiveMode=None)),
    Row("exec that needs a terminal", Fails("is not a terminal", "run this in a terminal"),
        plugin(printing("bob"), interactiveMode="Always")),
    Row("oidc", "oidc:olga", lambda h: h.write(h.oidc(id_token=h.lab.front.id_token("olga")))),
    Row("oidc, expired", "oidc:refreshed", lambda h: h.write(h.oidc(
        id_token=h.lab.front.id_token("olga", -60), refresh_token=h.lab.front.refresh_token()))),
    Row("oidc with a used refresh token", Fails("invalid_grant", "invalid_grant"),
        lambda h: h.write(h.oidc(refresh_token="hunter2"))),
    Row("oidc without a refresh token", Fails("without refresh-token", "no refresh-token"),
        lambda h: h.write(h.oidc(id_token=h.lab.front.id_token("olga", -60)))),
    Row("oidc with no JWT", Fails("not a valid JWT", "not a JWT"),
        lambda h: h.write(h.oidc(id_token="hunter2"))),
    Row("auth-provider gcp", Fails("gke-gcloud-auth-plugin", "gke-gcloud-auth-plugin"),
        lambda h: h.write({"auth-provider": {"name": "gcp"}})),
    Row("auth-provider and exec", Fails("in combination", "both exec and auth-provider"),
        lambda h: h.write(h.oidc() | h.plugin(printing("bob")))),
]

PROXIES = [
    Row("proxy-url", "alice", through(lambda lab: lab.http_proxy), proxied=True),
    Row("proxy-url with https", "alice",
        through(lambda lab: f"https://{lab.front.address}"), proxied=True),
    Row("proxy-url with socks5", "carol",
        through(lambda lab: lab.socks_proxy, lambda h: pair_data(h.lab.carol)), proxied=True),
    Row("proxy-url with a wrong password", Fails("Unauthorized", "answered 401"),
        through(lambda lab: lab.http_proxy.replace("me:", "you:"))),
    Row("socks5 with a wrong password", Fails("authentication failed", "authentication failure"),
        through(lambda lab: lab.socks_proxy.replace("me:", "you:"))),
    Row("socks5 that is down",
        Fails("refused", "the SOCKS proxy"), through(lambda _: dead("socks5"))),
    Row("proxy-url with ftp", Fails("unsupported scheme", "the proxy URL is not usable"),
        through(lambda _: dead("ftp"))),
    Row("HTTPS_PROXY", "alice",
        lambda h: h.write(cluster=remote(h), HTTPS_PROXY=h.lab.http_proxy), proxied=True),
    Row("https_proxy without a scheme", "alice", lambda h: h.write(
        cluster=remote(h), https_proxy=h.lab.http_proxy.removeprefix("http://")), proxied=True),
    Row("HTTPS_PROXY with socks5, before https_proxy", "alice", lambda h: h.write(
        cluster=remote(h), HTTPS_PROXY=h.lab.socks_proxy, https_proxy=dead()), proxied=True),
    Row("HTTP_PROXY for plain HTTP", "nobody", lambda h: h.write(
        cluster={"server": f"http://0.0.0.0:{h.lab.plain_front.server_port}"},
        HTTP_PROXY=h.lab.http_proxy), proxied=True, at_front=True),
    Row("HTTP_PROXY is not for HTTPS", "alice",
        lambda h: h.write(cluster=remote(h), HTTP_PROXY=dead())),
    Row("no proxy for loopback", "alice", lambda h: h.write(HTTPS_PROXY=dead())),
    Row("no proxy for localhost", "alice", lambda h: h.write(
        cluster=remote(h) | {"server": f"https://localhost:{h.lab.port}"}, HTTPS_PROXY=dead())),
    Row("NO_PROXY with a CIDR", "alice", bypassing("example.test, 0.0.0.0/8")),
    Row("NO_PROXY with a port", "alice", bypassing("0.0.0.0:{port}")),
    Row("NO_PROXY with a star", "alice", bypassing("*")),
    Row("NO_PROXY for others", Fails("refused", "Connect call failed"),
        bypassing("10.0.0.0/8,0.0.0.0:1,fd00::/8,0.0")),
]
# fmt: on

ROWS = [*TLS, *FILES, *USERS, *PLUGINS, *PROXIES]
