"""The host probe, with the real psutil reading a /proc and /sys that each test writes."""

import os
import shutil
import threading

import psutil
import pytest

from etl.node.probes.cgroup import CgroupProbe
from etl.node.probes.host import HostProbe
from etl.node.sample import Cgroup, Cpu, Space, Throughput
from tests.support.waiting import eventually

SECTOR = 512


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


class Machine:
    def __init__(self, root, clock, faults):
        self.proc, self.sys, self._clock, self._faults = root / "proc", root / "sys", clock, faults
        memory = {"MemTotal": 8000, "MemFree": 1000, "MemAvailable": 6000, "SwapTotal": 400, "SwapFree": 300}
        memory |= dict.fromkeys(["Buffers", "Cached", "Shmem", "Active", "Inactive"], 10)
        meminfo = "".join(f"{name}: {size} kB\n" for name, size in memory.items())
        write(self.proc, {"meminfo": meminfo, "vmstat": "pswpin 0\npswpout 0\n", "1/stat": "", "22/stat": ""})
        self.cpus("0 0 0 0")
        self.disks(sda=(0, 0))
        self.interfaces(eth0=(0, 0))

    def cpus(self, *cores):
        """Ticks: user, nice, system, idle, iowait, irq, softirq, steal, guest, guest_nice."""
        rows = [" ".join((core.split() + ["0"] * 10)[:10]) for core in cores]
        lines = [f"cpu {rows[0]}", *(f"cpu{index} {row}" for index, row in enumerate(rows))]
        write(self.proc, {"stat": "\n".join(lines) + "\n"})

    def disks(self, **sectors):
        rows = [
            f"8 0 {name} 0 0 {read} 0 0 0 {written} 0 0 0 0\n" for name, (read, written) in sectors.items()
        ]
        write(self.proc, {"diskstats": "".join(rows)})

    def interfaces(self, **counts):
        rows = [f"{name}: {got} 0 0 0 0 0 0 0 {sent} 0 0 0 0 0 0 0\n" for name, (got, sent) in counts.items()]
        write(self.proc, {"net/dev": "header\nheader\n" + "".join(rows)})

    def start(self, **disks):
        self._probe = HostProbe(self._faults, sys_root=self.sys, clock=self._clock, **disks)

    def read(self, after=5):
        self._clock.now += after
        return self._probe.read()


@pytest.fixture
def machine(tmp_path, clock, faults, monkeypatch):
    made = Machine(tmp_path, clock, faults)
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(made.proc))
    return made


def test_first_reading_is_since_the_start_and_not_since_boot(machine):
    machine.cpus("9000 0 0 1000", "9000 0 0 1000")
    machine.disks(sda=(10**9, 10**9))
    machine.start()
    machine.cpus("9025 0 25 1050", "9000 0 0 1100")
    machine.disks(sda=(10**9 + 10, 10**9 + 20))
    machine.interfaces(eth0=(500, 1000))
    host = machine.read()
    assert host.cpu == Cpu(2, 25, (50, 0))
    assert host.disk_io == Throughput(2 * SECTOR, 4 * SECTOR)
    assert host.network_io == Throughput(100, 200)
    assert host.memory == Space(8000 * 1024, 2000 * 1024, 6000 * 1024)
    assert host.swap == Space(400 * 1024, 100 * 1024, 300 * 1024)
    assert host.processes == 2


def test_waiting_and_stolen_time_are_no_work_and_guests_count_once(machine):
    machine.start()
    machine.cpus("25 0 0 25 25 0 0 25 25")
    assert machine.read().cpu.percent == 25


def test_cpu_use_is_unknown_when_a_core_leaves_or_no_tick_passed(machine):
    machine.cpus("0 0 0 0", "500 0 0 0")
    machine.start()
    machine.cpus("600 0 0 0")
    assert machine.read().cpu == Cpu(1, None, (None,))
    assert machine.read().cpu == Cpu(1, None, (None,))
    machine.cpus("700 0 0 0")
    assert machine.read().cpu == Cpu(1, 100, (100,))


def test_a_counter_reset_skips_one_interval_of_that_device(machine):
    machine.interfaces(eth0=(10**12, 10**12), eth1=(0, 0))
    machine.disks(sda=(10**9, 10**9))
    machine.start()
    machine.interfaces(eth0=(700, 700), eth1=(50, 100))
    machine.disks(sda=(7, 7))
    host = machine.read()
    assert (host.network_io, host.disk_io) == (Throughput(10, 20), None)
    machine.interfaces(eth0=(1200, 1200), eth1=(100, 200))
    machine.disks(sda=(12, 7))
    host = machine.read()
    assert (host.network_io, host.disk_io) == (Throughput(110, 120), Throughput(SECTOR, 0))


def test_an_interface_that_vanishes_and_returns_gives_no_spike(machine):
    machine.interfaces(eth0=(0, 0), eth1=(10**12, 10**12))
    machine.start()
    machine.interfaces(eth0=(50, 50))
    assert machine.read().network_io == Throughput(10, 10)
    machine.interfaces(eth0=(100, 100), eth1=(2 * 10**12, 2 * 10**12))
    assert machine.read().network_io == Throughput(10, 10)


