"""Every command gives the whole document that outputs/ holds for it.

After a correction, record them anew, and read the difference in Git before you commit it:

    RECORD=1 .venv/bin/pytest tests/released/test_outputs.py
"""

import difflib
import os

import pytest

from tests.released.cases import CASES, OUTPUTS


@pytest.mark.parametrize("name", CASES)
def test_the_output_is_as_recorded(name, output_of):
    path, present = OUTPUTS / name, output_of(name)
    if os.environ.get("RECORD"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(present)

    lines = (text.splitlines(keepends=True) for text in (path.read_text(), present))
    if difference := "".join(difflib.unified_diff(*lines, "recorded", "now")):
        pytest.fail(f"{CASES[name].line}\n{difference}", pytrace=False)


def test_every_recorded_file_has_a_case():
    assert {str(path.relative_to(OUTPUTS)) for path in OUTPUTS.glob("*/*")} == CASES.keys()
