"""This probe reads CPUs, memory, disks, the network and processes apart, so one fault costs one value."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil

from etl.node.faults import Faults, printable
from etl.node.probes import devices
from etl.node.probes.cgroup import CgroupProbe
from etl.node.probes.rates import CpuMeter, ThroughputMeter
from etl.node.sample import Cpu, Disk, Host, Space, Throughput
from etl.node.watched import Watched

_USER_DISKS = ("/mnt/resources", "/mnt")
_MOUNT_PATIENCE = 1.0


class HostProbe:
    def __init__(
        self,
        faults: Faults,
        os_disk: str = "/",
        user_disk: str | None = None,
        *,
        sys_root: Path = Path("/sys"),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._faults = faults
        self._sys_root = sys_root
        self._clock = clock
        self._cpu_meter = CpuMeter()
        self._disk_meter = ThroughputMeter()
        self._network_meter = ThroughputMeter()
        self._cgroup = CgroupProbe(Path("/proc/self/cgroup"), sys_root / "fs/cgroup")
        self._mounts = {
            f"{role} disk": Watched(path or " or ".join(_USER_DISKS), partial(_read_disk, role, path))
            for role, path in (("os", os_disk), ("user", user_disk))
        }
        # Primed, so that the first sample is a mean since now and not since boot.
        self._read_rates()

    def read(self) -> Host:
        attempt = self._faults.attempt
        cpu, disk_io, network_io = self._read_rates()
        disks = [attempt(part, partial(mount.call, _MOUNT_PATIENCE)) for part, mount in self._mounts.items()]
        return Host(
            cpu,
            attempt("memory", _read_memory),
            attempt("swap", _read_swap),
            tuple(disk for disk in disks if disk),
            disk_io,
            network_io,
            attempt("processes", lambda: len(psutil.pids())),
            attempt("cgroup", self._cgroup.read),
        )

    def _read_rates(self) -> tuple[Cpu | None, Throughput | None, Throughput | None]:
        return (
            self._faults.attempt("cpu", lambda: self._cpu_meter.read(psutil.cpu_times(percpu=True))),
            self._faults.attempt("disk counters", self._read_disk_io),
            self._faults.attempt("network counters", self._read_network_io),
        )

    def _read_disk_io(self) -> Throughput | None:
        # psutil's `nowrap` would take a reset for an overflow, and remembers every device it has seen.
        disks = psutil.disk_io_counters(perdisk=True, nowrap=False) or {}
        counted = devices.counted_disks(frozenset(disks), self._sys_root)
        counters = {name: (disks[name].read_bytes, disks[name].write_bytes) for name in counted}
        return self._disk_meter.read(counters, self._clock())

    def _read_network_io(self) -> Throughput | None:
        cards = psutil.net_io_counters(pernic=True, nowrap=False) or {}
        counted = devices.counted_interfaces(frozenset(cards), self._sys_root)
        counters = {name: (cards[name].bytes_recv, cards[name].bytes_sent) for name in counted}
        return self._network_meter.read(counters, self._clock())


def _read_memory() -> Space:
    memory = psutil.virtual_memory()
    return Space(memory.total, memory.total - memory.available, memory.available)


def _read_swap() -> Space:
    swap = psutil.swap_memory()
    return Space(swap.total, swap.used, swap.free)


def _read_disk(role: str, path: str | None) -> Disk | None:
    # Chosen here, each time: looking for it can hang too, and it may be mounted after boot.
    path = path or next(filter(os.path.exists, _USER_DISKS), None)
    if path is None:
        return None
    usage = psutil.disk_usage(path)
    return Disk(usage.total, usage.used, usage.free, role, printable(path))
