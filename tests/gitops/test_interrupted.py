"""A write that a real signal interrupts, at each of its steps on disk."""

import fcntl
import os
import resource
import signal
import threading
from pathlib import Path

import pytest

from tests.support.programs import eventually
from throttlewatch.errors import UserError
from throttlewatch.gitops.output import JOURNAL, recover, write
from throttlewatch.patch.change import Edits, FileEdit

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]

BEFORE = {"a/web.yaml": b"1", "b/hpa.yaml": b"2", "b/kustomization.yaml": b"3"}
AFTER = {"a/web.yaml": b"4", "b/hpa.yaml": b"5", "b/kustomization.yaml": b"6", "b/new.yaml": b"7"}
EDITS = Edits([FileEdit(name, BEFORE.get(name), data) for name, data in AFTER.items()], [])
STOPPING = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH}
FATAL = sorted(signal.valid_signals() - STOPPING - HARMLESS - {signal.SIGKILL})


def start_over():
    Path("b/new.yaml").unlink(missing_ok=True)
    for name, data in BEFORE.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(data)


def contents():
    return {str(each): each.read_bytes() for each in Path().rglob("*") if each.is_file()}


def interrupted(work, number, step, calls=("replace",)):
    """Runs `work` in a child, which gets the signal after that many calls. True if it died."""
    if (child := os.fork()) == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            if number != signal.SIGKILL:
                signal.signal(number, signal.SIG_DFL)
            made = []

            def counted(call):
                def and_perhaps_a_signal(*arguments, **options):
                    result = call(*arguments, **options)
                    made.append(call)
                    if len(made) == step:
                        os.kill(os.getpid(), number)
                    return result

                return and_perhaps_a_signal

            for name in calls:
                setattr(os, name, counted(getattr(os, name)))
            work()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -number


@pytest.mark.parametrize("rename", range(1, len(AFTER) + 1))
def test_every_signal_that_can_be_caught_waits_for_the_last_file(rename):
    for number in FATAL:
        start_over()

        assert interrupted(lambda: write(EDITS, ["."]), number, rename)

        assert contents() == AFTER, number


def test_after_a_kill_at_any_step_the_next_run_leaves_all_or_nothing():
    outcomes, step = [], 1
    start_over()
    while interrupted(
        lambda: write(EDITS, ["."]), signal.SIGKILL, step, ("fsync", "replace", "unlink")
    ):
        list(recover(["a"]))
        outcomes.append([BEFORE, AFTER].index(contents()))
        start_over()
        step += 1

    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}


@pytest.mark.parametrize("step", range(1, 8))
def test_a_kill_while_it_undoes_is_undone_too(step):
    start_over()
    assert interrupted(lambda: write(EDITS, ["."]), signal.SIGKILL, 3)
    assert interrupted(lambda: list(recover(["."])), signal.SIGKILL, step, ("replace", "unlink"))

    list(recover(["."]))

    assert contents() == BEFORE


def test_a_file_that_was_saved_after_the_kill_stays_and_is_named():
    start_over()
    assert interrupted(lambda: write(EDITS, ["."]), signal.SIGKILL, 3)
    Path("a/web.yaml").write_bytes(b"theirs")

    with pytest.raises(UserError, match=r"a/web\.yaml changed again"):
        list(recover(["."]))

    assert contents() == BEFORE | {"a/web.yaml": b"theirs"}


def test_the_next_run_waits_for_a_command_that_still_writes():
    Path(JOURNAL).write_text("[]")
    folder = os.open(".", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    waiting = threading.Thread(target=lambda: list(recover(["."])))

    waiting.start()
    eventually(
        lambda: f"-> FLOCK  ADVISORY  WRITE {os.getpid()} " in Path("/proc/locks").read_text()
    )
    assert Path(JOURNAL).exists()
    os.close(folder)
    waiting.join()

    assert contents() == {}
