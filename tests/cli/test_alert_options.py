import ssl

import pytest

from tests.support.cluster import make_certificate
from tests.support.daemon import Daemon, run
from tests.support.pods import container_path, raw_pod, write_pods
from tests.support.programs import eventually

URL = "--alertmanager.url=https://127.0.0.1:1"


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--alertmanager.url=am:9093"], 2, "write it like http://HOST:PORT"),
        (["--alertmanager.url=http://me:hunter2@am"], 2, "must not hold credentials"),
        (["--alertmanager.label=prod"], 2, "write it like cluster=prod"),
        (["--alertmanager.label=pod=x"], 2, "sets 'pod' itself"),
        ([URL, "--alertmanager.username=me"], 2, "needs both"),
        ([URL, "--alertmanager.bearer-token-file=/absent"], 1, "cannot read /absent"),
        ([URL, "--alertmanager.ca-file=/absent"], 1, "cannot load /absent"),
        (["--web.tls-cert-file=/dev/null"], 1, "give readable PEM files"),
    ],
)
def test_a_wrong_option_gets_one_line(tree, options, status, message):
    result = run("serve", "--path.cgroup", tree.root, "--web.listen-address=127.0.0.1:0", *options)

    assert (result.returncode, result.stderr.count("\n")) == (status, 1), result.stderr
    assert message in result.stderr
    assert "hunter2" not in result.stderr


def test_a_bad_annotation_is_logged_once(tree, serve, tmp_path):
    tree.add(container_path("web"), 100)
    pod = raw_pod("web", annotations={"throttlewatch/threshold": "25"})
    pods = write_pods(tmp_path / "pods.json", pod)
    daemon = serve("--path.cgroup", tree.root, "--path.pods", pods, "--sample.window=1s")

    eventually(lambda: "bad annotation" in daemon.log.read_text())
    tree.count(container_path("web"), 10, 10)
    eventually(lambda: daemon.scrape().get("exporter_alerts", state="pending"))

    assert daemon.log.read_text().count("write a ratio from 0 to 1") == 1


def test_https_follows_a_rotated_certificate(tree, stack, tmp_path):
    certificate, key = make_certificate(tmp_path)
    tls = ("--web.tls-cert-file", certificate, "--web.tls-key-file", key)
    daemon = Daemon(tmp_path, "--path.cgroup", tree.root, *tls)
    daemon.ready = lambda: ssl.get_server_certificate(("127.0.0.1", daemon.port))
    stack.enter_context(daemon)
    first = certificate.read_text()
    assert daemon.ready() == first

    key.write_text("half written")
    assert daemon.ready() == first
    make_certificate(tmp_path)

    assert daemon.ready() == certificate.read_text() != first
