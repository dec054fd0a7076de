"""The probe keeps the latest report's gauges, and the running totals of every report's counts."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from etl.node.faults import Faults
from etl.node.probes.neuron.framing import LARGEST_REPORT
from etl.node.probes.neuron.report import MonitorReport, add, unwrap
from etl.node.probes.neuron.sources import FileSource, StreamSource
from etl.node.sample import Neuron, NeuronRuntime
from etl.timetext import format_duration

_FILE_PATIENCE = 2.0
# Totals are keyed by names that the reports choose. Real ones have under a dozen kinds, and 64 devices.
_MOST_KEYS = 256


class NeuronProbe:
    def __init__(
        self, path: Path | None, expiry: float, faults: Faults, clock: Callable[[], float] = time.monotonic
    ) -> None:
        """No `path` means standard input. Gauges last for `expiry` seconds after their report."""
        self.source_name = str(path or "standard input")
        self._expiry = expiry
        self._faults = faults
        self._clock = clock
        self._lock = threading.Lock()
        self._state = Neuron()
        self._errors: dict[str, str] = {}
        self._heard_at = clock()
        self._bad_reports_seen = 0
        self._source: FileSource | StreamSource = (
            FileSource(path, self._accept)
            if path and not _is_pipe(path)
            else StreamSource(path, self._accept)
        )

    def settle(self, patience: float) -> None:
        """Wait for the reports that a single sample should show."""
        self._source.settle(patience)

    def read(self) -> Neuron:
        problem = self._source.poll(_FILE_PATIENCE)
        with self._lock:
            state, errors = self._state, self._errors
            is_silent = self._clock() - self._heard_at > self._expiry
        if is_silent:
            state, errors = _without_gauges(state), {}
        self._faults.note("neuron source", problem)
        self._faults.note("neuron reports", self._describe_silence() if is_silent else None)
        self._faults.note("neuron input", self._describe_bad_input(state.bad_reports))
        listed = "; ".join(f"{section} ({error})" for section, error in errors.items())
        self._faults.note("neuron-monitor", listed and f"sections with an error are left out: {listed}.")
        return state

    def _describe_silence(self) -> str:
        return (
            f"nothing new from {self.source_name} for over {format_duration(self._expiry)}, "
            "so the Neuron gauges are left out.\nCheck that neuron-monitor is running."
        )

    def _describe_bad_input(self, bad_reports: int) -> str | None:
        seen, self._bad_reports_seen = self._bad_reports_seen, bad_reports
        if bad_reports == seen:
            return None
        return (
            f"skipped part of {self.source_name} that is not a neuron-monitor report: "
            f"one JSON object in UTF-8, of at most {LARGEST_REPORT >> 20} MiB."
        )

    def _accept(self, value: Any) -> bool:
        # `jq --slurp` saves reports as an array.
        outcomes = [self._accept_one(each) for each in (value if isinstance(value, list) else [value])]
        return any(outcomes)

    def _accept_one(self, value: Any) -> bool:
        found = unwrap(value)
        report = None if found is None else MonitorReport(found)
        with self._lock:
            if report is None:
                self._state = replace(self._state, bad_reports=self._state.bad_reports + 1)
                return False
            self._state = _advance(self._state, report.reading)
            self._errors, self._heard_at = report.errors, self._clock()
        return True


def _is_pipe(path: Path) -> bool:
    return os.path.exists(path) and path.is_fifo()


def _advance(old: Neuron, new: Neuron) -> Neuron:
    """Add a report, and forget the tags that it lacks. Leave `old` as it is: an output may be reading it."""
    earlier = {runtime.tag: runtime for runtime in old.runtimes}
    for runtime in new.runtimes:
        if before := earlier.get(runtime.tag):
            runtime.executions = _sum(before.executions, runtime.executions)
            runtime.errors = _sum(before.errors, runtime.errors)
    devices = list(old.ecc_events | new.ecc_events)[:_MOST_KEYS]
    return replace(
        new,
        is_fresh=True,
        reports=old.reports + 1,
        bad_reports=old.bad_reports,
        # These label every series, so a lookup that fails once must not rename them all.
        instance=old.instance
        | {name: text for name, text in new.instance.items() if text or name not in old.instance},
        hardware=new.hardware or old.hardware,
        ecc_events={
            index: _sum(old.ecc_events.get(index, {}), new.ecc_events.get(index, {})) for index in devices
        },
    )


def _sum(totals: dict[str, float], counts: dict[str, float]) -> dict[str, float]:
    result = dict(totals)
    add(result, counts)
    return dict(list(result.items())[:_MOST_KEYS])


def _without_gauges(state: Neuron) -> Neuron:
    runtimes = tuple(
        NeuronRuntime(runtime.tag, runtime.pids, executions=runtime.executions, errors=runtime.errors)
        for runtime in state.runtimes
    )
    return replace(state, is_fresh=False, runtimes=runtimes, memory={}, vcpu_count=None, vcpu_percent={})
