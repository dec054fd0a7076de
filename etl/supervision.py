"""These options say how a scheduled command is watched."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from etl.errors import UsageError
from etl.options import setting
from etl.timetext import parse_duration

_LONGEST_DEADLINE = 366 * 86400


@dataclass(frozen=True)
class Supervision:
    deadline: Annotated[str | None, setting("deadline", "DURATION", "Give up after this long.")] = None
    metrics_file: Annotated[
        Path | None, setting("metrics-file", "FILE", "Write a Prometheus textfile about the run.")
    ] = None

    def deadline_seconds(self) -> float | None:
        seconds = None if self.deadline is None else parse_duration(self.deadline, "--deadline")
        if seconds is not None and not 0 < seconds <= _LONGEST_DEADLINE:
            raise UsageError("--deadline must be more than 0s, and at most 366d.")
        return seconds
