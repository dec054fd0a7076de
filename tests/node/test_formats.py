import json
import random
import re
from dataclasses import replace

from etl.node.outputs import json as json_output
from etl.node.outputs import prometheus, text, torchserve
from etl.node.sample import Backlog, Cgroup, Cpu, Host, Space
from tests.node.support import GIB, HOST, TEN_O_CLOCK, Series, sample

TROUBLED = sample(
    host=replace(HOST, cgroup=Cgroup(1.5, 4 * GIB, GIB)),
    outputs={"spans": Backlog(queued=3, sent=20, dropped=1)},
    faults={"spans": "cannot reach it.\nCheck it."},
)


def test_text():
    assert text.render(TROUBLED).decode().splitlines() == [
        "2026-03-01 10:00:00 UTC  n1 in lab, over 5.0 s",
        "  CPU          12.5% of 2 cores",
        "  Cores         20%   5%",
        "  Memory       2.0 GiB of 8.0 GiB used (25.0%)",
        "  Swap         256.0 MiB of 1.0 GiB used (25.0%)",
        "  OS disk      30.0 GiB used (30.0%), 70.0 GiB free on /",
        "  User disk    10.0 GiB used (20.0%), 40.0 GiB free on /mnt",
        "  Disk I/O     1000 B/s read, 2.0 KiB/s written",
        "  Network      2.9 KiB/s received, 3.9 KiB/s sent",
        "  Processes    321",
        "  Cgroup limit 1.5 CPUs, 4.0 GiB of memory (1.0 GiB used)",
        "  Output       spans: 3 queued, 1 dropped",
        "  Fault        spans: cannot reach it. Check it.",
        "",
    ]


def test_json():
    line = json_output.render(TROUBLED)
    assert line.count(b"\n") == 1
    document = json.loads(line)
    host = document.pop("host")
    assert document == {
        "time": "2026-03-01T10:00:00Z",
        "seconds": 5,
        "pool": "lab",
        "node": "n1",
        "gpus": None,
        "neuron": None,
        "outputs": {"spans": {"queued": 3, "sent": 20, "dropped": 1}},
        "faults": {"spans": "cannot reach it.\nCheck it."},
    }
    assert list(host) == ["cpu", "memory", "swap", "disks", "disk_io", "network_io", "processes", "cgroup"]
    assert host["cpu"] == {"count": 2, "percent": 12.5, "core_percent": [20, 5]}
    assert host["network_io"] == {"read_bytes_per_second": 3000, "write_bytes_per_second": 4000}
    space = {"total_bytes": 50 * GIB, "used_bytes": 10 * GIB, "available_bytes": 40 * GIB}
    assert host["disks"][1] == {"role": "user", "path": "/mnt", **space}


def test_torchserve():
    assert torchserve.render(sample(0.9)).decode().splitlines() == [
        f"{metric}|#Level:Host|#hostname:n1,{TEN_O_CLOCK}"
        for metric in [
            "CPUUtilization.Percent:12.5",
            "DiskAvailable.Gigabytes:70.0",
            "DiskUsage.Gigabytes:30.0",
            "DiskUtilization.Percent:30.0",
            "MemoryAvailable.Megabytes:6144.0",
            "MemoryUsed.Megabytes:2048.0",
            "MemoryUtilization.Percent:25.0",
        ]
    ]


def test_torchserve_lines_hold_plain_numbers_and_one_host_name():
    rng = random.Random(8)
    for _ in range(200):
        size = rng.choice([0, 1, rng.randrange(10 ** rng.randrange(1, 30))])
        host = Host(cpu=Cpu(1, 10 ** rng.uniform(-12, 2), ()), memory=Space(size, size, 0))
        lines = torchserve.render(sample(host=host, node="a,b|#c d")).decode().splitlines()
        found = [re.fullmatch(r"\w+\.\w+:(\d+\.\d+)\|#Level:Host\|#hostname:a_b__c_d,\d+", x) for x in lines]
        assert all(found), lines
        assert abs(float(found[0][1]) - host.cpu.percent) <= 5e-5


def test_prometheus():
    series = Series(prometheus.render(TROUBLED))
    assert {
        " ".join([entry.name.removeprefix("occupancy_node_"), *entry.labels.values()]): entry.value
        for entry in series.all
    } == {
        "cpus": 2,
        "cpu_utilization_ratio 0": 0.2,
        "cpu_utilization_ratio 1": 0.05,
        "memory_size_bytes": 8 * GIB,
        "memory_used_bytes": 2 * GIB,
        "memory_available_bytes": 6 * GIB,
        "swap_size_bytes": GIB,
        "swap_used_bytes": GIB / 4,
        "swap_available_bytes": 3 * GIB / 4,
        "disk_size_bytes / os": 105 * GIB,
        "disk_used_bytes / os": 30 * GIB,
        "disk_available_bytes / os": 70 * GIB,
        "disk_size_bytes /mnt user": 50 * GIB,
        "disk_used_bytes /mnt user": 10 * GIB,
        "disk_available_bytes /mnt user": 40 * GIB,
        "disk_read_bytes_per_second": 1000,
        "disk_write_bytes_per_second": 2048,
        "network_read_bytes_per_second": 3000,
        "network_write_bytes_per_second": 4000,
        "processes": 321,
        "cgroup_limit_cpus": 1.5,
        "cgroup_memory_limit_bytes": 4 * GIB,
        "cgroup_memory_used_bytes": GIB,
        "info n1 lab": 1,
        "sample_timestamp_seconds": TEN_O_CLOCK,
        "fault spans": 1,
        "output_queued spans": 3,
        "output_sent_total spans": 20,
        "output_dropped_total spans": 1,
    }


def test_names_stay_text():
    name = 'a"} 1\nb\\ \x1b[2J ☃'
    assert Series(prometheus.render(sample(pool=name))).value("occupancy_node_info", pool=name) == 1
    assert b"\x1b" not in text.render(sample(pool=name))


def test_a_host_that_could_not_be_read_shows_no_zeros():
    empty = sample(host=Host())
    assert torchserve.render(empty) == b""
    assert len(Series(prometheus.render(empty)).all) == 2
    assert text.render(empty).count(b"unknown") == 6
