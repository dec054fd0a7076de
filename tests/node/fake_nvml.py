"""Stands in for libnvidia-ml.so, so that the real pynvml runs above it."""

import ctypes
from dataclasses import dataclass, field

import pynvml

from tests.node.support import GIB

RESERVED = GIB // 2


@dataclass
class Device:
    name: bytes = b"Fake A100"
    percent: int = 75
    used: int = 10 * GIB
    total: int = 40 * GIB
    mig_slots: list | None = None
    """A Device, or None for an empty slot."""
    failures: dict = field(default_factory=dict)
    """An NVML error code, by the name of the C function."""


class FakeNvml:
    def __init__(self, *devices):
        self.devices = list(devices)
        self.failures = {}
        self.lacks = set()
        self.before_each_call = lambda: None
        self._by_handle = {}

    def install(self, monkeypatch):
        monkeypatch.setattr(pynvml, "nvmlLib", self)
        monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
        return self

    def __getattr__(self, name):
        if not name.startswith("nvml") or name in self.lacks:
            raise AttributeError(name)
        implementation = getattr(self, "_" + name.removeprefix("nvml").removeprefix("Device"))

        def call(*given):
            self.before_each_call()
            arguments = [self._unpack(argument) for argument in given]
            device = arguments[0] if isinstance(arguments[0], Device) else self
            return device.failures.get(name) or implementation(*arguments) or pynvml.NVML_SUCCESS

        return call

    def _unpack(self, argument):
        if isinstance(argument, pynvml.c_nvmlDevice_t):
            return self._by_handle[ctypes.cast(argument, ctypes.c_void_p).value]
        return getattr(argument, "_obj", argument)

    def _point(self, handle, device):
        self._by_handle[id(device)] = device
        ctypes.c_void_p.from_buffer(handle).value = id(device)

    def _InitWithFlags(self, flags):
        pass

    def _GetCount_v2(self, count):
        count.value = len(self.devices)

    def _GetHandleByIndex_v2(self, index, handle):
        device = self.devices[index.value]
        return device.failures.get("nvmlDeviceGetHandleByIndex_v2") or self._point(handle, device)

    def _GetName(self, device, text, size):
        text.value = device.name

    def _GetUUID(self, device, text, size):
        text.value = b"GPU-1234"

    def _GetUtilizationRates(self, device, rates):
        rates.gpu = device.percent
        return pynvml.NVML_ERROR_NOT_SUPPORTED if device.mig_slots is not None else None

    def _GetMemoryInfo(self, device, memory):
        memory.total, memory.used = device.total, device.used + RESERVED
        memory.free = memory.total - memory.used

    def _GetMemoryInfo_v2(self, device, memory):
        self._GetMemoryInfo(device, memory)
        memory.used, memory.reserved = device.used, RESERVED
        return None if memory.version == pynvml.nvmlMemory_v2 else pynvml.NVML_ERROR_INVALID_ARGUMENT

    def _GetMigMode(self, device, current, pending):
        current.value = pynvml.NVML_DEVICE_MIG_ENABLE
        return pynvml.NVML_ERROR_NOT_SUPPORTED if device.mig_slots is None else None

    def _GetMaxMigDeviceCount(self, device, count):
        count.value = len(device.mig_slots)

    def _GetMigDeviceHandleByIndex(self, device, slot, handle):
        instance = device.mig_slots[slot.value]
        return self._point(handle, instance) if instance else pynvml.NVML_ERROR_NOT_FOUND
