"""The steps in docs/architecture.md, applied to a copy of the source."""

import json
import re
import shutil

from tests.support.daemon import run
from tests.support.pods import container_path, raw_pod, write_pods
from tests.support.programs import ROOT


def test_five_files_bring_a_signal_to_metrics_json_and_recordings(tmp_path, tree, serve):
    section = (ROOT / "docs/architecture.md").read_text().partition("## Adding a signal")[2]
    steps = re.findall(r"^\| `(.+?)` \| `(.+?)` \| `(.+?)` \|$", section, re.MULTILINE)
    package = shutil.copytree(ROOT / "exporter/throttlewatch", tmp_path / "source/throttlewatch")
    for file, *texts in steps:
        line, after = (text.replace("\\|", "|") for text in texts)
        pattern = re.compile(rf"^( *){re.escape(after)}.*\n", re.MULTILINE)
        (found,) = pattern.finditer(source := (package / file).read_text())
        (package / file).write_text(
            f"{source[: found.end()]}{found[1]}{line}\n{source[found.end() :]}"
        )
    tree.add(container_path("web"), 100)
    tree.write(container_path("web"), {"memory.swap.current": "4096\n"})
    node = "--path.cgroup", tree.root, "--path.pods", write_pods(tmp_path / "p", raw_pod("web"))
    env, recording = {"PYTHONPATH": str(package.parent)}, tmp_path / "recording"

    scrape = serve(*node, env=env).scrape()
    run("record", recording, "--duration=1s", "--sample.interval=100ms", *node, env=env)
    played = json.loads(run("explain", "--recording", recording, "-ojson", env=env).stdout)

    assert len(steps) == 5
    assert scrape["container_memory_swap_bytes", "web", "app"] == 4096
    assert played["pod"]["containers"][0]["memory_swap_bytes"] == 4096
