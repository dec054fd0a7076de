"""Tiers follow each run's changes, and once a day are compared with all the finer rows, and pruned.

An empty file says on which day that was last done. It is away while a run is at work, so after a failure or
a kill the next run does it all again. Losing the file costs only time.
"""

import contextlib
import hashlib
from dataclasses import dataclass
from pathlib import Path

from etl.cluster.connection import SECRETS
from etl.options import values_of
from etl.rollup.cache.file import state_folder
from etl.site.steps import Summarize

_DAY = 86400


@dataclass(frozen=True)
class DailyMark:
    name: str
    day: int

    @classmethod
    def of(cls, summarize: Summarize, now: float) -> "DailyMark":
        """A change to a tier's settings gives another mark."""
        groups = [group for tier in summarize.tiers for group in (tier.options, tier.prune and tier.prune[1])]
        settings = [
            (name, value)
            for group in filter(None, groups)
            for name, value, _ in values_of(group)
            if name != "plan" and name.removeprefix("output_") not in SECRETS
        ]
        return cls(hashlib.sha256(repr(settings).encode()).hexdigest()[:24], int(now // _DAY))

    def is_there(self) -> bool:
        with contextlib.suppress(OSError, RuntimeError):
            return self._path().exists()
        return False

    def remove(self) -> None:
        with contextlib.suppress(OSError, RuntimeError):
            for path in state_folder().glob(f"tiers-{self.name}-*"):
                path.unlink()

    def leave(self) -> None:
        with contextlib.suppress(OSError, RuntimeError):
            state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path().touch()

    def _path(self) -> Path:
        return state_folder() / f"tiers-{self.name}-{self.day}"
