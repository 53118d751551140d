"""Tells cgroup v1, v2 and hybrid apart by content, so that a copied tree works too."""

import os
from typing import NamedTuple

from throttlewatch.errors import UserError

_FIX = "point --path.cgroup at the cgroup mount, usually /sys/fs/cgroup"


class Mounts(NamedTuple):
    """Where each cgroup controller is mounted."""

    version: int  # of the cpu controller
    cpu: str
    cpuacct: str | None = None
    memory: str | None = None
    unified: str | None = None  # PSI; beside v1 controllers it has nothing else

    def below(self, folder: str) -> "Mounts":
        cpuacct, memory, unified = (
            path and f"{path}/{folder}" for path in (self.cpuacct, self.memory, self.unified)
        )
        return Mounts(self.version, f"{self.cpu}/{folder}", cpuacct, memory, unified)


def find_mounts(root: str) -> Mounts:
    root = os.path.abspath(root)
    try:
        names = sorted(os.listdir(root))
    except OSError as error:
        raise UserError(f"cannot read the cgroup root {root}: {error.strerror}; {_FIX}") from None
    if "cgroup.controllers" in names:
        if os.path.exists(f"{root}/../cpu/cpu.shares"):
            raise UserError(f"{root} is the half of a hybrid system that has no CPU limits; {_FIX}")
        return Mounts(2, root, None, root, root)

    def mount_of(controller: str) -> str | None:
        paths = (f"{root}/{name}" for name in names if controller in name.split(","))
        return next((os.path.realpath(path) for path in paths if os.path.isdir(path)), None)

    unified = mount_of("unified")
    if cpu := mount_of("cpu"):
        return Mounts(1, cpu, mount_of("cpuacct") or cpu, mount_of("memory"), unified)
    if "cpu.shares" in names:  # the cpu controller's own mount, or a folder in it
        return Mounts(1, root, root)
    if unified and os.path.exists(f"{unified}/cgroup.controllers"):
        return Mounts(2, unified, None, unified, unified)
    raise UserError(
        f"{root} is not a cgroup root: it has neither cgroup.controllers (v2) "
        f"nor a cpu folder (v1); {_FIX}"
    )
