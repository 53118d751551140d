import gzip
import io
import json

import pytest

from tests.support.trees import Capture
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
