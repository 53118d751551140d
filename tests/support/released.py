"""The last release's files, from git's history."""

import subprocess

import pytest

from tests.support.programs import ROOT, need

COMMIT = (ROOT / "tests/released/commit").read_text().strip()


def released(directory, path):
    """Unpacks that path of the release into the directory, and returns where it is."""
    archive = subprocess.run(
        [need("git"), "-C", ROOT, "archive", COMMIT, path], capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"the released commit {COMMIT[:7]} is missing; run git fetch --unshallow")
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)
    return directory / path