def test_no_disk_counters_are_unknown_and_not_zero(machine, faults):
    machine.disks()
    machine.start()
    host = machine.read()
    assert (host.disk_io, host.network_io, faults.standing()) == (None, Throughput(0, 0), {})


def test_psutil_may_answer_none_for_counters(machine, monkeypatch):
    monkeypatch.setattr(psutil, "disk_io_counters", lambda **_: None)
    monkeypatch.setattr(psutil, "net_io_counters", lambda **_: None)
    machine.start()
    host = machine.read()
    assert (host.disk_io, host.network_io, host.processes) == (None, None, 2)


def test_an_unreadable_file_costs_only_its_own_value(machine, faults):
    machine.start()
    (machine.proc / "net/dev").unlink()
    host = machine.read()
    assert (host.network_io, host.disk_io) == (None, Throughput(0, 0))
    assert list(faults.standing()) == ["network counters"]


def test_stacked_devices_count_each_byte_once(machine):
    hardware = ["block/nvme0n1", "class/net/ens1", "class/net/vf", "class/net/vf/master"]
    write(machine.sys, {f"{folder}/device": "" for folder in hardware} | {"block/dm0/size": ""})

    def count(amount):
        machine.disks(**dict.fromkeys(["nvme0n1", "nvme0n1p1", "dm0"], (amount, amount)))
        machine.interfaces(**dict.fromkeys(["lo", "ens1", "bond0", "vf"], (amount, amount)))

    count(0)
    machine.start()
    count(5)
    host = machine.read()
    assert (host.disk_io, host.network_io) == (Throughput(SECTOR, SECTOR), Throughput(1, 1))


def test_a_container_counts_its_virtual_interface_but_not_loopback(machine):
    machine.interfaces(lo=(0, 0), eth0=(0, 0))
    machine.start()
    machine.interfaces(lo=(999, 999), eth0=(5, 10))
    assert machine.read().network_io == Throughput(1, 2)


def test_a_hung_mount_stalls_nothing_and_piles_up_no_threads(machine, faults, monkeypatch, tmp_path):
    answers, statvfs, calls = threading.Event(), os.statvfs, []

    def hang(path):
        if path == str(tmp_path):
            calls.append(path)
            answers.wait()
        return statvfs(path)

    monkeypatch.setattr(os, "statvfs", hang)
    machine.start(user_disk=str(tmp_path))
    readings = [machine.read() for _ in range(200)]
    assert all(host.memory and not host.disk("user") for host in readings)
    assert eventually(lambda: machine.read().disk("os"))
    assert len(calls) == 1
    assert f"{tmp_path} does not answer" in faults.standing()["user disk"]
    answers.set()
    assert eventually(lambda: machine.read().disk("user")).total_bytes == shutil.disk_usage(tmp_path).total
    assert "user disk" not in faults.standing()


@pytest.mark.parametrize(
    ("present", "chosen"), [(["/mnt", "/mnt/resources"], "/mnt/resources"), (["/mnt"], "/mnt"), ([], None)]
)
def test_the_default_user_disk(machine, faults, monkeypatch, present, chosen):
    usage = psutil.disk_usage("/")
    monkeypatch.setattr(os.path, "exists", lambda path: path in present)
    monkeypatch.setattr(psutil, "disk_usage", lambda path: usage)
    machine.start()
    disk = machine.read().disk("user")
    assert (disk and disk.path) == chosen
    assert "user disk" not in faults.standing()


def test_a_named_disk_that_is_missing_is_a_fault(machine, faults, tmp_path):
    machine.start(user_disk=str(tmp_path / "gone"))
    assert [disk.role for disk in machine.read().disks] == ["os"]
    assert faults.standing()["user disk"] == f"{tmp_path}/gone: No such file or directory."


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        pytest.param(
            "0::/pod/app",
            {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "150000 100000"}
            | {"pod/app/memory.max": "9000", "pod/app/memory.current": "10"}
            | {"pod/memory.max": "4000", "pod/memory.current": "30"},
            Cgroup(1.5, 4000, 30),
            id="v2, limited by its parent",
        ),
        pytest.param("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, None, id="v2, no limit"),
        pytest.param(
            "4:memory:/docker/a:b\n2:cpu,cpuacct:/docker/a:b\n0::/",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}
            | {"memory/memory.limit_in_bytes": "4096", "memory/memory.usage_in_bytes": "7"},
            Cgroup(0.5, 4096, 7),
            id="v1, in a container that sees only its own group",
        ),
        pytest.param(
            "4:memory:/\n2:cpu:/",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}
            | {"memory/memory.limit_in_bytes": "9223372036854771712"},
            None,
            id="v1, no limit",
        ),
        pytest.param("", {}, None, id="no cgroups"),
    ],
)
def test_cgroup_limits(tmp_path, membership, files, expected):
    write(tmp_path, {"membership": membership} | {f"fs/{name}": f"{text}\n" for name, text in files.items()})
    assert CgroupProbe(tmp_path / "membership", tmp_path / "fs").read() == expected
