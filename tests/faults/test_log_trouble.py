"""A log that cannot be written must not end the daemon, hold it up, or lose its alert."""

import contextlib
import fcntl
import os
import subprocess

import pytest

from tests.support.alertmanager import Listener
from tests.support.daemon import Daemon
from tests.support.pods import container_path, raw_pod, write_pods
from tests.support.programs import eventually, get
from throttlewatch.runtime import logs


@contextlib.contextmanager
def broken_log(kind):
    """Arguments for Popen."""
    read, write = os.pipe()
    with open(read, "rb") as reader, open(write, "wb") as writer, open("/dev/full", "wb") as full:
        if kind == "reader gone":
            reader.close()
        elif kind == "reader stuck":
            os.write(write, b"x" * fcntl.fcntl(write, fcntl.F_GETPIPE_SZ))
        if kind == "closed":
            yield {"preexec_fn": lambda: os.close(2)}
        else:
            yield {"stderr": full if kind == "disk full" else writer}


@pytest.mark.parametrize(
    ("kind", "shows_in"),
    [
        ("reader gone", "exporter_loop_failures_total"),
        ("disk full", "exporter_loop_failures_total"),
        ("reader stuck", "exporter_loop_heartbeat_overdue_seconds"),
        ("closed", None),
    ],
)
def test_the_alert_is_delivered_and_the_exit_is_clean(tree, stack, tmp_path, kind, shows_in):
    path, alertmanager = container_path("web"), stack.enter_context(Listener())
    tree.add(path, 100)
    daemon = Daemon(
        tmp_path,
        *("--path.cgroup", tree.root, "--path.pods", write_pods(tmp_path / "p", raw_pod("web"))),
        *("--sample.window=4s", "--alert.for=0s", "--alertmanager.url", alertmanager.url),
    )
    daemon.process = subprocess.Popen(
        daemon.command, env=daemon.env, **stack.enter_context(broken_log(kind))
    )
    stack.callback(daemon.kill)
    eventually(daemon.ready)

    with tree.bursting(path, every=2):
        eventually(lambda: any(body for _, _, body in alertmanager.requests))

    scrape = daemon.scrape()
    assert (
        scrape.get(shows_in, loop="log") if shows_in else scrape["exporter_log_lines_dropped_total"]
    )
    assert get(f"{daemon.url}/healthz")[0] == 200
    assert daemon.stop() == 0


def test_lines_wait_for_the_disk_and_only_the_overflow_is_lost(monkeypatch):
    written, room = [], False

    def write(_, data):
        if not room:
            raise OSError(28, "No space left on device")
        written.append(data[:2])
        return len(data[:2])

    monkeypatch.setattr(logs, "MAX_WAITING_LINES", 2)
    monkeypatch.setattr(logs, "os", type("Os", (), {"write": staticmethod(write)}))
    output = logs.LogOutput()
    output.write("one\n")
    room = True
    output.write("two\n")
    room = False
    for line in ("three\n", "four\n", "five\n"):
        output.write(line)

    assert (b"".join(written), output.dropped) == (b"one\ntwo\n", 1)
