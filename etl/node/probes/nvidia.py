"""This probe reads NVIDIA GPUs through NVML. Each call can fail by itself, and its value is then unknown."""

import time
from collections.abc import Callable
from typing import Any

import pynvml

from etl.errors import OccupancyError
from etl.node.faults import Faults
from etl.node.sample import Gpu, Space
from etl.node.watched import Watched

# Seconds. Without persistence mode, the first call has to wake every GPU.
_FIRST_PATIENCE = 20.0
_PATIENCE = 2.0
_INIT_EVERY = 60.0

_NO_DRIVER = {pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED}
# An older GPU or driver lacks the feature, which is no fault.
_LACKING = {
    pynvml.NVML_ERROR_NOT_SUPPORTED,
    pynvml.NVML_ERROR_FUNCTION_NOT_FOUND,
    pynvml.NVML_ERROR_ARGUMENT_VERSION_MISMATCH,
}


class NvidiaProbe:
    def __init__(
        self, faults: Faults, *, is_required: bool = False, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """Unless `is_required`, a machine with no driver simply has no GPUs."""
        self._faults = faults
        self._is_required = is_required
        self._clock = clock
        self._is_ready = False
        self._init_due = clock()
        self._init_problem: str | None = None
        self._patience = _FIRST_PATIENCE
        self._watched = Watched("the NVIDIA driver", self._read_all)

    def read(self) -> tuple[Gpu, ...] | None:
        patience, self._patience = self._patience, _PATIENCE
        return self._watched.call(patience)

    def _read_all(self) -> tuple[Gpu, ...] | None:
        # A start task may install the driver after the agent has started.
        if not self._is_ready and self._clock() >= self._init_due:
            self._init()
        if self._init_problem:
            raise OccupancyError(self._init_problem, "Check that `nvidia-smi` works, or pass --no-nvidia.")
        if not self._is_ready:
            return None
        try:
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            raise OccupancyError(f"NVML cannot count the GPUs: {error}.") from None
        return tuple(map(self._read_one, range(count)))

    def _init(self) -> None:
        self._init_due = self._clock() + _INIT_EVERY
        self._init_problem = None
        try:
            pynvml.nvmlInit()
            self._is_ready = True
        except pynvml.NVMLError as error:
            if self._is_required or error.value not in _NO_DRIVER:
                self._init_problem = f"NVML did not start: {error}."

    def _read_one(self, index: int) -> Gpu:
        reading = _Reading()
        gpu = reading.gpu(index)
        failures = ", ".join(f"{what} ({why})" for what, why in reading.failures.items())
        self._faults.note(f"gpu {index}", failures and f"cannot read its {failures}.")
        return gpu


class _Reading:
    def __init__(self) -> None:
        self.failures: dict[str, str] = {}

    def gpu(self, index: int) -> Gpu:
        handle = self._ask("handle", pynvml.nvmlDeviceGetHandleByIndex, index)
        if handle is None:
            return Gpu(index)
        mode = self._ask("MIG mode", pynvml.nvmlDeviceGetMigMode, handle)
        if mode and mode[0] == pynvml.NVML_DEVICE_MIG_ENABLE:
            # Only a privileged process may ask a partitioned GPU for its memory as a whole.
            memory = self._ask("memory", _memory, handle, expected=pynvml.NVML_ERROR_NO_PERMISSION)
            return Gpu(index, *self._names(handle), None, memory, self._instances(handle))
        rates = self._ask("utilization", pynvml.nvmlDeviceGetUtilizationRates, handle)
        percent = None if rates is None else float(rates.gpu)
        return Gpu(index, *self._names(handle), percent, self._ask("memory", _memory, handle))

    def _instances(self, parent: Any) -> tuple[Gpu, ...]:
        find, empty_slot = pynvml.nvmlDeviceGetMigDeviceHandleByIndex, pynvml.NVML_ERROR_NOT_FOUND
        return tuple(
            Gpu(slot, *self._names(handle), memory=self._ask("MIG memory", _memory, handle))
            for slot in range(self._ask("MIG slots", pynvml.nvmlDeviceGetMaxMigDeviceCount, parent) or 0)
            if (handle := self._ask("MIG handle", find, parent, slot, expected=empty_slot)) is not None
        )

    def _names(self, handle: Any) -> tuple[str | None, str | None]:
        name = self._ask("name", pynvml.nvmlDeviceGetName, handle)
        return name, self._ask("UUID", pynvml.nvmlDeviceGetUUID, handle)

    def _ask(self, what: str, call: Callable[..., Any], *arguments: Any, expected: int | None = None) -> Any:
        try:
            return call(*arguments)
        except pynvml.NVMLError as error:
            if error.value not in _LACKING and error.value != expected:
                self.failures[what] = str(error)
        except UnicodeDecodeError:
            # Some drivers under WSL return bytes that are no text.
            self.failures[what] = "not text"
        return None


def _memory(handle: Any) -> Space:
    try:
        # Version 1 counts what the driver reserves as used, so an idle GPU would seem to hold something.
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle, version=pynvml.nvmlMemory_v2)
    except pynvml.NVMLError as error:
        if error.value not in _LACKING:
            raise
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
    return Space(memory.total, memory.used, memory.free)
