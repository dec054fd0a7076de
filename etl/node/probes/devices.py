"""These functions choose the disks and interfaces to add up, so that a byte through several counts once."""

import os
from functools import lru_cache
from pathlib import Path

_LOOPBACKS = {"lo", "lo0"}


@lru_cache(maxsize=1)
def counted_disks(names: frozenset[str], sys_root: Path) -> frozenset[str]:
    """Return whole disks, without their partitions or the LVM, RAID and loop devices on top of them."""
    folders = {name: sys_root / "block" / name.replace("/", "!") for name in names}
    whole = frozenset(name for name in names if os.path.exists(folders[name]))
    return frozenset(name for name in whole if os.path.exists(folders[name] / "device")) or whole or names


@lru_cache(maxsize=1)
def counted_interfaces(names: frozenset[str], sys_root: Path) -> frozenset[str]:
    """Return hardware interfaces, without the bonds and bridges on top. A container has only virtual ones."""

    def is_counted(folder: Path) -> bool:
        # With Azure's accelerated networking, one hardware interface also counts the bytes of another.
        return os.path.exists(folder / "device") and not os.path.exists(folder / "master" / "device")

    return (
        frozenset(name for name in names if is_counted(sys_root / "class/net" / name)) or names - _LOOPBACKS
    )
