"""This probe reads the limits of the agent's own control group, which in a container are the container's."""

from pathlib import Path, PurePosixPath

from etl.node.sample import Cgroup

# Version 1 has no word for "no limit", only a number near 2**63.
_UNLIMITED = 2**60


class CgroupProbe:
    def __init__(self, membership: Path, mount: Path) -> None:
        """`membership` is /proc/self/cgroup, and `mount` is /sys/fs/cgroup."""
        groups = {
            controller: line.split(":", 2)[2]
            for line in _read(membership).splitlines()
            for controller in line.split(":")[1].split(",")
        }

        def find(controller: str, *names: str) -> list[list[Path]]:
            """Find the files `names` in the group and each ancestor, since any may hold the limit."""
            group = PurePosixPath(groups.get(controller, "/").lstrip("/"))
            folders = [mount / controller / level for level in (group, *group.parents)]
            return [[folder / name for name in names] for folder in folders if _read(folder / names[0])]

        self._cpu = find("", "cpu.max") + find("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        self._memory = find("", "memory.max", "memory.current")
        self._memory += find("memory", "memory.limit_in_bytes", "memory.usage_in_bytes")

    def read(self) -> Cgroup | None:
        quotas = [" ".join(map(_read, files)).split() for files in self._cpu]
        cpus = [int(quota[0]) / int(quota[1]) for quota in quotas if len(quota) == 2 and quota[0].isdigit()]
        limits = [
            (int(text), usage)
            for limit, usage in self._memory
            if (text := _read(limit)).isdigit() and int(text) < _UNLIMITED
        ]
        if not limits:
            return Cgroup(min(cpus), None, None) if cpus else None
        tightest, usage = min(limits)
        used = _read(usage)
        return Cgroup(min(cpus, default=None), tightest, int(used) if used else None)


def _read(path: Path) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="surrogateescape").strip()
    except OSError:
        return ""
