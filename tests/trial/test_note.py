"""What a note undoes, and which results the daemon believes."""

from datetime import UTC, datetime

import pytest

from tests.support.pods import raw_pod
from tests.support.scene import Scene
from throttlewatch.cgroup.readings import CpuSettings
from throttlewatch.kube.model.trials import RESULT_ANNOTATION, TRIAL_ANNOTATION, Result
from throttlewatch.trial.note import Cpu, Note, leftover


@pytest.mark.parametrize(
    ("old", "tried", "now", "left"),
    [
        ((500, 500), (500, 2000), (300, 2000), (300, 500)),
        ((100, 500), (30, 30), (30, 200), (100, 200)),
        ((100, 500), (100, 200), (150, 200), (150, 500)),
        ((50, 500), (50, 1000), (500, 1000), (500, 1000)),
        ((50, 50), (80, 80), (200, 200), (200, 200)),
    ],
)
def test_only_the_values_of_the_trial_are_undone(old, tried, now, left):
    note = Note("1", "app", Cpu(*old), (Cpu(*old), Cpu(*tried)), datetime.now(UTC))
    assert note.undone(Cpu(*now)) == left


@pytest.mark.parametrize("deadline", ["0001-01-01T00:00:00", "0001-01-01T00:00:00Z"])
def test_a_note_with_an_odd_deadline_is_a_leftover(deadline):
    text = f'{{"id":"1","container":"app","old":[1,2],"ours":[],"deadline":"{deadline}"}}'
    assert "did not finish" in leftover(raw_pod("web", annotations={TRIAL_ANNOTATION: text}))


@pytest.mark.parametrize(("claimed", "exported"), [(600, 0.6), (12000, None)])
def test_a_result_counts_only_if_the_kernel_has_had_that_limit(claimed, exported):
    scene = Scene()
    scene.set_pods(raw_pod("web", annotations={TRIAL_ANNOTATION: "{}"}))
    app = scene.add("web", "app", 600, (10, 0))
    scene.observe(10)
    app.settings = CpuSettings(0.04, 0.1)
    scene.observe(10)

    result = {RESULT_ANNOTATION: Result("app", claimed, 100).text}
    scene.set_pods(raw_pod("web", annotations={TRIAL_ANNOTATION: "{}"} | result))
    scene.observe(10)

    assert scene.scrape().get("container_cpu_tried_limit_cores", "web", "app") == exported
