import threading

import pynvml
import pytest

from etl.errors import OccupancyError
from etl.node.agent import Stop
from etl.node.assembly import Settings, build
from etl.node.outputs import prometheus, text, torchserve
from etl.node.probes import nvidia
from etl.node.probes.nvidia import NvidiaProbe
from etl.node.sample import Gpu, Space
from tests.node.fake_nvml import RESERVED, Device, FakeNvml
from tests.node.support import GIB, Series, sample
from tests.support.waiting import eventually

MEMORY = Space(40 * GIB, 10 * GIB, 30 * GIB - RESERVED)


def gpu_lines(gpus):
    lines = torchserve.render(sample(gpus=gpus)).decode().splitlines()
    return [line.partition("|#hostname")[0] for line in lines if line.startswith("GPU")]


def test_each_gpu_has_its_use_and_its_memory_without_the_reserve(monkeypatch, faults):
    FakeNvml(Device(), Device(percent=0)).install(monkeypatch)
    gpus = NvidiaProbe(faults).read()
    assert gpus == (Gpu(0, "Fake A100", "GPU-1234", 75, MEMORY), Gpu(1, "Fake A100", "GPU-1234", 0, MEMORY))
    assert faults.standing() == {}
    assert gpu_lines(gpus)[3:] == [
        "GPUMemoryUtilization.Percent:25.0|#Level:Host,device_id:1",
        "GPUMemoryUsed.Megabytes:10240.0|#Level:Host,device_id:1",
        "GPUUtilization.Percent:0.0|#Level:Host,device_id:1",
    ]
    series = Series(prometheus.render(sample(gpus=gpus)))
    assert series.value("occupancy_node_gpu_utilization_ratio", gpu="0") == 0.75
    assert series.value("occupancy_node_gpu_memory_used_bytes", gpu="1") == 10 * GIB


def test_an_old_driver_gives_version_1_memory(monkeypatch, faults):
    FakeNvml(Device()).install(monkeypatch).lacks = {"nvmlDeviceGetMemoryInfo_v2", "nvmlDeviceGetMigMode"}
    (gpu,) = NvidiaProbe(faults).read()
    assert (gpu.percent, gpu.memory.used_bytes, faults.standing()) == (75, 10 * GIB + RESERVED, {})


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("nvmlDeviceGetUtilizationRates", Gpu(0, "Fake A100", "GPU-1234", None, MEMORY)),
        ("nvmlDeviceGetMemoryInfo_v2", Gpu(0, "Fake A100", "GPU-1234", 75, None)),
        ("nvmlDeviceGetName", Gpu(0, None, "GPU-1234", 75, MEMORY)),
        ("nvmlDeviceGetMigMode", Gpu(0, "Fake A100", "GPU-1234", 75, MEMORY)),
        ("nvmlDeviceGetHandleByIndex_v2", Gpu(0)),
    ],
)
def test_one_failing_call_costs_only_its_own_value(monkeypatch, faults, function, expected):
    sick = Device(failures={function: pynvml.NVML_ERROR_GPU_IS_LOST})
    FakeNvml(sick, Device()).install(monkeypatch)
    probe = NvidiaProbe(faults)
    assert probe.read() == (expected, Gpu(1, "Fake A100", "GPU-1234", 75, MEMORY))
    assert "GPU is lost" in faults.standing()["gpu 0"]
    sick.failures.clear()
    assert (probe.read()[0].percent, faults.standing()) == (75, {})


def test_an_unknown_value_is_in_no_output_as_zero():
    unknown = sample(gpus=(Gpu(0),))
    assert gpu_lines(unknown.gpus) == []
    assert {name for name in Series(prometheus.render(unknown)).names if "gpu" in name} == {
        "occupancy_node_gpu_info"
    }
    assert b"GPU 0        unknown, memory unknown\n" in text.render(unknown)


def test_mig_has_memory_per_instance_and_no_utilization(monkeypatch, faults):
    slots = [
        Device(b"MIG 1g", used=GIB, total=5 * GIB),
        None,
        Device(b"MIG 3g", used=4 * GIB, total=20 * GIB),
    ]
    denied = {"nvmlDeviceGetMemoryInfo_v2": pynvml.NVML_ERROR_NO_PERMISSION}
    FakeNvml(Device(mig_slots=slots, failures=denied)).install(monkeypatch)
    gpus = NvidiaProbe(faults).read()
    assert faults.standing() == {}
    series = Series(prometheus.render(sample(gpus=gpus)))
    used = series.find("occupancy_node_mig_memory_used_bytes", gpu="0")
    assert {entry.labels["mig"]: entry.value for entry in used} == {"0": GIB, "2": 4 * GIB}
    assert "occupancy_node_gpu_utilization_ratio" not in series.names
    assert gpu_lines(gpus) == [
        "GPUMemoryUtilization.Percent:20.0|#Level:Host,device_id:0",
        "GPUMemoryUsed.Megabytes:5120.0|#Level:Host,device_id:0",
    ]
    assert b"instance 2, memory 4.0 GiB of 20.0 GiB used (20.0%), MIG 3g" in text.render(sample(gpus=gpus))


def test_a_driver_that_is_loaded_later_is_found(monkeypatch, faults, clock):
    library = FakeNvml(Device()).install(monkeypatch)
    library.failures["nvmlInitWithFlags"] = pynvml.NVML_ERROR_DRIVER_NOT_LOADED
    probe = NvidiaProbe(faults, clock=clock)
    assert probe.read() is None
    with pytest.raises(OccupancyError, match="Driver Not Loaded"):
        NvidiaProbe(faults, is_required=True).read()
    library.failures.clear()
    clock.now += 60
    assert len(probe.read()) == 1


def test_a_broken_driver_is_a_fault_and_the_host_is_still_read(monkeypatch):
    library = FakeNvml(Device()).install(monkeypatch)
    library.failures["nvmlInitWithFlags"] = pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
    agent = build(Settings("lab", "n1"), Stop())
    taken = agent.step()
    agent.close()
    assert taken.gpus is None
    assert taken.host.memory.total_bytes > 0
    assert "version mismatch" in taken.faults["nvidia"]


def test_a_wedged_driver_does_not_stall_sampling(monkeypatch, faults):
    monkeypatch.setattr(nvidia, "_PATIENCE", 0.2)
    library, answers = FakeNvml(Device()).install(monkeypatch), threading.Event()
    probe = NvidiaProbe(faults)
    assert probe.read()
    library.before_each_call = answers.wait
    assert [faults.attempt("nvidia", probe.read) for _ in range(100)] == [None] * 100
    assert "does not answer" in faults.standing()["nvidia"]
    answers.set()
    assert eventually(lambda: faults.attempt("nvidia", probe.read))[0].percent == 75
