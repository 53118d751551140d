import gzip
import os
import select
import socket
import subprocess
import sys

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from tests.support.cluster import write_kubeconfig
from tests.support.daemon import run
from tests.support.pods import container_path, link_log, raw_pod, write_pods
from tests.support.programs import eventually, free_port, get
from tests.support.trees import Capture

APP = container_path("web")


def test_the_first_ready_scrape_is_whole_and_sigterm_ends_it_cleanly(tmp_path, serve):
    capture = Capture("v1-cgroupfs", tmp_path)
    daemon = serve("--path.cgroup", capture.root, "--path.pods", capture.pods)

    scrape = daemon.scrape()

    assert "lab/static-lab-node" in scrape.pods()
    assert scrape["container_memory_limit_bytes", "burstable"] == 512 * 2**20
    assert scrape.get("exporter_build_info", cgroup_version="1") == 1
    assert get(f"{daemon.url}/healthz")[0] == 200
    assert daemon.stop() == 0
    assert [entry["event"] for entry in daemon.logs()] == ["serving", "stopped"]


def test_openmetrics_and_gzip(tree, serve):
    tree.add(APP, 100)
    daemon = serve("--path.cgroup", tree.root)
    wishes = {"Accept": "application/openmetrics-text;version=1.0.0", "Accept-Encoding": "gzip"}

    _, headers, body = get(f"{daemon.url}/metrics", wishes)

    assert headers["Content-Type"].startswith("application/openmetrics-text; version=1.0.0")
    families = text_string_to_metric_families(gzip.decompress(body).decode())
    assert {f.name: f.type for f in families}["throttlewatch_container_cpu_periods"] == "counter"


def test_groups_can_be_turned_off_from_the_environment(tmp_path, serve):
    capture = Capture("v2-systemd", tmp_path)
    env = {"THROTTLEWATCH_METRICS_DISABLE": "memory,pressure resources"}

    scrape = serve("--path.cgroup", capture.root, env=env).scrape()

    names = " ".join({sample.name for sample in scrape.samples if "pod" in sample.labels})
    assert "cpu_throttle_ratio" in names
    assert not [word for word in ("memory", "oom", "pressure", "weight") if word in names]


def test_with_the_api_down_at_start_names_come_from_log_links(tmp_path, tree, serve):
    tree.add(APP, 100)
    link_log(tmp_path / "links", "web")
    config = write_kubeconfig(tmp_path / "c", f"http://127.0.0.1:{free_port()}", {"token": "t"})

    scrape = serve(
        *("--path.cgroup", tree.root, "--path.container-logs", tmp_path / "links"),
        *("--kubeconfig", config, "--node-name", "node-1"),
    ).scrape()

    assert scrape["container_cpu_limit_cores", "web", "app"] == 0.1
    assert scrape["exporter_api_up"] == 0


def test_a_personal_kubeconfig_is_never_picked_up(tmp_path, tree, serve):
    config = write_kubeconfig(tmp_path / "c", f"http://127.0.0.1:{free_port()}", {"token": "t"})

    daemon = serve("--path.cgroup", tree.root, "--node-name", "n", env={"KUBECONFIG": str(config)})

    assert daemon.scrape().get("exporter_api_up") is None


@pytest.mark.parametrize("name", ["memory.stat", "cpu.weight"])
def test_a_read_that_never_returns_holds_up_no_counter_scrape_or_exit(tmp_path, tree, serve, name):
    tree.add(APP, 100, 1, 0)
    os.mkfifo(f"{tree.root}{APP}/{name}")
    pods = write_pods(tmp_path / "pods.json", raw_pod("web"))
    daemon = serve("--path.cgroup", tree.root, "--path.pods", pods)

    tree.count(APP, 11, 5)

    eventually(lambda: daemon.scrape()["pod_cpu_throttle_ratio", "web"] == 0.5)
    assert daemon.stop() == 0


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--sample.intervall", "1s"], 2, "--sample.interval"),
        (["--sample.interval", "5"], 2, "write it like 500ms"),
        (["--sample.interval", "0s"], 2, "use 10ms to 1m"),
        (["--sample.window", "500ms"], 2, "shorter than --sample.interval"),
        (["--alert.threshold", "5"], 2, "0.05 for 5%"),
        (["--alert.min-rate", "nan"], 2, "not a number"),
        (["--web.listen-address", "19847"], 2, "like 127.0.0.1:19847"),
        (["--path.cgroup", "/nowhere"], 1, "/nowhere: No such file or directory; point"),
        (["--path.cgroup", "."], 1, "is not a cgroup root"),
        (["--path.pods", "broken"], 1, "broken is not JSON"),
        (["--path.node", "config"], 1, "not a Node"),
        (["--kubeconfig", "missing"], 1, "No such file"),
        (["--kubeconfig", "broken"], 1, "broken YAML in line"),
        (["--kubeconfig", "config"], 1, "set --node-name"),
    ],
)
def test_a_mistake_gets_one_line_with_the_fix(tmp_path, tree, options, status, words):
    (tmp_path / "broken").write_text("token: [hunter2\n")
    write_kubeconfig(tmp_path / "config", f"http://127.0.0.1:{free_port()}", {"token": "t"})

    result = run("serve", "--path.cgroup", tree.root, *options, cwd=tmp_path)

    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "")
    assert words in line
    assert "hunter2" not in line


def test_a_taken_port_gets_one_line_even_with_the_api_configured(tmp_path, tree):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        # A name takes a look-up, which gives the pod watch time to connect if it has begun.
        address = f"localhost:{taken.getsockname()[1]}"
        api = f"http://127.0.0.1:{taken.getsockname()[1]}"
        config = write_kubeconfig(tmp_path / "c", api, {"token": "t"})
        result = run(
            *("serve", "--path.cgroup", tree.root, "--web.listen-address", address),
            *("--kubeconfig", config, "--node-name", "n"),
        )
        connected, _, _ = select.select([taken], [], [], 0)

    assert (result.returncode, connected) == (1, [])
    assert result.stderr == (
        f"throttlewatch: cannot listen on {address}: Address already in use; "
        "choose another --web.listen-address\n"
    )


def test_the_daemon_imports_nothing_that_only_commands_need():
    code = (
        "import sys; from throttlewatch.cli.main import cli; "
        "cli.get_command(None, 'serve'); print(*sys.modules)"
    )

    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert "throttlewatch.daemon" in loaded
    assert not loaded & {"throttlewatch.audit", "throttlewatch.history", "pydantic"}
