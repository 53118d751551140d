import gzip
import io
import json
import random

import pytest

from tests.support.scene import Scene
from tests.support.trees import Capture
from throttlewatch.cgroup.readings import CpuCounters, Readings
from throttlewatch.demand.policy import Policy
from throttlewatch.errors import UserError
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.recording.files import Recorder, Recording


@pytest.fixture
def recorded(tmp_path, pipeline):
    """The bytes of a recording of a capture, and the snapshot that was seen live."""
    capture = Capture("v2-memqos", tmp_path)
    node = pipeline(capture.root, json.loads(capture.pods.read_text())["items"], capture.links)
    file = io.BytesIO()
    recorder, observe = Recorder(file, 2), node.monitor.observe
    node.monitor.observe = lambda *sample: (observe(*sample), recorder.observe(*sample))
    node.step()
    capture.show(1)
    node.step(25)
    return file.getvalue(), node.monitor.snapshot()


def load(tmp_path, data):
    (tmp_path / "recording").write_bytes(data)
    return Recording(str(tmp_path / "recording"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_replay_gives_the_live_snapshot(recorded, tmp_path, pack):
    data, live = recorded
    monitor = Monitor(Policy())

    for frame, names in load(tmp_path, pack(data)):
        monitor.observe(frame, names)

    assert monitor.snapshot() == live


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_recording_is_read_as_far_as_it_goes(recorded, tmp_path, pack):
    recording = load(tmp_path, pack(recorded[0])[:-200])

    assert len(list(recording)) == 1
    assert recording.cut


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"hello\n", "is not a recording"),
        (lambda data: data.replace(b'"version": 1', b'"version": 9'), "upgrade throttlewatch"),
        (lambda data: data + b'{"time": "x"}\n', "line 4: time"),
        (lambda data: data + b'{"time": 1, "unix_time": 1}\n', "line 4: time runs backwards"),
    ],
)
def test_a_bad_recording_is_refused_with_the_cause(recorded, tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        list(load(tmp_path, change(recorded[0])))


def _lines(count, more=lambda n: {}):
    rows = ({"time": n + 1, "unix_time": 1, **more(n)} for n in range(count))
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


_MANY = {n: [f"/{n}", False] for n in range(10_000)}
BOMBS = {
    "blank lines": lambda: b"\n" * 2**24,
    "padding": lambda: (b" " * 2**23 + b"\n") * 32,
    "empty samples": lambda: _lines(100_000),
    "a cgroup comes and goes among many": lambda: _lines(
        2000, lambda n: {"found": _MANY if n == 0 else {0: ["/0", False]}}
    ),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_small_file_that_holds_endless_work_is_refused(tmp_path, kind):
    header = b'{"format":"throttlewatch-recording","version":1,"cgroup_version":2}\n'

    with pytest.raises(UserError, match="far more than a recording of its size"):
        load(tmp_path, gzip.compress(header + BOMBS[kind](), 6)).times()


def test_hours_of_a_large_node_that_is_all_idle_are_not_refused(tmp_path):
    scene, file, jitter = Scene(), io.BytesIO(), random.Random(1)
    for number in range(330):
        scene.add(f"pod-{number}", "app", 100)
    frame = scene.frame()
    Recorder(file, 2).observe(frame, scene.names)

    def clocks(n):
        return {
            "time": round(n + 2 + jitter.random() / 1e3, 9),
            "unix_time": 2e9 + n + jitter.random() / 1e3,
        }

    recording = load(tmp_path, gzip.compress(file.getvalue() + _lines(40_000, clocks), 6))

    assert len(recording.times()) == 40_001


def test_a_field_that_format_1_has_no_column_for_is_stored_by_name(tmp_path):
    scene, file = Scene(), io.BytesIO()
    app = scene.add("web", "app", 100)
    frame = scene.frame()
    readings = Readings(CpuCounters(usage_seconds=1.0, controller_off=True))
    Recorder(file, 1).observe(frame._replace(readings={app.cgroup: readings}), scene.names)
    later = file.getvalue().replace(
        b'"controller_off"', b'"from_a_later_release":7,"controller_off"'
    )

    [(played, _)] = load(tmp_path, later)

    assert list(played.readings.values()) == [readings]
