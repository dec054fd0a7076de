"""What a collection has to tell besides its spans: what became of each job, and what is in doubt."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from etl.log import log


class Doubt(NamedTuple):
    """One kind of flaw in the input. However often it occurs, it is reported once."""

    what: str
    """A plural phrase, which the count follows: "jobs whose Elapsed is not End less Start"."""
    advice: str = ""
    """What was done about it, and what the user can do, in whole sentences."""
    needs_attention: bool = False
    """Whether hours are missing because of it, so that the command exits 3."""
    examples: int = 3
    """How many of its cases are shown."""


@dataclass
class Findings:
    jobs: Counter[str] = field(default_factory=Counter)
    """Every job that was read, once, by a phrase that follows a count: "ran", "never started"."""
    doubts: Counter[Doubt] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)
    """Whole messages about what needs a person, such as a hole since the last collection."""
    _examples: dict[Doubt, list[str]] = field(default_factory=dict)

    def doubt(self, kind: Doubt, example: str = "") -> None:
        """Count one case. `example` says where it is: "jobs.txt line 7: job 12"."""
        self.doubts[kind] += 1
        examples = self._examples.setdefault(kind, [])
        if example and len(examples) < kind.examples:
            examples.append(example)

    def copy(self) -> "Findings":
        examples = {kind: list(cases) for kind, cases in self._examples.items()}
        return Findings(self.jobs.copy(), self.doubts.copy(), list(self.faults), examples)

    @property
    def needs_attention(self) -> bool:
        return bool(self.faults) or any(kind.needs_attention for kind in self.doubts)

    def report(self) -> None:
        for kind, count in self.doubts.items():
            examples = self._examples[kind]
            lines = [f"{kind.what}: {count:,}", *(f"  {example}" for example in examples)]
            if examples and count > len(examples):
                lines.append(f"  and {count - len(examples):,} more")
            say = log.error if kind.needs_attention else log.warning
            message = "\n".join([*lines, kind.advice]).rstrip()
            say("%s", message, extra={"fields": {"doubt": kind.what, "count": count}})
        for fault in self.faults:
            log.error("%s", fault)

    def account_of_jobs(self, noun: str = "job") -> str:
        """Such as "read 4,285 jobs: 4,046 ran, 239 never started". Empty if no job was read."""
        total = self.jobs.total()
        fates = ", ".join(f"{count:,} {fate}" for fate, count in self.jobs.most_common() if count)
        return f"read {total:,} {noun}{'' if total == 1 else 's'}: {fates}" if total else ""
