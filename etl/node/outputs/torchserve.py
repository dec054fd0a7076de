"""This format has the lines of TorchServe's system metrics."""

import re
from collections.abc import Iterator

from etl.node.sample import Gpu, Sample, percent

Metrics = Iterator[tuple[str, float | None]]

_MEGABYTE = 1024**2
_GIGABYTE = 1024**3


def render(sample: Sample) -> bytes:
    # The format has no escapes.
    ending = "|#hostname:{},{}\n".format(re.sub(r"[\s,|#]", "_", sample.node), int(sample.time.timestamp()))
    groups = [("Level:Host", _host_metrics(sample))]
    groups += [(f"Level:Host,device_id:{gpu.index}", _gpu_metrics(gpu)) for gpu in sample.gpus or ()]
    return "".join(
        f"{name}:{_plain(value)}|#{dimensions}{ending}"
        for dimensions, metrics in groups
        for name, value in metrics
        if value is not None
    ).encode()


def _host_metrics(sample: Sample) -> Metrics:
    if cpu := sample.host.cpu:
        yield "CPUUtilization.Percent", cpu.percent
    if disk := sample.host.disk("os"):
        yield "DiskAvailable.Gigabytes", disk.available_bytes / _GIGABYTE
        yield "DiskUsage.Gigabytes", disk.used_bytes / _GIGABYTE
        yield "DiskUtilization.Percent", disk.percent
    if memory := sample.host.memory:
        yield "MemoryAvailable.Megabytes", memory.available_bytes / _MEGABYTE
        yield "MemoryUsed.Megabytes", memory.used_bytes / _MEGABYTE
        yield "MemoryUtilization.Percent", percent(memory.used_bytes, memory.total_bytes)


def _gpu_metrics(gpu: Gpu) -> Metrics:
    # The format has no place for MIG instances, so they stand in for a GPU that hides its own memory.
    parts = [gpu.memory] if gpu.memory else [instance.memory for instance in gpu.mig_instances]
    known = [part for part in parts if part]
    if known and len(known) == len(parts):
        used = sum(part.used_bytes for part in known)
        yield "GPUMemoryUtilization.Percent", percent(used, sum(part.total_bytes for part in known))
        yield "GPUMemoryUsed.Megabytes", used / _MEGABYTE
    yield "GPUUtilization.Percent", gpu.percent


def _plain(value: float) -> str:
    """Spell a number with no exponent, since TorchServe's parser cannot always read one."""
    return re.sub(r"(?<=\d)0+$", "", f"{value:.4f}")
