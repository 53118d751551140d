"""Libraries are used through their public interfaces, so that an update of one breaks nothing."""

import ast

import pytest

from tests.support.programs import ROOT


def is_private(dotted):
    names = dotted.split(".")
    private = any(name.startswith("_") and not name.endswith("__") for name in names)
    return private and names[0] != "throttlewatch"


def tricks_in(source):
    """Any use of sys.modules, and a library's private name, imported or reached from its module."""
    tree, imported = ast.parse(source), {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported |= {each.asname or each.name: each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported |= {e.asname or e.name: f"{node.module}.{e.name}" for e in node.names}
    used = set(imported.values())
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and (owner := imported.get(ast.unparse(node.value))):
            used.add(f"{owner}.{node.attr}")
    # Its underscore only keeps it apart from a namedtuple's fields, or from exit().
    documented = ("._make", "._fields", "._field_defaults", "._replace", "._asdict", "os._exit")
    found = (name for name in used if is_private(name) and not name.endswith(documented))
    return sorted({*found, *used & {"sys.modules"}})


def test_no_source_file_touches_sys_modules_or_a_private_name_of_a_library():
    files = sorted((ROOT / "exporter").rglob("*.py"))
    found = {str(path): tricks for path in files if (tricks := tricks_in(path.read_text()))}

    assert len(files) > 100
    assert found == {}


@pytest.mark.parametrize(
    "source",
    [
        "import sys\nsys.modules['rich'] = None",
        "import sys as system\nsystem.modules.update(rich=None)",
        "from sys import modules",
        "import pydantic._internal",
        "from pydantic._internal import fields",
        "from aiohttp.connector import _SSL_CONTEXT_VERIFIED",
        "import ssl\nssl._create_unverified_context()",
    ],
)
def test_each_kind_is_found(source):
    assert tricks_in(source)
