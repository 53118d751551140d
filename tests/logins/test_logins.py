"""Logins against one real API server: the table beside kubectl, then prompts and renewal."""

import asyncio
import contextlib
import json
import os
import secrets
import ssl
from pathlib import Path

import pytest
import yaml

from tests.logins.front import REVIEWS
from tests.logins.lab import V1, Home, printing, printing_certificate, token_of
from tests.logins.rows import BOB, ROWS, Fails, context, remote
from tests.support.daemon import COMMAND, run
from tests.support.programs import eventually
from tests.support.terminal import Terminal
from throttlewatch.errors import UserError
from throttlewatch.kube.auth import login, plugin
from throttlewatch.kube.client.api import Api, ApiError
from throttlewatch.kube.client.cluster import Cluster, Kubeconfig
from throttlewatch.kube.client.portforward import forwarded_get
from throttlewatch.runtime.credentials import Credentials
from throttlewatch.runtime.proxies import client_session

PAST = "2001-01-01T00:00:00Z"


async def identity(api):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    return (await api.call("POST", REVIEWS, body=review))["status"]["userInfo"]


async def name(api):
    return (await identity(api))["username"]


async def as_kubectl(home):
    return home.kubectl_identity()


async def as_command(home):
    async with Cluster(Kubeconfig(context=home.context)) as cluster:
        return await identity(cluster)


@contextlib.asynccontextmanager
async def daemon_api(kubeconfig):
    api = Api(kubeconfig)
    await api.load_credentials()
    try:
        yield api
    finally:
        await api.close()


async def as_daemon(home):
    files = home.env["KUBECONFIG"] or str(home.path)
    if home.context:  # the daemon has no --context, so a file in front chooses it
        files = (
            f"{home.path.parent / home.file('choice', {'current-context': home.context})}:{files}"
        )
    async with daemon_api(files) as api:
        return await identity(api)


async def port_forward_user(lab, cluster):
    """There is no such pod, so the server's audit log tells who asked."""
    pod = f"/api/v1/namespaces/default/pods/{secrets.token_hex(8)}"
    with pytest.raises(ApiError) as refusal:
        await forwarded_get(cluster, pod, 80, "/", False)
    if refusal.value.status != 404:
        raise refusal.value
    return eventually(lambda: lab.audited(pod), every=0.01)[-1]


async def as_port_forward(home):
    async with Cluster(Kubeconfig(context=home.context)) as cluster:
        return await port_forward_user(home.lab, cluster)


def without_implied_group(user):
    """The audit log leaves it out for an impersonated user."""
    return user | {"groups": [g for g in user.get("groups", []) if g != "system:authenticated"]}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
async def test_we_are_who_kubectl_is_or_fail_as_it_does(lab, tmp_path, monkeypatch, row):
    async def outcome(client):
        home = Home(lab, tmp_path / client.__name__)
        row.prepare(home)
        home.enter(monkeypatch)
        before = lab.proxied()
        try:
            result = await client(home)
        except (UserError, ApiError) as error:
            return str(error)
        if row.proxied:
            eventually(lambda: lab.proxied() > before, every=0.01)
        return result

    kubectl, command, daemon = [await outcome(each) for each in (as_kubectl, as_command, as_daemon)]

    if isinstance(row.expected, Fails):
        assert isinstance(kubectl, str), kubectl
        assert row.expected.kubectl in kubectl
        for message in command, daemon:
            assert row.expected.ours in message
            assert "hunter2" not in message
            assert message.isprintable()
        forward = await outcome(as_port_forward)
        assert isinstance(forward, str), forward
        assert "hunter2" not in forward
        if "the API server refused it" in forward:  # a handshake has a status and no text
            assert forward.rpartition("; ")[2] == command.rpartition("; ")[2]
        else:
            assert row.expected.ours in forward
    else:
        assert isinstance(kubectl, dict), kubectl
        assert kubectl["username"] == row.expected
        assert command == daemon == kubectl
        if not row.at_front:
            forward = await outcome(as_port_forward)
            assert isinstance(forward, dict), forward
            assert without_implied_group(forward) == without_implied_group(kubectl)


async def test_client_tls_takes_the_old_ca_that_a_strict_python_refuses(lab):
    strict = ssl.create_default_context(cafile=lab.old_ca.certificate)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    ours = Credentials(str(lab.old_ca.certificate)).tls_for(lab.cluster.url)

    async def connect(context, host):
        _, writer = await asyncio.open_connection(
            "127.0.0.1", lab.port, ssl=context, server_hostname=host
        )
        writer.close()

    await connect(ours, "old.test")
    with pytest.raises(ssl.SSLError, match="Key Identifier"):
        await connect(strict, "old.test")
    with pytest.raises(ssl.SSLError, match="Hostname mismatch"):
        await connect(ours, "misnamed.test")
    with pytest.raises(ssl.SSLError, match="unable to get local issuer"):
        await connect(ours, "api.test")


