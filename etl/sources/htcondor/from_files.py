"""This module collects from saved output."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from etl.errors import UsageError
from etl.log import log
from etl.sources.files import name_of
from etl.sources.htcondor import doubts, machines, outcome
from etl.sources.htcondor.ads import Ad, Projection
from etl.sources.htcondor.ledger import PATIENCE, Ledger
from etl.sources.htcondor.runs import Run
from etl.sources.htcondor.saved import SAVE_FIX, read_ads
from etl.spans.span import Span

_TELLING_ATTRIBUTES = ("MyType", "SlotType", "StarterExitStatus")
_MACHINE_MARKS = frozenset({"totalcpus", "totalmemory", "slottype"})
_JOB_MARKS = frozenset({"jobstatus", "clusterid", "globaljobid", "epochwritedate", "epochadtype"})


class FileCollection:
    """This reads every file at once, so that a bad one is refused before anything is stored."""

    def __init__(self, ledger: Ledger, paths: Iterable[Path]) -> None:
        self._ledger = ledger
        self._projection = Projection(
            [*_TELLING_ATTRIBUTES, *machines.ATTRIBUTES, ledger.site_attribute, *ledger.job_attributes]
        )
        self._newest = 0
        self._records: set[str] = set()
        self._has_reruns = self._has_ambiguous_epochs = False
        for path in paths:
            self._read(path)
        if self._has_reruns and "epoch" not in self._records:
            log.warning(
                "some jobs ran more than once, and ordinary history has only the last run of each.\n"
                "For the others, load condor_history -epochs -json too."
            )
        if self._has_ambiguous_epochs and "history" not in self._records:
            log.warning(
                "some runs have VacateReasonCode %d, which HTCondor 24.3 to 25.3 also gives to a removal "
                "or a hold. They count as evicted.\nTo tell them apart, load condor_history -json too.",
                outcome.AMBIGUOUS_CODE,
            )

    def spans(self) -> Iterator[Span]:
        ledger = self._ledger
        # A file may hold only part of a queue, so a job's absence from it proves nothing at first.
        ledger.note_lost(ledger.stored.open_but_unseen(self._newest - PATIENCE, except_at=()))
        yield from ledger.job_spans()
        yield from ledger.machine_spans()
        ledger.log_totals()

    def _read(self, path: Path) -> None:
        ledger, name = self._ledger, name_of(path)
        known = place = 0
        for place, ad in enumerate(read_ads(path, self._projection, ledger.findings), 1):
            if "starterexitstatus" in ad:
                raise UsageError(
                    f"--file {name} is a machine's own history (condor_history -startd), "
                    "where an evicted run looks like a failed one. Nothing was stored.",
                    "Save condor_history -epochs -json on the access point.",
                )
            kind, origin = _kind(ad), f"{name} ad {place}"
            known += bool(kind)
            if kind is None:
                ledger.findings.doubt(doubts.FOREIGN_AD, origin)
            elif kind == "machine" and (machine := ledger.note_machine(ad, origin)):
                self._newest = max(self._newest, machine.end)
            elif kind == "job" and (run := ledger.note_job(ad, origin=origin)):
                self._note_record(run)
        if place and not known:
            raise UsageError(
                f"--file {name} holds no ad of a machine or a job. Nothing was stored.", SAVE_FIX
            )
        if not known:
            log.warning("%s holds no ads.", name)

    def _note_record(self, run: Run) -> None:
        self._newest = max(self._newest, run.end)
        self._records.add(run.record)
        self._has_reruns |= run.record == "history" and run.shadow > 1
        self._has_ambiguous_epochs |= run.record == "epoch" and run.vacate_code == str(outcome.AMBIGUOUS_CODE)


def _kind(ad: Ad) -> str | None:
    declared = str(ad.get("mytype")).lower()
    if declared in ("machine", "slot", "job"):
        return "job" if declared == "job" else "machine"
    # -attributes leaves MyType out. A busy slot has its job's id too, so machines are told first.
    if not _MACHINE_MARKS.isdisjoint(ad):
        return "machine"
    return None if _JOB_MARKS.isdisjoint(ad) else "job"
