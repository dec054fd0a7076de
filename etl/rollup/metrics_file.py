"""A Prometheus textfile about the last run, for node_exporter's collector."""

import contextlib
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, write_to_textfile
from prometheus_client.parser import text_string_to_metric_families

from etl.errors import ExitCode
from etl.log import log

_LAST_SUCCESS = "occupancy_last_success_timestamp_seconds"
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


def write_metrics(
    path: Path, labels: dict[str, str], figures: dict[str, int], exit_code: int, ended: float, seconds: float
) -> None:
    """Replaces the file atomically. A failure here only warns: monitoring must not fail the job."""
    success = ended if exit_code == ExitCode.DONE else _last_success(path)
    values = {
        _LAST_SUCCESS: ("When a run last exited 0; 0 if none has.", success),
        "occupancy_last_run_timestamp_seconds": ("When the last run ended.", ended),
        "occupancy_last_run_duration_seconds": ("How long it took.", seconds),
        "occupancy_last_run_exit_code": ("Its exit code.", exit_code),
        **{f"occupancy_last_run_{name}": (text, figures.get(name, 0)) for name, text in _FIGURES.items()},
    }
    registry = CollectorRegistry()
    for name, (text, value) in values.items():
        Gauge(name, text, labels, registry=registry).labels(**labels).set(value)
    try:
        write_to_textfile(str(path), registry)
    except OSError as error:
        log.warning("cannot write --metrics-file %s: %s.", path, error.strerror)


def _last_success(path: Path) -> float:
    with contextlib.suppress(OSError, ValueError):
        for family in text_string_to_metric_families(path.read_text(encoding="utf-8")):
            if family.name == _LAST_SUCCESS and family.samples:
                return family.samples[0].value
    return 0.0
