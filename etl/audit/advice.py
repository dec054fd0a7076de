"""The advice says what to do about the differences that `verify` has found."""

from dataclasses import dataclass
from typing import Protocol

from etl.audit.verify import Finding, Verifier
from etl.errors import OccupancyError
from etl.rollup.job import RecordJob
from etl.rollup.preparing.refusals import check_output, other_intervals
from etl.text import printable
from etl.window import Window, snap


class CommandLine(Protocol):
    def __call__(self, command: str, window: Window, *flags: str) -> str:
        """Say how to run `command` over a window, with the indices and the profile of this run."""


@dataclass
class _Range:
    rows: int = 0
    first: float = 0
    last: float = 0

    def add(self, start: float) -> None:
        self.first, self.last = self.first if self.rows else start, start
        self.rows += 1

    def window(self, interval: int) -> Window:
        return Window(snap(self.first, interval), snap(self.last, interval) + interval, interval)


class Advice:
    def __init__(self, job: RecordJob, verifier: Verifier) -> None:
        self._job = job
        self._verifier = verifier
        self._thinned = _Range()
        self._others = _Range()

    def note(self, difference: Finding) -> None:
        """Take in a difference. They must come oldest first."""
        extent = self._job.source.extent
        # Retention takes the oldest records, so it thins no bin after the first end that is left.
        may_be_retention = difference.lacks_records and extent and difference.start <= extent.earliest_end
        (self._thinned if may_be_retention else self._others).add(difference.start)

    def text(self, command_line: CommandLine) -> str:
        rows = self._thinned.rows + self._others.rows
        steps = [f"{rows} rows differ from the source.", *self._steps(command_line)] if rows else []
        if twins := self._verifier.twins:
            steps.insert(
                0,
                f"{len(twins):,} records are in two indices, such as {printable(min(twins))}. "
                "Delete the copies, or name the records with `identity` in the profile.",
            )
        return "\n".join(steps)

    def _steps(self, command_line: CommandLine) -> list[str]:
        window = self._verifier.window
        try:
            check_output(self._job, window, other_intervals(self._job, window))
        except OccupancyError as refusal:
            return [
                f"They were not made with these options: {refusal.cause}",
                "Give `verify` the --profile, --interval and --origin that `summarize` is given.",
            ]
        if truncation := self._job.source.truncation(self._job.window):
            return [truncation.message]
        steps = []
        if self._thinned.rows:
            thinned = self._thinned.window(window.interval)
            steps.append(
                f"{self._thinned.rows} of them, in {thinned}, count records that the source no longer has. "
                "If those are gone for good, this keeps the rows and accepts that: "
                + command_line("summarize", thinned, "--keep")
            )
            if (rest := window.since(thinned.before)).bins:
                steps.append(f"To check only the later ones:\n  {command_line('verify', rest)}")
        if mangled := self._verifier.reader.mangled_fields:
            steps.append(
                f"The index does not keep the values that the records have in {', '.join(mangled)}: it cuts "
                "fractions to whole numbers, or leaves values out. Reindex with a mapping that keeps them."
            )
        if self._others.rows:
            repair = command_line("summarize", self._others.window(window.interval), "--rewrite")
            steps.append(
                f"{'Then, to' if mangled else 'To'} write the rows anew from the source:\n  {repair}"
            )
        return steps
