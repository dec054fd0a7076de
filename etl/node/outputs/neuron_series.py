"""The Neuron series have the names and labels of AWS's exporter, so that its dashboards keep working."""

from etl.node.outputs.exposition import Exposition, ratio
from etl.node.sample import Neuron, NeuronRuntime


def add(exposition: Exposition, neuron: Neuron) -> None:
    instance = neuron.instance
    for runtime in neuron.runtimes:
        _add_runtime(exposition, runtime, instance | {"runtime_tag": runtime.tag})
    for name, amount in neuron.memory.items():
        exposition.add(f"system_{name}", "As neuron-monitor sees the machine.", amount, instance)
    exposition.add("system_vcpu_count", "vCPUs that neuron-monitor sees.", neuron.vcpu_count, instance)
    for kind, percent in neuron.vcpu_percent.items():
        labels = instance | {"usage_type": kind}
        exposition.add("system_vcpu_usage_ratio", "Mean use of the machine's vCPUs.", ratio(percent), labels)
    for device, events in neuron.ecc_events.items():
        for kind, count in events.items():
            labels = instance | {"neuron_device_index": device, "event_type": kind}
            exposition.add("hardware_ecc_events_total", "ECC events on a Neuron device.", count, labels)
    if instance:
        exposition.add("instance_info", "The EC2 instance.", 1, instance)
    if neuron.hardware:
        exposition.add("neuron_hardware_info", "The Neuron devices.", 1, instance | neuron.hardware)


def _add_runtime(exposition: Exposition, runtime: NeuronRuntime, labels: dict[str, str]) -> None:
    def each(name: str, help: str, label: str, values: dict[str, float], divisor: int = 1) -> None:
        for key, value in values.items():
            exposition.add(name, help, value / divisor, labels | {label: key})

    each("execution_errors_total", "Errors in executions.", "error_type", runtime.errors)
    each("execution_status_total", "Executions, by outcome.", "status_type", runtime.executions)
    each("execution_latency_seconds", "Latency of an execution.", "percentile", runtime.latency_seconds)
    each("neuron_runtime_memory_used_bytes", "A runtime's memory.", "memory_location", runtime.memory_bytes)
    each("neuron_runtime_vcpu_usage_ratio", "A runtime's vCPU use.", "usage_type", runtime.vcpu_percent, 100)
    each("neuroncore_utilization_ratio", "Use of a NeuronCore.", "neuroncore", runtime.core_percent, 100)
    for core, kinds in runtime.core_memory_bytes.items():
        # "None" is a slip in AWS's exporter, but stored series and queries have it.
        core_labels = labels | {"neuroncore": core, "memory_location": "None"}
        for kind, amount in kinds.items():
            help = f"Bytes of a NeuronCore's memory for {kind}."
            exposition.add(f"neuroncore_memory_usage_{kind}", help, amount, core_labels)
