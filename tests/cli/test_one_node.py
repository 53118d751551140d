"""`top` and `explain` on one daemon, on this machine and on a recording."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cgroups import SATURATED
from tests.support.daemon import COMMAND, clean_environment, run
from tests.support.pods import container_path, raw_pod, write_pods
from tests.support.programs import eventually, free_port, need
from tests.support.shop import ODD
from tests.support.terminal import Terminal
from throttlewatch.demo.inputs import RECORDING

WEB = "shop/web-5d8f-abcde"
ESCAPED = ODD.replace("\x1b", "\\x1b")


def names(*arguments):
    document = json.loads(run("top", "-o", "json", *arguments).stdout)
    return [pod["pod"] for pod in document["pods"]]


def prose(result):
    assert result.returncode == 0, result.stderr
    return " ".join(result.stdout.split())


def test_a_pipe_gets_one_whole_table_worst_first(shop):
    result = run("top", "--url", shop.url, env={"COLUMNS": "40"})

    header, worst, odd, healthy, unlimited = result.stdout.splitlines()
    assert header.split()[-2:] == ["ADVISED", "DELAY"]
    assert re.fullmatch(
        rf"{WEB} +[\d.]+% +[▁-█]+ +app +\d+m +100m +200m +\w+ +\d+m\?? +[\d.]+ms", worst
    )
    assert odd.startswith(f"shop/{ESCAPED} ")
    assert healthy.split()[:2] == ["shop/healthy", "1.0%"]
    assert unlimited.split()[:2] == ["tools/unlimited", "-"]


def test_namespaces_and_selectors(shop):
    assert names("--url", shop.url, "-n", "tools") == ["unlimited"]
    assert names("--url", shop.url, "-l", "app,app notin (web)") == ["healthy"]
    assert "Try -A" in run("top", "--url", shop.url, "-n", "none").stderr


def test_top_follows_a_real_terminal(shop, tmp_path):
    command = [*COMMAND, "top", "--url", shop.url, "--interval", "200ms"]
    with Terminal(tmp_path, command, columns=140) as terminal:
        assert ESCAPED in terminal.showing("2 of 4 pods throttled")
        assert "\x1b[31m" in terminal.screen("-e")

        terminal.tmux("resize-window", "-x", 50, "-y", 7)
        narrow = terminal.showing("more; --once prints all")
        assert "REQUEST" not in narrow
        assert re.search(rf"^{WEB} .*% .* \d+m\??$", narrow, re.MULTILINE)

        terminal.tmux("send-keys", "C-c")
        assert "THROTTLED" not in terminal.showing("ended with 0")


def test_no_color(shop, tmp_path):
    command = [*COMMAND, "explain", WEB, "--url", shop.url]
    with Terminal(tmp_path, command, columns=60, rows=100, NO_COLOR="1") as terminal:
        terminal.showing("ended with 0")

        assert "\x1b" not in terminal.screen("-e")
        joined = terminal.screen("-J").splitlines()
        assert {line.split()[0] for line in joined if len(line.rstrip()) > 60} == {"kubectl"}


def test_explain_tells_the_whole_story(shop):
    text = prose(run("explain", WEB, "--url", shop.url))

    for part in (
        "The 200m CPU limit of container app was hit in",
        "Usage in each 100 ms period",
        "What if the limit were",
        "Its QoS class is Burstable",
        """kubectl -n shop patch deployment web -p '{"spec":{"template":""",
        "kubectl -n shop patch pod web-5d8f-abcde --subresource=resize",
        "Not checked",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("pod", "verdict"),
    [("shop/healthy", "within the threshold of 5.0%"), ("tools/unlimited", "has no CPU limit")],
)
def test_a_pod_without_a_problem_gets_no_commands(shop, pod, verdict):
    eventually(lambda: shop.scrape()["exporter_measured_seconds"] == 30, 60, every=0.5)

    text = prose(run("explain", pod, "--url", shop.url))

    assert verdict in text
    assert "kubectl" not in text


def test_a_name_that_the_api_would_refuse_stays_text_and_enters_no_command(shop):
    text = prose(
        run("explain", f"shop/{ODD}", "--url", shop.url, env={"PYTHONIOENCODING": "ascii"})
    )

    assert ESCAPED in text
    assert "\x1b" not in text
    assert "kubectl" not in text


@pytest.mark.parametrize("typed", ["shop/web", "shop/wbe-5d8f-abcde", "shpo/web-5d8f-abcde"])
def test_a_mistyped_pod_gets_suggestions(shop, typed):
    result = run("explain", typed, "--url", shop.url)

    assert result.returncode == 1
    assert f"did you mean {WEB}" in result.stderr


def test_an_absent_daemon_and_one_without_json(tree, serve):
    absent = run("top", "--url", f"http://127.0.0.1:{free_port()}")
    quiet = run("top", "--url", serve("--path.cgroup", tree.root, "--web.metrics-only").url)

    assert "check that 'throttlewatch serve' listens there" in absent.stderr
    assert "turn off web.metricsOnly" in quiet.stderr
    assert absent.returncode == quiet.returncode == 1


def test_this_machine(real_node):
    real_node.container("hot", 100, SATURATED)

    result = run("top", "--once", "--duration", "4s", *real_node.options)

    assert re.search(r"shop/hot +\d+\.\d% .* 100m +saturated", result.stdout), result.stdout


def test_a_recording():
    told = json.loads(run("explain", "--recording", RECORDING, "-o", "json").stdout)

    assert (told["pod"]["pod"], told["pod"]["cause"]) == ("saturated", "saturated")
    assert "regular times" in prose(run("explain", "--recording", RECORDING, "demo/bursty"))


def test_kubectl_runs_and_completes_the_plugin(shop):
    env = clean_environment(PATH=str(Path(sys.executable).parent), KUBECONFIG="/dev/null")

    def kubectl(*words):
        return subprocess.run([need("kubectl"), *words], capture_output=True, text=True, env=env)

    assert WEB in kubectl("throttlewatch", "top", "--url", shop.url).stdout
    assert kubectl("__complete", "throttlewatch", "ex").stdout.split()[0] == "explain"


def test_bash_completes():
    script = """source <(throttlewatch completion bash)
    COMP_WORDS=(throttlewatch top --all) COMP_CWORD=2
    _throttlewatch_completion throttlewatch; echo "${COMPREPLY[@]}"
    """
    env = clean_environment(PATH=f"{Path(sys.executable).parent}:/usr/bin:/bin")

    result = subprocess.run([need("bash"), "-c", script], capture_output=True, text=True, env=env)

    assert result.stdout == "--all-namespaces\n"


def test_an_unreadable_limit_is_no_all_clear(tree, serve, tmp_path):
    path = container_path("web")
    tree.add(path, 100, 1, 0)
    tree.write(path, {"cpu.max": ""})
    daemon = serve(
        "--path.cgroup", tree.root, "--path.pods", write_pods(tmp_path / "p", raw_pod("web"))
    )
    tree.count(path, 500, 500)
    eventually(lambda: daemon.scrape()["pod_cpu_throttle_ratio", "web"])

    text = prose(run("explain", "pod/web", "--url", daemon.url))

    assert "Its limit cannot be read" in text
    assert "(limit unknown)" in text
