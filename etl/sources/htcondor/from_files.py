"""A collection from saved output."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from etl.errors import UsageError
from etl.log import log
from etl.sources.htcondor import machines, runs
from etl.sources.htcondor.ads import Ad, Projection
from etl.sources.htcondor.ledger import PATIENCE, Ledger
from etl.sources.htcondor.saved import SAVE_FIX, read_ads
from etl.spans.span import Span

_TELLING_ATTRIBUTES = ("MyType", "SlotType", "StarterExitStatus")
_MACHINE_MARKS = frozenset({"totalcpus", "totalmemory", "slottype"})
_JOB_MARKS = frozenset({"jobstatus", "clusterid", "globaljobid", "epochwritedate"})


class FileCollection:
    """Reads every file at once, so that a bad one is refused before anything is stored."""

    def __init__(self, ledger: Ledger, paths: Iterable[Path]) -> None:
        self._ledger = ledger
        site = ledger.site_attribute
        self._projection = Projection(
            [*_TELLING_ATTRIBUTES, *machines.ATTRIBUTES, site, *runs.attributes(site)]
        )
        self._newest = 0
        self._has_epochs = self._lacks_earlier_runs = False
        for path in paths:
            self._read(path)
        if self._lacks_earlier_runs and not self._has_epochs:
            log.warning(
                "some jobs ran more than once, and ordinary history has only the last run of each.\n"
                "For the others, load condor_history -epochs -json too."
            )

    def spans(self) -> Iterator[Span]:
        ledger = self._ledger
        # A file may hold only part of a queue, so a run's absence from it proves nothing at first.
        ledger.note_lost(ledger.stored.running_but_unseen(self._newest - PATIENCE, except_at=()))
        yield from ledger.run_spans()
        yield from ledger.machine_spans()
        ledger.log_totals()

    def _read(self, path: Path) -> None:
        known = foreign = 0
        for ad in map(self._projection, read_ads(path)):
            if "starterexitstatus" in ad:
                raise UsageError(
                    f"--file {path} is a machine's own history (condor_history -startd), "
                    "where an evicted run looks like a failed one. Nothing was stored.",
                    "Save condor_history -epochs -json on the access point.",
                )
            kind = _kind(ad)
            known, foreign = known + bool(kind), foreign + (not kind)
            if kind == "machine" and (machine := self._ledger.note_machine(ad)):
                self._newest = max(self._newest, machine.end)
            elif kind == "job" and (run := self._ledger.note_job(ad)):
                self._newest = max(self._newest, run.end)
                self._has_epochs |= run.record == "epoch"
                self._lacks_earlier_runs |= run.record == "history" and run.shadow > 1
        if foreign and not known:
            raise UsageError(
                f"--file {path} holds no ad of a machine or a job. Nothing was stored.", SAVE_FIX
            )
        if foreign:
            log.warning("ads in %s skipped as neither a machine's nor a job's: %s", path, f"{foreign:,}")
        elif not known:
            log.warning("%s holds no ads.", path)


def _kind(ad: Ad) -> str | None:
    declared = str(ad.get("mytype")).lower()
    if declared in ("machine", "slot", "job"):
        return "job" if declared == "job" else "machine"
    # -attributes leaves MyType out. A busy slot has its job's id too, so machines are told first.
    if not _MACHINE_MARKS.isdisjoint(ad):
        return "machine"
    return None if _JOB_MARKS.isdisjoint(ad) else "job"