async def test_a_proxy_does_not_see_the_sessions_headers(lab):
    tls = Credentials(str(lab.cluster.certificate)).tls_for(lab.cluster.url)
    proxy, headers = f"http://{lab.plain_front.address}", {"Authorization": "Bearer x", "Org": "a"}

    async with (
        client_session(lab.cluster.url, proxy_url=proxy, headers=headers) as session,
        session.get(f"{lab.cluster.url}/api", ssl=tls) as response,
    ):
        assert response.status == 401

    assert not {"Authorization", "Proxy-Authorization", "Org"} & set(lab.plain_front.tunnels[-1])


@pytest.mark.parametrize("provide", [False, True])
async def test_a_plugin_is_told_what_kubectl_tells_it(home, provide):
    told = home.directory / "told"
    user = home.plugin(
        f'echo "$KUBERNETES_EXEC_INFO" >{told}; {printing("bob")}', provideClusterInfo=provide
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": ["a", 1]}}
    more = {"proxy-url": home.lab.socks_proxy, "disable-compression": True}
    home.write(user, remote(home) | more | {"extensions": [extension]})

    home.kubectl_identity()
    by_kubectl = json.loads(told.read_text())
    told.unlink()
    await as_command(home)

    assert json.loads(told.read_text()) == by_kubectl
    assert by_kubectl["apiVersion"] == V1
    assert ("cluster" in by_kubectl["spec"]) == provide


def in_turn(home, *lines):
    """Install a plugin that runs its next line each time. Returns a count of its runs."""
    runs = home.directory / "runs"
    cases = "".join(f"{n}) {line};;\n" for n, line in enumerate(lines, 1))
    home.write(home.plugin(f"echo >>{runs}\ncase $(wc -l <{runs}) in\n{cases}*) exit 9;; esac"))
    return lambda: len(runs.read_text())


async def test_a_plugin_runs_once_for_many_requests_and_again_after_expiry(home):
    runs = in_turn(home, printing("alice", expirationTimestamp=PAST), printing("bob"))

    async with Cluster(Kubeconfig()) as cluster:
        names = await asyncio.gather(*(name(cluster) for _ in range(10)))
        await cluster.load_credentials()
        names.append(await name(cluster))

    assert (set(names), runs()) == ({"bob"}, 2)


async def test_a_refused_token_is_renewed_for_requests_and_port_forward(home):
    runs = in_turn(home, *[printing("revoked"), printing("bob")] * 3)

    assert (await as_command(home))["username"] == "bob"
    assert (await as_daemon(home))["username"] == "bob"
    assert (await as_port_forward(home))["username"] == "bob"
    assert runs() == 6


async def test_a_renewed_certificate_gets_new_connections(home):
    lab = home.lab
    in_turn(
        home,
        printing_certificate(lab.carol, expirationTimestamp=PAST),
        printing_certificate(lab.dave),
    )

    async with daemon_api(str(home.path)) as api:
        assert [await name(api), await name(api)] == ["carol", "dave"]


async def test_a_failed_renewal_is_the_plugins_failure_and_sends_nothing(home):
    in_turn(home, printing("bob", expirationTimestamp=PAST), "exit 4", "exit 4", printing("bob"))
    mark = secrets.token_hex(8)

    async with Cluster(Kubeconfig()) as cluster:
        with pytest.raises(UserError, match="login failed with exit code 4"):
            await cluster.get("/version", {"mark": mark})
        with pytest.raises(UserError, match="login failed with exit code 4"):
            await forwarded_get(cluster, f"/api/v1/namespaces/a/pods/{mark}", 80, "/", False)
        await cluster.get("/version", {"mark": mark})

    assert [user["username"] for user in eventually(lambda: home.lab.audited(mark))] == ["bob"]


async def test_a_request_that_gives_up_leaves_the_prompt_open(home):
    os.mkfifo(answer := home.directory / "answer")
    runs = in_turn(
        home, printing("bob", expirationTimestamp=PAST), f"cat {answer}; {printing('alice')}"
    )

    async with Cluster(Kubeconfig()) as cluster:
        impatient = asyncio.create_task(name(cluster))
        with await asyncio.to_thread(answer.open, "w"):
            impatient.cancel()
            await asyncio.wait([impatient])
        assert (await name(cluster), runs()) == ("alice", 2)


async def test_the_daemon_ends_a_plugin_that_hangs_with_its_children(home, monkeypatch):
    monkeypatch.setattr(plugin, "_UNATTENDED_SECONDS", 1.0)
    child = home.directory / "child"
    home.write(home.plugin(f"sleep 100 & echo $! >{child}; wait"))

    with pytest.raises(ApiError, match="did not finish in 1 s"):
        await as_daemon(home)

    command = Path(f"/proc/{int(child.read_text())}/cmdline")
    eventually(lambda: not command.exists() or not command.read_text())


async def test_a_plugin_that_never_stops_printing(home):
    home.write(home.plugin("exec yes"))

    with pytest.raises(UserError, match="printed more than 1 MiB"):
        await as_command(home)


async def test_a_running_command_takes_a_new_token_and_stays_in_its_context(home):
    home.write({"token": "expired"})

    async with Cluster(Kubeconfig()) as cluster:
        document = home.document(BOB) | {"current-context": "other"}
        document["contexts"].append(context("other", user="root"))
        document["users"].append({"name": "root", "user": {"token": token_of("root")}})
        home.file("config", document)

        assert await name(cluster) == "bob"


async def test_rotated_certificate_files_are_read_again(home, monkeypatch):
    monkeypatch.setattr(login, "_REREAD_SECONDS", 0)

    def install(certificate, key):
        files = {"client-certificate": certificate, "client-key": key}
        return {field: home.file(field, path.read_text()) for field, path in files.items()}

    home.write(install(*home.lab.carol))
    async with daemon_api(str(home.path)) as api:
        assert await name(api) == "carol"
        install(home.lab.dave.certificate, home.lab.carol.key)  # half-way
        assert await name(api) == "carol"
        install(*home.lab.dave)
        assert await name(api) == "dave"


async def test_a_pods_service_account_and_its_rotation(home, monkeypatch):
    monkeypatch.setattr(login, "SERVICE_ACCOUNT", str(home.path.parent))
    monkeypatch.setattr(login, "_REREAD_SECONDS", 0)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(home.lab.port))
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    home.file("ca.crt", home.lab.cluster.certificate.read_text())
    home.file("namespace", "shop")
    home.file("token", token_of("alice"))

    async with daemon_api(None) as api, Cluster(Kubeconfig()) as cluster:
        assert (await name(api), cluster.namespace) == ("alice", "shop")
        home.file("token", token_of("bob"))
        assert await name(api) == await name(cluster) == "bob"


