"""A metrics file tells node_exporter's textfile collector about the last run."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, write_to_textfile
from prometheus_client.parser import text_string_to_metric_families

from etl.errors import ExitCode
from etl.log import log

_LAST_SUCCESS = "occupancy_last_success_timestamp_seconds"
_NEWEST_RECORD = "occupancy_newest_record_timestamp_seconds"
_HELP = {
    _LAST_SUCCESS: "When a run last exited 0; 0 if none has.",
    _NEWEST_RECORD: "When the source last had a record end, or heard from one; 0 if it never has.",
    "occupancy_last_run_timestamp_seconds": "When the last run ended.",
    "occupancy_last_run_duration_seconds": "How long it took.",
    "occupancy_last_run_exit_code": "Its exit code.",
}
_FIGURES = {
    "bins": "Bins that the last run dealt with.",
    "records": "Records that it rolled up.",
    "skipped": "Records that it skipped for a missing or impossible lifetime.",
    "rows": "Rows that it computed.",
    "written": "Rows that it wrote.",
    "unchanged": "Rows that it found already stored.",
    "deleted": "Rows that it deleted.",
    "held": "Bins that it held to protect history.",
}


Labels = frozenset[tuple[str, str]]
Series = dict[Labels, dict[str, float]]


@dataclass(frozen=True)
class Reading:
    """A reading says how a command, or one step of a site's run, has ended."""

    labels: Mapping[str, str]
    exit_code: int | None
    """With None, it was not due, and its series stay as they are."""
    seconds: float = 0
    figures: Mapping[str, int] = field(default_factory=dict)
    newest_record: float | None = None

    def values(self, earlier: Mapping[str, float]) -> dict[str, float]:
        """Return each metric's value, or its `earlier` one if this run ended before learning it."""
        if self.exit_code is None:
            return dict(earlier)
        ended = time.time()
        return {
            _LAST_SUCCESS: ended if self.exit_code == ExitCode.DONE else earlier.get(_LAST_SUCCESS, 0),
            _NEWEST_RECORD: self.newest_record or earlier.get(_NEWEST_RECORD, 0),
            "occupancy_last_run_timestamp_seconds": ended,
            "occupancy_last_run_duration_seconds": self.seconds,
            "occupancy_last_run_exit_code": self.exit_code,
            **{f"occupancy_last_run_{name}": self.figures.get(name, 0) for name in _FIGURES},
        }


@dataclass(frozen=True)
class MetricsFile:
    path: Path
    after: str
    """This is the option as it was typed, which tells one cron line from another."""
    command: str = ""
    """This labels the command's own series, unless it is empty, as it is for summarize."""

    def write(
        self,
        exit_code: int,
        seconds: float,
        output: str | None = None,
        figures: Mapping[str, int] | None = None,
        newest_record: float | None = None,
        steps: Sequence[Reading] | None = None,
    ) -> None:
        """Replace the file atomically. Without `steps`, those of the last run stay as they are.

        A failure here only warns: monitoring must not fail the job.
        """
        earlier = self._earlier()
        own = next((labels for labels in earlier if "step" not in dict(labels)), frozenset())
        labels = {"output": dict(own).get("output", "") if output is None else output, "after": self.after}
        if self.command:
            labels["command"] = self.command
        whole = Reading(labels, exit_code, seconds, figures or {}, newest_record)
        series = {frozenset(labels.items()): whole.values(earlier.pop(own, {}))}
        for step in steps or ():
            key = frozenset(step.labels.items())
            series[key] = step.values(earlier.get(key, {}))
        registry = CollectorRegistry()
        registry.register(_Gauges(series | earlier if steps is None else series))
        try:
            write_to_textfile(str(self.path), registry)
        except OSError as error:
            log.warning("cannot write --metrics-file %s: %s.", self.path, error.strerror)

    def _earlier(self) -> Series:
        series = _read(self.path)
        commands = {labels.get("command", "") for labels in map(dict, series) if "step" not in labels}
        if commands - {self.command}:
            log.warning("--metrics-file %s was another command's. Give each a file of its own.", self.path)
            return {}
        return series


@dataclass(frozen=True, eq=False)
class _Gauges:
    series: Series

    def collect(self) -> Iterator[Metric]:
        texts = _HELP | {f"occupancy_last_run_{name}": text for name, text in _FIGURES.items()}
        for name, text in texts.items():
            gauge = Metric(name, text, "gauge")
            for labels, values in self.series.items():
                if name in values:
                    gauge.add_sample(name, dict(labels), values[name])
            yield gauge


def _read(path: Path) -> Series:
    series: Series = {}
    with contextlib.suppress(OSError, ValueError):
        for family in text_string_to_metric_families(path.read_text(encoding="utf-8")):
            for sample in family.samples:
                series.setdefault(frozenset(sample.labels.items()), {})[sample.name] = sample.value
    return series
