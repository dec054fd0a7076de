"""A metrics file tells node_exporter's textfile collector about the last run."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, write_to_textfile
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from etl.errors import ExitCode
from etl.log import log

_LAST_SUCCESS = "occupancy_last_success_timestamp_seconds"
_NEWEST_RECORD = "occupancy_newest_record_timestamp_seconds"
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


@dataclass(frozen=True)
class MetricsFile:
    path: Path
    after: str
    """This is the option as it was typed, which tells one cron line from another."""
    command: str = ""
    """This labels every series, unless it is empty, as it is for summarize."""

    def write(
        self,
        exit_code: int,
        seconds: float,
        output: str | None = None,
        figures: Mapping[str, int] | None = None,
        newest_record: float | None = None,
    ) -> None:
        """Replace the file atomically. What this run did not get far enough to learn is kept from the last.

        A failure here only warns: monitoring must not fail the job.
        """
        ended, earlier = time.time(), self._earlier()
        kept = {name: sample.value for name, sample in earlier.items()}
        if output is None:
            output = earlier[_LAST_SUCCESS].labels.get("output", "") if _LAST_SUCCESS in earlier else ""
        success = ended if exit_code == ExitCode.DONE else kept.get(_LAST_SUCCESS, 0)
        values = {
            _LAST_SUCCESS: ("When a run last exited 0; 0 if none has.", success),
            _NEWEST_RECORD: (
                "When the source last had a record end, or heard from one; 0 if it never has.",
                newest_record or kept.get(_NEWEST_RECORD, 0),
            ),
            "occupancy_last_run_timestamp_seconds": ("When the last run ended.", ended),
            "occupancy_last_run_duration_seconds": ("How long it took.", seconds),
            "occupancy_last_run_exit_code": ("Its exit code.", exit_code),
        }
        for name, text in _FIGURES.items():
            values[f"occupancy_last_run_{name}"] = (text, (figures or {}).get(name, 0))
        registry, labels = CollectorRegistry(), {"output": output, "after": self.after}
        if self.command:
            labels["command"] = self.command
        for name, (text, value) in values.items():
            Gauge(name, text, labels, registry=registry).labels(**labels).set(value)
        try:
            write_to_textfile(str(self.path), registry)
        except OSError as error:
            log.warning("cannot write --metrics-file %s: %s.", self.path, error.strerror)

    def _earlier(self) -> dict[str, Sample]:
        samples = _read(self.path)
        if any(sample.labels.get("command", "") != self.command for sample in samples.values()):
            log.warning("--metrics-file %s was another command's. Give each a file of its own.", self.path)
            return {}
        return samples


def _read(path: Path) -> dict[str, Sample]:
    with contextlib.suppress(OSError, ValueError):
        families = text_string_to_metric_families(path.read_text(encoding="utf-8"))
        return {family.name: family.samples[0] for family in families if family.samples}
    return {}
