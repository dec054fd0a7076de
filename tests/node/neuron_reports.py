"""Small reports in neuron-monitor's shape."""

import itertools
import json

INSTANCE = {
    "availability_zone": "eu-north-1a",
    "instance_id": "i-0abc",
    "instance_name": "trainer",
    "instance_type": "trn1.2xlarge",
    "region": "eu-north-1",
    "subnet_id": "subnet-1",
}
_nanoseconds = itertools.count(1)


def section(**members):
    # As in real reports, no two periods are the same.
    return {"period": float(f"5.{next(_nanoseconds):08}1"), **members, "error": ""}


def runtime(tag="a", pid=100, completed=10, cores=(40, 0), p50=0.02):
    kinds = {"constants": 1, "model_code": 2, "model_shared_scratchpad": 3, "runtime_memory": 4, "tensors": 5}
    sections = {
        "execution_stats": section(
            error_summary={"generic": 0, "hardware": 1},
            execution_summary={"completed": completed, "timed_out": 2},
            latency_stats={"total_latency": {"p50": p50, "p99": 0.5}, "device_latency": {"p50": 0.001}},
        ),
        "memory_used": section(
            neuron_runtime_used_bytes={
                "host": 1000,
                "neuron_device": 2000,
                "usage_breakdown": {"neuroncore_memory_usage": {"0": kinds}},
            }
        ),
        "neuron_runtime_vcpu_usage": section(vcpu_usage={"user": 25, "system": 5}),
        "neuroncore_counters": section(
            neuroncores_in_use={str(core): {"neuroncore_utilization": use} for core, use in enumerate(cores)}
        ),
    }
    return {"pid": pid, "neuron_runtime_tag": tag, "error": "", "report": sections}


def report(*runtimes, ecc=1):
    use = {"user": 20, "nice": 5, "system": 4, "idle": 65, "io_wait": 3, "irq": 2, "soft_irq": 1}
    events = {"mem_ecc_corrected": ecc, "mem_ecc_uncorrected": 0}
    return {
        "neuron_runtime_data": list(runtimes),
        "system_data": {
            "memory_info": section(
                memory_total_bytes=800, memory_used_bytes=200, swap_total_bytes=80, swap_used_bytes=0
            ),
            "vcpu_usage": section(average_usage=use, usage_data={"0": use, "1": use}),
            "neuron_hw_counters": section(neuron_devices=[{"neuron_device_index": 0, **events}]),
        },
        "instance_info": {
            "instance_name": "trainer",
            "instance_id": "i-0abc",
            "instance_type": "trn1.2xlarge",
            "instance_availability_zone": "eu-north-1a",
            "instance_region": "eu-north-1",
            "ami_id": "ami-1",
            "subnet_id": "subnet-1",
            "error": "",
        },
        "neuron_hardware_info": {"neuron_device_count": 1, "neuroncore_per_device_count": 2, "error": ""},
    }


def lines(*reports):
    return "".join(json.dumps(each) + "\n" for each in reports)
