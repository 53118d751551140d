"""What the daemon is measured against, on the same tree: Netdata, and a C loop that only reads."""

import getpass
import http.client
import json
import socket
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.players import compiled
from benchmarks.standard_node import THROTTLED, StandardNode
from tests.support.programs import Program, need

_PLUGINS = "proc diskspace tc idlejitter statsd timex checks apps charts.d python.d go.d perf"
_NETDATA = """
[global]
  run as user = {user}
  process scheduling policy = keep
  OOM score = keep
[directories]
  config = {home}
  cache = {home}
  lib = {home}
  log = {home}
  home = {home}
  lock = {home}
[db]
  mode = ram
  retention = 300
[web]
  bind to = unix:{home}/socket
[health]
  enabled = no
[ml]
  enabled = no
[plugins]
  enable running new plugins = no
  netdata monitoring = no
{plugins}
[plugin:cgroups]
  use unified cgroups = no
  path to /sys/fs/cgroup/cpuacct = {cpuacct}
  path to /sys/fs/cgroup/memory = {memory}
  path to /sys/fs/cgroup/cpuset = {home}/none
  path to /sys/fs/cgroup/blkio = {home}/none
  path to /sys/fs/cgroup/devices = {home}/none
  enable by default cgroups matching = /kubepods/burstable/*
  search for cgroups in subpaths matching = *
  run script to rename cgroups matching = !*
  script to get cgroup network interfaces = /bin/true
  enable systemd services = no
"""


def netdata(home: Path, node: StandardNode) -> Any:
    (home / "none").mkdir(parents=True)
    (home / ".opt-out-from-anonymous-statistics").touch()
    (home / "cloud.d").mkdir()
    (home / "cloud.d/cloud.conf").write_text("[global]\n  enabled = no\n")
    settings = _NETDATA.format(
        home=home,
        user=getpass.getuser(),
        plugins="\n".join(f"  {name} = no" for name in _PLUGINS.split()),
        cpuacct=node.real.sandbox.mounts.cpuacct,
        memory=node.memory,
    )
    (home / "netdata.conf").write_text(settings)
    command = [need("unshare"), "--net", need("netdata"), "-D", "-c", home / "netdata.conf"]
    return Program(command, home / "output", {"DO_NOT_TRACK": "1", "PATH": "/usr/bin:/bin"})


def netdata_cgroups(home: Path) -> int:
    """How many it charts, which shows that it did the work."""
    connection = http.client.HTTPConnection("localhost")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(str(home / "socket"))
        connection.request("GET", "/api/v1/charts")
        charts = json.load(connection.getresponse())["charts"].values()
    return sum(chart["context"].endswith("cgroup.cpu") for chart in charts)


def c_loop(home: Path, node: StandardNode) -> subprocess.Popen[bytes]:
    mounts, lines = node.real.sandbox.mounts, []
    counters = [(mounts.cpu, "cpu.stat"), (mounts.cpuacct, "cpuacct.usage")]
    often = [(node.memory, f"memory.{n}") for n in ("usage_in_bytes", "stat", "limit_in_bytes")]
    often.append((mounts.cpu, "cpu.cfs_quota_us"))
    seldom = [(mounts.cpu, f"cpu.{name}") for name in ("shares", "cfs_period_us", "cfs_burst_us")]
    details = [(mounts.unified, f"{name}.pressure") for name in ("cpu", "memory")]
    details += [(mounts.cpu, "cpu.stat.local"), (node.memory, "memory.oom_control")]
    for number, (pod, *containers) in enumerate(node.paths.values()):
        reads = [
            (47, counters, containers[:1] if number < THROTTLED else []),
            (1000, counters, [pod, *containers]),
            (10_000, often, [pod, *containers]),
            (10_000, details, containers),
            (30_000, details, [pod]),
            (30_000, seldom, [pod, *containers]),
        ]
        for every, files, paths in reads:
            lines += [(every, f"{top}{path}/{name}") for path in paths for top, name in files]
    listing = home / "files"
    listing.write_text("".join(f"{n} {path}\n" for n, path in sorted(lines) if Path(path).exists()))
    with listing.open() as stdin:
        return subprocess.Popen([compiled("reader", home)], stdin=stdin)
