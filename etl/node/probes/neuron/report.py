"""This module reads one report, in which any section can be null, missing or carry an error."""

from collections.abc import Iterable
from typing import Any

from etl.node.faults import printable
from etl.node.sample import Neuron, NeuronRuntime

Json = dict[str, Any]

CORE_MEMORY_KINDS = ("constants", "model_code", "model_shared_scratchpad", "runtime_memory", "tensors")
SYSTEM_MEMORY = ("memory_total_bytes", "memory_used_bytes", "swap_total_bytes", "swap_used_bytes")

_SECTIONS = ("neuron_runtime_data", "system_data", "instance_info", "neuron_hardware_info")
_ECC_EVENTS = ("mem_ecc_corrected", "mem_ecc_uncorrected", "sram_ecc_corrected", "sram_ecc_uncorrected")
_VCPU_STATES = {"user": ("user", "nice"), "system": ("system", "io_wait", "irq", "soft_irq")}
_INSTANCE_LABELS = {
    "instance_availability_zone": "availability_zone",
    "instance_region": "region",
    **{
        name: name
        for name in ("instance_id", "instance_name", "instance_type", "subnet_id", "ultraserver_id")
    },
}
_HARDWARE_LABELS = (
    "logical_neuroncore_config",
    "neuron_device_count",
    "neuron_device_memory_size",
    "neuron_device_type",
    "neuron_device_version",
    "neuroncore_per_device_count",
    "neuroncore_version",
)
_LARGEST_NUMBER = 2**63
_LONGEST_TEXT = 1000


def unwrap(value: Any) -> Json | None:
    """Return the report in a JSON value, if there is one."""
    for candidate in (value, _object(value).get("1")):
        if any(name in _object(candidate) for name in _SECTIONS):
            return _object(candidate)
    return None


class MonitorReport:
    """`reading` has the counts of this report's period alone; `errors` has neuron-monitor's complaints."""

    def __init__(self, report: Json) -> None:
        self.errors: dict[str, str] = {}
        runtimes: dict[str, NeuronRuntime] = {}
        for entry in _objects(report.get("neuron_runtime_data")):
            tag = _text(entry.get("neuron_runtime_tag"))
            self._add_runtime(runtimes.setdefault(tag, NeuronRuntime(tag)), entry)
        system = self._section(report, "system_data")
        vcpus = self._section(system, "vcpu_usage")
        average = _numbers(vcpus.get("average_usage"))
        # Read despite an error, as AWS's exporter does: a name that is missing is just empty.
        instance = _object(report.get("instance_info"))
        hardware = self._section(report, "neuron_hardware_info")
        self.reading = Neuron(
            instance={
                label: _text(instance[key]) for key, label in _INSTANCE_LABELS.items() if key in instance
            },
            hardware={key: _text(hardware[key]) for key in _HARDWARE_LABELS if key in hardware},
            runtimes=tuple(runtimes.values()),
            memory=_numbers(self._section(system, "memory_info"), SYSTEM_MEMORY),
            vcpu_count=len(_object(vcpus.get("usage_data"))) or None,
            vcpu_percent={
                kind: min(sum(average.get(state, 0.0) for state in states), 100.0)
                for kind, states in _VCPU_STATES.items()
                if kind in average
            },
            ecc_events={
                index: _numbers(device, _ECC_EVENTS)
                for device in _objects(self._section(system, "neuron_hw_counters").get("neuron_devices"))
                if (index := _text(device.get("neuron_device_index")))
            },
        )

    def _add_runtime(self, runtime: NeuronRuntime, entry: Json) -> None:
        """Runtimes that share a tag share their series, so they add up; of latencies, the worst stands."""
        if pid := _amount(entry.get("pid")):
            runtime.pids.append(int(pid))
        sections = _object(self._checked("runtime", entry).get("report"))

        cores = _object(self._section(sections, "neuroncore_counters").get("neuroncores_in_use"))
        busy = {core: _object(counters).get("neuroncore_utilization") for core, counters in cores.items()}
        add(runtime.core_percent, _numbers(busy))

        used = _object(self._section(sections, "memory_used").get("neuron_runtime_used_bytes"))
        add(runtime.memory_bytes, _numbers(used, ["host", "neuron_device"]))
        for core, kinds in _object(
            _object(used.get("usage_breakdown")).get("neuroncore_memory_usage")
        ).items():
            add(runtime.core_memory_bytes.setdefault(_text(core), {}), _numbers(kinds, CORE_MEMORY_KINDS))

        vcpus = self._section(sections, "neuron_runtime_vcpu_usage")
        add(runtime.vcpu_percent, _numbers(vcpus.get("vcpu_usage"), _VCPU_STATES))

        stats = self._section(sections, "execution_stats")
        add(runtime.executions, _numbers(stats.get("execution_summary")))
        add(runtime.errors, _numbers(stats.get("error_summary")))
        for rank, seconds in _numbers(_object(stats.get("latency_stats")).get("total_latency")).items():
            runtime.latency_seconds[rank] = max(seconds, runtime.latency_seconds.get(rank, 0.0))

    def _section(self, parent: Json, name: str) -> Json:
        return self._checked(name, _object(parent.get(name)))

    def _checked(self, name: str, section: Json) -> Json:
        """A section with an error is filled with zeros that were never measured."""
        if error := section.get("error"):
            self.errors.setdefault(name, _text(error))
            return {}
        return section


def add(totals: dict[str, float], amounts: dict[str, float]) -> None:
    for name, amount in amounts.items():
        totals[name] = totals.get(name, 0.0) + amount


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return printable(str(value)[:_LONGEST_TEXT]) if isinstance(value, str | int | float) else ""


def _numbers(value: Any, names: Iterable[str] | None = None) -> dict[str, float]:
    """Return the members that are amounts."""
    members = _object(value)
    return {
        _text(name): amount
        for name in (members if names is None else names)
        if (amount := _amount(members.get(name))) is not None
    }


def _amount(value: Any) -> float | None:
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    # NaN or a negative count would spoil a total for good.
    return amount if 0 <= amount <= _LARGEST_NUMBER and not isinstance(value, bool) else None