async def test_kubectl_can_refresh_after_we_have(home):
    home.write(home.oidc(refresh_token=home.lab.front.refresh_token()))
    home.path.chmod(0o600)

    await as_command(home)
    saved = yaml.safe_load(home.path.read_text())
    del saved["users"][0]["user"]["auth-provider"]["config"]["id-token"]
    home.file("config", saved)

    assert home.path.stat().st_mode & 0o777 == 0o600
    assert os.listdir(home.path.parent) == ["config"]
    assert home.kubectl_identity()["username"] == "oidc:refreshed"


async def test_a_locked_kubeconfig_is_left_alone(home):
    home.write(home.oidc(refresh_token=home.lab.front.refresh_token()))
    before = home.path.read_text()
    home.file("config.lock", "")

    assert (await as_command(home))["username"] == "oidc:refreshed"
    assert home.path.read_text() == before
    assert sorted(os.listdir(home.path.parent)) == ["config", "config.lock"]


def test_a_prompt_reaches_the_terminal_and_the_answer_the_plugin(home):
    asking = 'printf "Your code: " >&2; read code; [ "$code" = 1234 ]'
    told = """echo "$KUBERNETES_EXEC_INFO" | grep -q '"interactive": *true'"""
    home.write(home.plugin(f"{told} && {asking} && {printing('root')}", interactiveMode="Always"))

    with Terminal(home.directory, [*COMMAND, "audit"], **home.env) as terminal:
        terminal.showing("Your code:")
        terminal.tmux("send-keys", "1234", "Enter")

        assert "ended with 0" in terminal.showing("ended with")


def test_a_command_shows_the_plugins_words_and_then_one_line(home):
    home.write(home.plugin("echo Your SSO session has expired >&2; exit 255"))

    result = run("top", "-A", env=home.env)

    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines() == [
        "Your SSO session has expired",
        f"throttlewatch: the login plugin {home.path.parent}/bin/login failed with exit code 255; "
        "see its message above, or log in again",
    ]


def test_the_daemon_outlives_a_failing_plugin_and_logs_its_words(home, serve, tree):
    mended, node = home.directory / "mended", secrets.token_hex(8)
    script = f"[ -e {mended} ] || {{ echo Session expired >&2; exit 1; }}; {printing('root')}"
    home.write(home.plugin(script) | {"as": "eve", "as-groups": ["system:masters"]})
    daemon = serve("--path.cgroup", tree.root, "--kubeconfig", home.path, "--node-name", node)

    eventually(lambda: daemon.scrape().get("exporter_api_errors_total", reason="401"))
    eventually(lambda: any("exit code 1" in line.get("cause", "") for line in daemon.logs()))
    assert "Session expired" in [line.get("text") for line in daemon.logs()]

    mended.touch()
    eventually(lambda: daemon.scrape()["exporter_api_up"] == 1, 60)
    assert {user["username"] for user in home.lab.audited(node)} == {"eve"}
