"""Grafana's own library, `@grafana/data`, in each major version that `grafana/` pins."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import need

SOURCES = Path(__file__).with_name("grafana")
VERSIONS = sorted(path.parent.name for path in SOURCES.glob("*/package.json"))
CACHE = Path.home() / ".cache/throttlewatch/grafana-data"


def install(version):
    """Return the folder that holds it. Only the first use needs the npm registry."""
    npm, _ = need("npm"), need("node")
    lock = hashlib.sha256((SOURCES / version / "package-lock.json").read_bytes()).hexdigest()
    folder = CACHE / f"{version}-{lock[:12]}"
    if folder.is_dir():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fresh = shutil.copytree(SOURCES / version, Path(scratch, version))
        command = [npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
        done = subprocess.run(command, cwd=fresh, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"npm could not install @grafana/data:\n{done.stderr}"
        try:
            fresh.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another run was faster
                raise
    return folder


def show(folder, tables):
    """For each panel and its queries' answers, the frames that Grafana would draw."""
    request = json.dumps([{"panel": panel, "answers": answers} for panel, answers in tables])
    command = [need("node"), SOURCES / "tables.cjs", folder]
    done = subprocess.run(command, input=request, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
