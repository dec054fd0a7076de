"""Machines offer capacity. Each life of a startd, from one start to its last sign of life, is one span."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from etl.sources.findings import Doubt
from etl.sources.htcondor import doubts
from etl.sources.htcondor.ads import SOURCE, Ad, UnusableAdError, flag, instant, number, text
from etl.spans import schema, span

ATTRIBUTES = (
    *("Name", "Machine", "DaemonStartTime", "LastHeardFrom", "MyCurrentTime", "Offline"),
    *("TotalCpus", "TotalMemory", "TotalDisk", "TotalGPUs"),
)
RECORD = "machine"

# slot1_2@glidein_7_8@host is a slot of the startd glidein_7_8@host. A lone slot may have no prefix.
_SLOT_PREFIX = re.compile(r"^(?!glidein)[a-z][^@]*\d@")
# A startd takes the time in its claim ids and its DaemonStartTime at different moments of starting up.
_START_UP_SECONDS = 60
# An ad with no DaemonStartTime continues the life that was seen within this many seconds.
_LONGEST_SILENCE = 3600


@dataclass(slots=True)
class Machine:
    host: str
    start: int
    end: int
    levels: dict[str, float | None]
    site: str | None
    heard: int | None = None
    """The collector last heard from it then. This is None if only the index remembers it."""
    is_start_known: bool = True

    @property
    def slot_type(self) -> str:
        return span.slot_type(self.levels.get("GPUs"))

    def doubts(self) -> Iterator[Doubt]:
        if self.levels["Cpus"] is None or self.levels["Memory"] is None:
            yield doubts.NO_CAPACITY
        if not self.is_start_known:
            yield doubts.NO_MACHINE_START

    def span(self, pool: str) -> span.Span:
        return span.Span(
            SOURCE,
            pool,
            f"machine {self.host} {self.start}",
            self.start,
            self.end,
            span.offered(self.levels),
            self.slot_type,
            self.site,
            labels={"record": RECORD, "host": self.host},
        )


def startd_name(slot: str) -> str:
    return _SLOT_PREFIX.sub("", slot.lower())


def read_machine(ad: Ad, site_attribute: str) -> Machine:
    """Every slot of a startd repeats the whole machine's `Total*`, so any one of them describes it."""
    name = text(ad, "name", "machine")
    # The collector keeps, and renews, the ad of a machine that hibernates.
    times = ("mycurrenttime", "lastheardfrom") if flag(ad, "offline") else ("lastheardfrom", "mycurrenttime")
    start, heard = instant(ad, "daemonstarttime"), instant(ad, *times)
    if not name:
        raise UnusableAdError(doubts.lacking("Name"))
    if not (heard := heard or start):
        raise UnusableAdError(doubts.lacking("DaemonStartTime or LastHeardFrom"))
    # The two times come from different clocks.
    end = max(heard, start or heard)
    levels = {resource: number(ad, f"total{resource.lower()}") for resource in schema.RESOURCES}
    site = text(ad, site_attribute.lower())
    return Machine(startd_name(name), start or heard, end, levels, site, end, start is not None)


class Fleet:
    """A fleet has the lives of each startd, by its name and then by their start."""

    def __init__(self) -> None:
        self._lives: dict[str, dict[int, Machine]] = {}

    def add(self, machine: Machine) -> None:
        lives = self._lives.setdefault(machine.host, {})
        if not machine.is_start_known:
            for life in lives.values():
                if life.start <= machine.end <= life.end + _LONGEST_SILENCE:
                    machine.start = life.start
        known = lives.setdefault(machine.start, machine)
        # A stored end may have come from a run, so only an ad that is much older yields to a stored span.
        older, newer = sorted((known, machine), key=lambda one: one.heard or one.end - _LONGEST_SILENCE)
        newer.end = max(older.end, newer.end)
        newer.site = newer.site or older.site
        newer.levels = older.levels | {
            name: level for name, level in newer.levels.items() if level is not None
        }
        lives[machine.start] = newer

    def place(self, host: str, born: int | None, start: int, end: int) -> tuple[Machine | None, bool]:
        """Return the life of `host` nearest to a run, and whether the run was in that very life.

        `born` is the startd's start as the run's claim gives it. A run shows that its machine was still
        there, which the collector hears only minutes later or never, so the life is extended to its end.
        """
        lives = self._lives.get(host)
        if not lives:
            return None, False
        if born:
            life = min(lives.values(), key=lambda one: abs(one.start - born))
        else:
            life = min(lives.values(), key=lambda one: (one.start > start, abs(one.start - start)))
        is_its_life = life.start - _START_UP_SECONDS <= (born or start) <= life.end + _START_UP_SECONDS
        if not life.is_start_known:
            is_its_life = start <= life.end and life.start <= end
        if is_its_life:
            life.end = max(life.end, end)
        return life, is_its_life

    def __iter__(self) -> Iterator[Machine]:
        for lives in self._lives.values():
            starts = sorted(lives)
            for start, restart in zip(starts, [*starts[1:], None], strict=True):
                life = lives[start]
                if restart:
                    # A schedd takes a while to miss a startd that died, and the next life counts by then.
                    life.end = max(life.heard or start, min(life.end, restart))
                yield life
