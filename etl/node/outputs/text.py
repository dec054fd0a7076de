"""This format has a block for each sample, for people to read."""

from collections.abc import Iterator

from etl.log import scrub
from etl.node.sample import (
    Cgroup,
    Gpu,
    Host,
    Neuron,
    NeuronRuntime,
    Sample,
    Space,
    Throughput,
    percent,
)

Rows = Iterator[tuple[str, str]]

_UNKNOWN = "unknown"
_LABEL_WIDTH = 12
_CORES_PER_LINE = 16


def render(sample: Sample) -> bytes:
    lines = [
        f"{sample.time:%Y-%m-%d %H:%M:%S} UTC  {sample.node} in {sample.pool}, over {sample.seconds:.1f} s"
    ]
    lines += [f"  {label:<{_LABEL_WIDTH}} {text}" for label, text in _rows(sample)]
    return "".join(scrub(line).replace("\n", " ") + "\n" for line in [*lines, ""]).encode()


def _rows(sample: Sample) -> Rows:
    yield from _host_rows(sample.host)
    for gpu in sample.gpus or ():
        yield f"GPU {gpu.index}", _gpu(gpu, "MIG" if gpu.mig_instances else _percent(gpu.percent))
        for instance in gpu.mig_instances:
            yield "", _gpu(instance, f"instance {instance.index}")
    if sample.neuron:
        yield from _neuron_rows(sample.neuron)
    for name, backlog in sample.outputs.items():
        if backlog.dropped or name in sample.faults:
            yield "Output", f"{name}: {backlog.queued:,} queued, {backlog.dropped:,} dropped"
    for part, problem in sample.faults.items():
        yield "Fault", f"{part}: {problem}"


def _host_rows(host: Host) -> Rows:
    if cpu := host.cpu:
        yield "CPU", f"{_percent(cpu.percent)} of {_count(cpu.count, 'core')}"
        cores = ["   ?" if core is None else f"{core:3.0f}%" for core in cpu.core_percent]
        for first in range(0, len(cores), _CORES_PER_LINE):
            yield "" if first else "Cores", " ".join(cores[first : first + _CORES_PER_LINE])
    else:
        yield "CPU", _UNKNOWN
    yield "Memory", _space(host.memory)
    yield "Swap", "none" if host.swap and not host.swap.total_bytes else _space(host.swap)
    for disk in host.disks:
        used = f"{_size(disk.used_bytes)} used ({_percent(disk.percent)}), {_size(disk.available_bytes)} free"
        yield "OS disk" if disk.role == "os" else "User disk", f"{used} on {disk.path}"
    yield "Disk I/O", _throughput(host.disk_io, "read", "written")
    yield "Network", _throughput(host.network_io, "received", "sent")
    yield "Processes", _UNKNOWN if host.processes is None else f"{host.processes:,}"
    if host.cgroup:
        yield "Cgroup limit", _limits(host.cgroup)


def _neuron_rows(neuron: Neuron) -> Rows:
    if not neuron.is_fresh:
        yield "Neuron", "no recent report"
        return
    ecc_events = sum(sum(events.values()) for events in neuron.ecc_events.values())
    parts = [_count(sum(len(runtime.pids) or 1 for runtime in neuron.runtimes), "runtime")]
    if devices := neuron.hardware.get("neuron_device_count"):
        parts.append(f"devices: {devices}")
    if neuron.ecc_events:
        parts.append(f"ECC events: {ecc_events:,.0f}")
    yield "Neuron", ", ".join(parts)
    for runtime in neuron.runtimes:
        yield "", f"tag {runtime.tag}: {_runtime(runtime)}"


def _runtime(runtime: NeuronRuntime) -> str:
    parts = []
    if runtime.core_percent:
        parts.append(f"{sum(runtime.core_percent.values()) / 100:.2f} NeuronCores busy")
    if "neuron_device" in runtime.memory_bytes:
        parts.append(f"{_size(runtime.memory_bytes['neuron_device'])} on devices")
    if runtime.executions:
        parts.append(_count(sum(runtime.executions.values()), "execution"))
    if runtime.errors:
        parts.append(_count(sum(runtime.errors.values()), "error"))
    if "p50" in runtime.latency_seconds:
        parts.append(f"median latency {runtime.latency_seconds['p50'] * 1000:.1f} ms")
    return ", ".join(parts) or _UNKNOWN


def _gpu(gpu: Gpu, lead: str) -> str:
    return f"{lead}, memory {_space(gpu.memory)}" + (f", {gpu.name}" if gpu.name else "")


def _limits(cgroup: Cgroup) -> str:
    parts = [] if cgroup.cpu_limit is None else [f"{cgroup.cpu_limit:g} CPUs"]
    if cgroup.memory_limit_bytes is not None:
        used = "" if cgroup.memory_used_bytes is None else f" ({_size(cgroup.memory_used_bytes)} used)"
        parts.append(f"{_size(cgroup.memory_limit_bytes)} of memory{used}")
    return ", ".join(parts)


def _space(space: Space | None) -> str:
    if space is None:
        return _UNKNOWN
    share = _percent(percent(space.used_bytes, space.total_bytes))
    return f"{_size(space.used_bytes)} of {_size(space.total_bytes)} used ({share})"


def _throughput(rates: Throughput | None, inward: str, outward: str) -> str:
    if rates is None:
        return _UNKNOWN
    return (
        f"{_size(rates.read_bytes_per_second)}/s {inward}, {_size(rates.write_bytes_per_second)}/s {outward}"
    )


def _percent(value: float | None) -> str:
    return _UNKNOWN if value is None else f"{value:.1f}%"


def _count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def _size(amount: float) -> str:
    if amount < 1024:
        return f"{amount:.0f} B"
    power = min((int(amount).bit_length() - 1) // 10, 5)
    return f"{amount / 1024**power:.1f} {'KMGTP'[power - 1]}iB"
