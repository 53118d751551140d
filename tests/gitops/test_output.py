import errno
import os
import random
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import need
from throttlewatch.errors import UserError
from throttlewatch.gitops.diff import unified_diff
from throttlewatch.gitops.output import write
from throttlewatch.patch.change import Edits, FileEdit

pytestmark = pytest.mark.usefixtures("here")


def edits_of(files):
    for name, (before, _) in files.items():
        if before is not None:
            Path(name).write_bytes(before)
    return Edits([FileEdit(name, *pair) for name, pair in files.items()], [])


def contents():
    return {each.name: each.read_bytes() for each in Path().iterdir()}


def test_git_applies_the_diff_from_a_subfolder(monkeypatch):
    subprocess.run([need("git"), "init", "-q"], check=True)
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    files = {
        "crlf.yaml": (b"a: 1\r\nb: 2\n", b"a: 2\r\nb: 2\n"),
        "with space é.yaml": (b"\xef\xbb\xbfa: 1", b"\xef\xbb\xbfa: 1\nb: 2"),
        'quote".yaml': ("# \u2028\na: 1\n".encode(), "# \u2028\na: 2\n".encode()),
        "new.yaml": (None, b"a: 1\n"),
    }

    subprocess.run([need("git"), "apply"], input=unified_diff(edits_of(files)).encode(), check=True)

    assert contents() == {name: after for name, (_, after) in files.items()}


@pytest.mark.parametrize("seed", range(20))
def test_git_applies_the_diff_of_random_edits(seed):
    rng = random.Random(seed)
    before = [rng.choice(["a", "b", f"line {n}"]) for n in range(40)]
    after = [
        e
        for line in before
        for e in rng.choices([[line], [], [line, "a"], rng.sample(before, 2)], [12, 1, 1, 1])[0]
    ]
    old, new = ("\n".join(each).encode() for each in (before, after))

    diff = unified_diff(edits_of({"a.yaml": (old, new)}))

    subprocess.run([need("git"), "apply"], input=diff.encode(), check=True)
    assert contents() == {"a.yaml": new}


def test_a_diff_of_utf_16_is_text():
    edit = FileEdit("a.yaml", "é: 1\n".encode("utf-16"), "é: 2\n".encode("utf-16"))

    assert unified_diff(Edits([edit], [])).endswith("@@\n-é: 1\n+é: 2\n")


def test_mode_owner_and_links_stay():
    Path("link").symlink_to("real")
    edits = edits_of({"link": (b"old", b"new")})
    Path("real").chmod(0o640)
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown("real", *owner)

    write(edits)

    now = Path("real").stat()
    assert contents() == {"link": b"new", "real": b"new"}
    assert Path("link").is_symlink()
    assert (now.st_mode & 0o777, now.st_uid, now.st_gid) == (0o640, *owner)


@pytest.mark.parametrize("before", [b"old", None])
def test_a_file_that_changed_meanwhile_stops_all(before):
    edits = edits_of({"a": (b"old", b"new"), "b": (before, b"new")})
    Path("b").write_bytes(b"theirs")

    with pytest.raises(UserError, match="b has changed since it was read"):
        write(edits)

    assert contents() == {"a": b"old", "b": b"theirs"}


def test_a_failure_at_the_last_file_undoes_the_others(monkeypatch):
    edits = edits_of({"a": (b"old", b"new"), "b": (None, b"new"), "c": (b"old", b"new")})
    replace = os.replace

    def busy_at_c(source, target):
        if target.name == "c":
            raise OSError(errno.EBUSY, "it is a mount")
        replace(source, target)

    monkeypatch.setattr(os, "replace", busy_at_c)

    with pytest.raises(UserError, match="cannot write c: it is a mount"):
        write(edits)

    assert contents() == {"a": b"old", "c": b"old"}


@pytest.mark.parametrize("before", [b"old", None])
def test_undoing_keeps_what_the_user_has_saved_meanwhile(monkeypatch, before):
    edits = edits_of({"a": (before, b"new"), "b": (b"old", b"new"), "c": (b"old", b"new")})
    replace = os.replace

    def save_after_b(source, target):
        replace(source, target)
        if target.name == "b":
            Path("a").write_bytes(b"theirs")
            Path("c").write_bytes(b"theirs")

    monkeypatch.setattr(os, "replace", save_after_b)

    with pytest.raises(UserError, match=r"c has changed .*; a changed again"):
        write(edits)

    assert contents() == {"a": b"theirs", "b": b"old", "c": b"theirs"}
