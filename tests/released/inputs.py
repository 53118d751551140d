"""The files and servers that the recorded cases run on, and the form in which output is kept."""

import json
import os
import re
import shutil
from pathlib import Path

import yaml

from tests.history.made_up import fleet_day
from tests.history.test_cadvisor import fleet as cadvisor_hour
from tests.history.test_fixed import changes
from tests.plan.hours import hard_hours
from tests.plan.week import shop_week
from tests.released.histories import at_a_fixed_time, repository_hours
from tests.released.node import ApiServer
from tests.released.replay import replayed
from tests.support import manifests as make
from tests.support.cluster import write_kubeconfig
from tests.support.daemon import run
from tests.support.programs import ROOT, get, need
from tests.support.trees import FIXTURES
from throttlewatch import __version__

HERE = Path(__file__).parent
_WIDTH = 100
_API_PATH = re.compile(r"(?:/api/v1|/apis/[^/]+/[^/]+)?(?:/namespaces/([^/]+))?/([^/]+)/?([^/]+)?")
_HISTORIES = {
    "week": shop_week,
    "hours": hard_hours,
    "fleet": fleet_day,
    "changes": changes,
    "cadvisor": cadvisor_hour,
    "repository": repository_hours,
}
_RECORDINGS = {"every_field": "v2-every-field.jsonl", "real_kernel": "v1-real-kernel.jsonl.gz"}


class _StoreApi(ApiServer):
    """A cluster of two nodes with the objects of store/ and faulty/rollouts.yaml, and no pods."""

    def __init__(self):
        super().__init__()
        paths = [*sorted(HERE.glob("store/*")), HERE / "faulty/rollouts.yaml"]
        self.objects = [each for path in paths for each in yaml.safe_load_all(path.read_text())]
        self.objects += [make.node(name, cpu="8") for name in ("node-1", "node-2")]

    def lookup(self, path, query):
        namespace, plural, name = _API_PATH.fullmatch(path).groups()
        items = [
            each
            for each in self.objects
            if plural == each["kind"].lower() + "s"
            and namespace in (None, each["metadata"].get("namespace"))
        ]
        if name:
            return next((each for each in items if each["metadata"]["name"] == name), None)
        return {"metadata": {"resourceVersion": "1"}, "items": items}


class Inputs(dict):
    """Each server's URL or kubeconfig by its name. A server starts when a case first names it."""

    def __init__(self, directory, stack):
        self._directory, self._stack = directory, stack
        for name in ("store", "faulty"):
            shutil.copytree(HERE / name, directory / name)
        shutil.copytree(ROOT / "e2e/shop", directory / "shop")
        shutil.copy(HERE / "workloads.yaml", directory)
        (directory / "recordings").symlink_to(FIXTURES / "recordings")

    def __missing__(self, name):
        start = self._stack.enter_context
        if name in _HISTORIES:
            (data := self._directory / f"prometheus-{name}").mkdir()
            self[name] = start(at_a_fixed_time(_HISTORIES[name], data))
        elif name in _RECORDINGS:
            self[name] = start(replayed(FIXTURES / "recordings/format-1" / _RECORDINGS[name]))
        else:
            api = start({"one_node": ApiServer, "store": _StoreApi}[name]())
            api.daemon_url = self["every_field"]
            path = self._directory / f"{name}.kubeconfig"
            self[name] = write_kubeconfig(path, api.url, {"token": "none"}).name
        return self[name]

    def output(self, case):
        """With placeholders for what differs from run to run or from release to release."""
        text = self._printed(case)
        for name, value in self.items():
            if value.startswith("http"):
                text = text.replace(value, f"http://{name}")
        text = text.replace(str(self._directory), "/work").replace(f'"{__version__}"', '"VERSION"')
        if not text.startswith("{"):
            return text
        # The last digits of a sum depend on its order.
        return _lines(json.loads(text, parse_float=lambda number: round(float(number), 6))) + "\n"

    def _printed(self, case):
        line = case.line.format_map(self)
        if line.startswith("http"):
            status, _, body = get(line)
            assert status == (case.status or 200), body
            return body.decode()
        tools = [os.path.dirname(need(name)) for name in ("kubectl", "helm")]
        env = {"HOME": str(self._directory), "PATH": os.pathsep.join([*tools, os.environ["PATH"]])}
        result = run(*line.split(), env=env, cwd=self._directory)
        assert result.returncode == case.status, result.stderr
        return result.stdout


def _lines(value, indent="", key=""):
    """JSON with sorted keys, in which an object or a list takes one line if that is short."""
    whole = indent + key + json.dumps(value, sort_keys=True, ensure_ascii=False)
    if len(whole) < _WIDTH or not value or not isinstance(value, dict | list):
        return whole
    if isinstance(value, list):
        opening, closing = "[]"
        inner = (_lines(each, indent + "  ") for each in value)
    else:
        opening, closing = "{}"
        inner = (
            _lines(value[name], indent + "  ", f"{json.dumps(name)}: ") for name in sorted(value)
        )
    return "\n".join([indent + key + opening, ",\n".join(inner), indent + closing])
