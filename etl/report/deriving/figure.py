"""A figure is one column of a report, in any format."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from typing import NamedTuple

from etl.report.totalling.sums import Sums

Value = float | date | None


class Form(Enum):
    HOURS = auto()
    """These are resource-hours in the stored unit, which a table may scale."""
    LEVEL = auto()
    NUMBER = auto()
    COUNT = auto()
    """This is a number of events or values, which is whole unless a bin was split."""
    SHARE = auto()
    GROWTH = auto()
    MONEY = auto()
    SECONDS = auto()
    DATE = auto()
    TIME = auto()
    """This is the start of a bin, in the report's zone."""


class Block(Enum):
    """A block is a set of figures that stay together when a table has to be split."""

    MAIN = auto()
    COMPARISON = auto()
    LEVELS = auto()
    EFFICIENCY = auto()
    OUTCOMES = auto()


class Topic(NamedTuple):
    """A topic is what one table is about."""

    name: str
    is_resource: bool = False


@dataclass(frozen=True)
class Fact:
    """A fact is what a figure needs beyond a line's sums."""

    name: str
    """It has this name among a line's facts."""


@dataclass(frozen=True)
class Percentile(Fact):
    rank: float
    metrics: tuple[str, ...]
    """Their sum is the level that is ranked."""
    is_time: bool = False
    """This says that the fact is the time at which the highest level was first reached."""


@dataclass(frozen=True)
class Ending(Fact):
    metrics: tuple[str, ...]


@dataclass(frozen=True)
class PeakTime(Fact):
    peak: str


@dataclass(frozen=True)
class Distinct(Fact):
    key: str


@dataclass(frozen=True)
class Figure:
    name: str
    """This is its column in json, csv and a workbook, such as `idle.Cpus`."""
    label: str
    """This is its heading in the topic's table, such as "idle"."""
    topic: Topic
    form: Form
    value: Callable[[Sums], Value]
    draws_on: tuple[str, ...]
    """The value follows from these names in a line's amounts or peaks."""
    block: Block = Block.MAIN
    is_main: bool = False
    """The topic's groups are ranked by it, and --compare shows its change."""
    in_records: bool = True
    in_tables: bool = True
    """These two say whether it is shown without being named in --columns."""
    needs_capacity: bool = False
    falls_short: Callable[[Sums], bool] | None = None
    """It tells when the value is only a lower bound."""
    fact: Fact | None = None
    looks_back: bool = False
    also_needs: tuple[str, ...] = ()
    """These amounts decide whether it is blank, but not its value."""
    is_doubted: Callable[[Sums], bool] | None = None
    """It tells when split bins make the figure an estimate, in place of the doubt of `draws_on`."""

    @property
    def percentile(self) -> Percentile | None:
        return self.fact if isinstance(self.fact, Percentile) else None

    def is_lower_bound(self, sums: Sums) -> bool:
        return self.falls_short is not None and self.falls_short(sums)

    def exact(self, sums: Sums) -> Value:
        """Return the value, unless it is only a lower bound."""
        return None if self.is_lower_bound(sums) else self.value(sums)

    def is_estimate(self, sums: Sums) -> bool:
        judged = [sums, sums.earlier] if self.looks_back and sums.earlier else [sums]
        names = (*self.draws_on, self.fact.name) if self.fact else self.draws_on
        is_doubted = any(
            self.is_doubted(part) if self.is_doubted else any(map(part.is_estimate, names))
            for part in judged
            if part.doubt
        )
        return is_doubted and self.value(sums) is not None
