"""This format gives a sample as Prometheus series."""

from collections.abc import Iterator

from etl.node.outputs import neuron_series
from etl.node.outputs.exposition import Exposition, ratio
from etl.node.sample import Gpu, Host, Sample, Space

Labels = dict[str, str]
Series = Iterator[tuple[str, str, float | None, Labels]]

_PREFIX = "occupancy_node_"


def render(sample: Sample) -> bytes:
    exposition = Exposition()
    for series in (_host(sample.host), *map(_gpu, sample.gpus or ()), _agent(sample)):
        for name, help, value, labels in series:
            exposition.add(_PREFIX + name, help, value, labels)
    if sample.neuron:
        neuron_series.add(exposition, sample.neuron)
    return exposition.render()


def _host(host: Host) -> Series:
    if host.cpu:
        yield "cpus", "Logical CPUs online.", host.cpu.count, {}
        for index, core in enumerate(host.cpu.core_percent):
            yield "cpu_utilization_ratio", "Share of the period at work.", ratio(core), {"cpu": str(index)}
    yield from _space("memory", "Memory", host.memory, {})
    yield from _space("swap", "Swap", host.swap, {})
    for disk in host.disks:
        yield from _space("disk", "Disk space", disk, {"role": disk.role, "path": disk.path})
    for name, rates in (("disk", host.disk_io), ("network", host.network_io)):
        if rates:
            mean = f"Mean {name} throughput over the period"
            yield f"{name}_read_bytes_per_second", f"{mean}, inward.", rates.read_bytes_per_second, {}
            yield f"{name}_write_bytes_per_second", f"{mean}, outward.", rates.write_bytes_per_second, {}
    yield "processes", "Processes on the machine.", host.processes, {}
    if cgroup := host.cgroup:
        yield "cgroup_limit_cpus", "CPU quota of the agent's cgroup.", cgroup.cpu_limit, {}
        yield (
            "cgroup_memory_limit_bytes",
            "Memory limit of the agent's cgroup.",
            cgroup.memory_limit_bytes,
            {},
        )
        yield (
            "cgroup_memory_used_bytes",
            "Memory that counts toward that limit.",
            cgroup.memory_used_bytes,
            {},
        )


def _gpu(gpu: Gpu) -> Series:
    # Names stay on the info series: a lookup that fails once would otherwise rename the others.
    labels = {"gpu": str(gpu.index)}
    yield "gpu_info", "An NVIDIA GPU.", 1, labels | _names(gpu)
    yield "gpu_utilization_ratio", "Share of the time that a kernel ran.", ratio(gpu.percent), labels
    yield from _space("gpu_memory", "GPU memory", gpu.memory, labels)
    for instance in gpu.mig_instances:
        slot = labels | {"mig": str(instance.index)}
        yield "mig_info", "A MIG instance.", 1, slot | _names(instance)
        yield from _space("mig_memory", "MIG instance memory", instance.memory, slot)


def _names(gpu: Gpu) -> Labels:
    return {"name": gpu.name or "", "uuid": gpu.uuid or ""}


def _space(name: str, subject: str, space: Space | None, labels: Labels) -> Series:
    if space:
        yield f"{name}_size_bytes", f"{subject} in all.", space.total_bytes, labels
        yield f"{name}_used_bytes", f"{subject} in use.", space.used_bytes, labels
        yield f"{name}_available_bytes", f"{subject} available.", space.available_bytes, labels


def _agent(sample: Sample) -> Series:
    yield "info", "The node's names.", 1, {"pool": sample.pool, "node": sample.node}
    yield "sample_timestamp_seconds", "When the sample was taken.", sample.time.timestamp(), {}
    for part in sample.faults:
        yield "fault", "A part of the agent that is failing; its log says why.", 1, {"part": part}
    for name, backlog in sample.outputs.items():
        output = {"output": name}
        yield "output_queued", "Items that wait to be delivered.", backlog.queued, output
        yield "output_sent_total", "Items delivered.", backlog.sent, output
        yield "output_dropped_total", "Items refused, or pushed out of a full queue.", backlog.dropped, output
    if neuron := sample.neuron:
        yield "neuron_up", "Whether neuron-monitor has reported lately.", int(neuron.is_fresh), {}
        yield "neuron_reports_total", "neuron-monitor reports read.", neuron.reports, {}
        yield "neuron_bad_reports_total", "Pieces of input that were no report.", neuron.bad_reports, {}
