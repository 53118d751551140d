"""Our parsers, each as a function of bytes that raises only where it has found a bug."""

import contextlib
import functools
import gzip
import math
import os
import re
import tempfile

import yaml

from tests.support import manifests as make
from tests.support.inventory import read_manifests
from throttlewatch.api.schema import to_json
from throttlewatch.audit.run import run_checks
from throttlewatch.cgroup import parse
from throttlewatch.cgroup.layout import Kind, classify
from throttlewatch.cgroup.v1 import V1
from throttlewatch.cgroup.v2 import V2
from throttlewatch.daemon.builder import Builder
from throttlewatch.demand.policy import Policy
from throttlewatch.demo.inputs import RECORDING
from throttlewatch.durations import format_duration, parse_duration
from throttlewatch.errors import UserError
from throttlewatch.kube.loglinks import parse_link
from throttlewatch.kube.model.selectors import parse_selector
from throttlewatch.recording.files import Recording
from throttlewatch.recording.playback import analyse

UID, ID = "0f0e6a3c_8f2d_4b7a_9c1e_5d2b7a6c4e10", "ab" * 32
_ODD_NUMBERS = (b"0", b"-1", b"1e308", b"1e-300", b"null", b"9" * 30, b"1e9", b"0.5", b'""', b"[]")


def paths(data):
    text = os.fsdecode(data)
    place = classify(text)
    assert (place.pod_uid is None) == (place.kind is Kind.OTHER)
    assert place.container_id is None or re.fullmatch("[0-9a-f]{64}", place.container_id)
    link = parse_link(*text.partition("\n")[::2])
    assert link is None or (link.namespace + link.pod + link.container).isprintable()


def cgroup_files(data):
    parsers = V1.counters, V2.counters, parse.cpu_max, parse.pressure, parse.held_seconds
    for parser in (
        *parsers,
        parse.byte_limit,
        lambda text: parse.stat_line(text, b"inactive_file"),
    ):
        with contextlib.suppress(ValueError):
            result = parser(data)
            values = result if isinstance(result, tuple) else [result]
            assert all(0 <= value < math.inf for value in values if value is not None)


def durations(data):
    with contextlib.suppress(ValueError):
        seconds = parse_duration(os.fsdecode(data))
        assert seconds > 1e12 or parse_duration(format_duration(seconds)) == seconds


def selectors(data):
    with contextlib.suppress(ValueError):
        assert parse_selector(os.fsdecode(data)).matches({"a": "1"}) in (True, False)


def manifests(data):
    with tempfile.NamedTemporaryFile() as file, contextlib.suppress(UserError):
        file.write(data)
        file.flush()
        assert all(each.message for each in run_checks(read_manifests([file.name], "a")).findings)


def recording_bytes(data):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        try:
            monitor = analyse(Recording(file.name), Policy())
        except UserError:
            return
    snapshot = monitor.snapshot()
    for pod in snapshot.pods:
        assert 0 <= (pod.ratio or 0) <= 1
        to_json(Builder(snapshot, monitor.policy).pod(pod.namespace, pod.name), allow_nan=False)


def recording_numbers(data):
    """Each three bytes put an odd value into a real recording, which gets past its parser."""
    parts = re.split(rb"(?<=[\[,:])(-?[0-9][0-9.e-]*)(?=[],}])", _real_recording())
    for high, low, kind in zip(data[::3], data[1::3], data[2::3], strict=False):
        parts[(high * 256 + low) % (len(parts) // 2) * 2 + 1] = _ODD_NUMBERS[
            kind % len(_ODD_NUMBERS)
        ]
    recording_bytes(b"".join(parts))


@functools.cache
def _real_recording(lines=10):
    with gzip.open(RECORDING) as file:
        return b"".join(file.readlines()[:lines])


SEEDS = {
    paths: [
        f"/kubepods.slice/kubepods-burstable-pod{UID}.slice/crio-{ID}.scope/container".encode(),
        f"web_shop_app-{ID}.log\n/var/log/pods/shop_web_{UID}/app/0.log".encode(),
    ],
    cgroup_files: [
        b"usage_usec 5\nnr_periods 3\nnr_throttled 2\nthrottled_usec 1\ninactive_file 1\n",
        b"nr_periods 3\nnr_throttled 2\nthrottled_time 1\n",
        b"some avg10=0.00 total=7\nfull avg10=0.00 total=5\n",
        b"max 100000\n",
    ],
    durations: [b"1y2w3d4h5m6s7ms"],
    selectors: [b"a=1,b in (x,y),!c,a>0"],
    manifests: [
        yaml.safe_dump_all(
            [
                make.deployment(app=make.container("3"), topologySpreadConstraints=[make.spread()]),
                make.service(),
                make.budget(minAvailable="50%"),
                make.node("a", "a"),
                make.running("p", "a", ready=False),
            ]
        ).encode()
    ],
    recording_bytes: [_real_recording(4)],
    recording_numbers: [bytes(range(1, 7))],
}
