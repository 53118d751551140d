"""Looking at the monitor changes nothing, so no result depends on who looked or when."""

import io
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.pods import id_of, raw_pod, resources
from tests.support.scene import EPOCH, Scene
from throttlewatch.cgroup.readings import CpuSettings, CpuWaits, Memory
from throttlewatch.demand.policy import Policy
from throttlewatch.monitor.monitor import Monitor
from throttlewatch.recording.files import Recorder, Recording
from throttlewatch.recording.playback import analyse

POLICY = Policy(window=60)
PODS = ("a", "b")
CHANGES = st.one_of(
    st.tuples(st.just("rates"), st.sampled_from([(0, 0), (0.6, 0.2), (10, 0), (10, 3), (10, 10)])),
    st.tuples(st.just("waiting"), st.sampled_from([0, 0.05, 0.5, 0.9])),
    st.tuples(st.just("limit"), st.sampled_from([None, 0.01, 0.05])),
    st.tuples(st.sampled_from(["kill", "restart", "readable", "named", "stale"]), st.none()),
)
# Each step: whose change, the change, how many samples follow, and whether anyone looks at them.
SCRIPTS = st.lists(
    st.tuples(st.sampled_from(PODS), CHANGES, st.integers(1, 25), st.booleans()),
    min_size=4,
    max_size=12,
)


class Play:
    def __init__(self):
        self.scene = scene = Scene(POLICY)
        self.runs = dict.fromkeys(PODS, 0)
        self.started = dict.fromkeys(PODS, -1000)
        self.waiting = {"a": 0.5, "b": 0}
        self.named = set(PODS)
        for pod in PODS:
            scene.add(pod, None)
        self.apps = {pod: scene.add(pod, "app", 200, (10, 3 * (pod == "b"))) for pod in PODS}
        self._name()

    def change(self, pod, kind, value):
        scene, app = self.scene, self.apps[pod]
        if kind == "rates":
            scene.set_rates(app, value)
        elif kind == "waiting":
            self.waiting[pod] = value
        elif kind == "limit":
            app.settings = CpuSettings(value, 0.1)
        elif kind == "kill":
            app.memory = Memory(oom_incidents=(app.memory.oom_incidents or 0) + 1)
        elif kind == "restart":
            scene.remove(app)
            self.runs[pod] += 1
            self.started[pod] = scene.now
            self.apps[pod] = scene.add(pod, "app", 200, (10, 10), self.runs[pod])
        elif kind == "readable":
            app.readable = not app.readable
        elif kind == "named":
            self.named ^= {pod}
        else:
            scene.names = scene.names._replace(stale=not scene.names.stale)
        if kind in ("restart", "named"):
            self._name()

    def sample(self):
        for pod, app in self.apps.items():
            total = (app.waits.pressure_full_seconds or 0) + 2.0 * self.waiting[pod]
            app.waits = CpuWaits(None, total, total)
        return self.scene.frame(2), self.scene.names

    def _name(self):
        def spec(pod):
            since = datetime.fromtimestamp(EPOCH + self.started[pod], UTC).isoformat()
            status = {"name": "app", "containerID": id_of(pod, run=self.runs[pod])}
            statuses = [status | {"state": {"running": {"startedAt": since}}}]
            amounts = {"app": resources("100m", "200m")}
            return raw_pod(pod, amounts, status={"containerStatuses": statuses})

        self.scene.set_pods(*map(spec, sorted(self.named)))


def samples(script):
    play = Play()
    for pod, change, count, looked_at in [*script, ("a", ("kill", None), 31, False)]:
        play.change(pod, *change)
        for _ in range(count):
            yield *play.sample(), looked_at


def causes(snapshot):
    return {
        (pod.name, view.container): view.cause for pod in snapshot.pods for view in pod.cgroups()
    }


@settings(max_examples=40)
@given(SCRIPTS)
def test_extra_snapshots_change_no_later_result(script):
    always, sometimes, never = monitors = [Monitor(POLICY) for _ in range(3)]

    for frame, names, looked_at in samples(script):
        requests = [monitor.observe(frame, names) for monitor in monitors]
        assert requests[0] == requests[1] == requests[2]
        seen = always.snapshot()
        assert not seen.failures
        if looked_at:
            assert sometimes.snapshot() == seen

    assert never.snapshot() == sometimes.snapshot() == seen


@settings(max_examples=25)
@given(SCRIPTS)
def test_a_recording_gives_the_causes_of_the_live_run(tmp_path_factory, script):
    live, file = Monitor(POLICY), io.BytesIO()
    recorder = Recorder(file, 2)
    for frame, names, looked_at in samples(script):
        recorder.observe(frame, names)
        live.observe(frame, names)
        if looked_at:
            live.snapshot()
    path = tmp_path_factory.mktemp("purity") / "recording"
    path.write_bytes(file.getvalue())

    played = analyse(Recording(str(path)), POLICY).snapshot()

    assert causes(played) == causes(live.snapshot())
    assert [pod.status for pod in played.pods] == [pod.status for pod in live.snapshot().pods]


def test_contention_needs_no_scrape_and_ends_with_the_waiting():
    play, monitor = Play(), Monitor(POLICY)
    for _ in range(60):
        monitor.observe(*play.sample())
    assert causes(monitor.snapshot())["a", "app"] == "contention"

    play.change("a", "waiting", 0)
    for _ in range(31):
        monitor.observe(*play.sample())

    assert causes(monitor.snapshot())["a", "app"] is None
