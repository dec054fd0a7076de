"""A collection from a live pool asks its collectors first, and then one schedd at a time."""

from collections.abc import Iterable, Iterator, Sequence

from etl.log import log
from etl.sources.htcondor.ads import Ad
from etl.sources.htcondor.ledger import PATIENCE, Ledger
from etl.sources.htcondor.pool import Collector, DaemonError, Schedd
from etl.spans.span import Span
from etl.timetext import format_instant

# A queue still shows a run for a moment after its end, and a removal is dated before the run has stopped.
_QUEUE_LAG_SECONDS = 60


class PoolCollection:
    def __init__(self, ledger: Ledger, addresses: Sequence[str], after: float, now: float) -> None:
        """Ask the collectors at once, and fail if none answers."""
        self._ledger, self._after, self._now = ledger, max(int(after), 0), int(now)
        self._schedds: dict[str, Schedd] = {}
        self._without_epochs: list[str] = []
        collectors = [Collector(address, ledger.site_attribute) for address in addresses or [""]]
        faults = [fault for collector in collectors if (fault := self._survey(collector))]
        self._knows_every_schedd = not faults
        if len(faults) == len(collectors):
            raise DaemonError("\n".join(fault.cause for fault in faults), faults[0].fix)
        for fault in faults:
            self._alert(str(fault))

    def spans(self) -> Iterator[Span]:
        ledger = self._ledger
        for _, schedd in sorted(self._schedds.items()):
            try:
                self._read(schedd)
            except DaemonError as fault:
                self._alert(str(fault))
            yield from ledger.job_spans()
        if self._knows_every_schedd:
            ledger.note_lost(ledger.stored.open_but_unseen(self._now - PATIENCE, except_at=self._schedds))
            yield from ledger.job_spans()
        yield from ledger.machine_spans()
        if self._without_epochs:
            log.warning(
                "no epoch history at %s, so a job's earlier runs are known only as far as a poll saw them.\n"
                "Set JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history there, as is the default from HTCondor 24.0, "
                "and run condor_reconfig.",
                ", ".join(self._without_epochs),
            )
        ledger.log_totals()

    def _survey(self, collector: Collector) -> DaemonError | None:
        try:
            for ad in collector.machines():
                self._ledger.note_machine(ad)
            for schedd in collector.schedds(self._ledger.job_attributes):
                self._schedds.setdefault(schedd.name, schedd)
        except DaemonError as fault:
            return fault
        return None

    def _read(self, schedd: Schedd) -> None:
        # The order matters. What was stored comes before the queue, and the queue before the histories,
        # so that a run which starts or ends meanwhile is never taken for one that vanished.
        stored = self._ledger.stored
        once_open = stored.open_at(schedd.name)
        last_epoch, last_job = (stored.latest_end(schedd.name, record) for record in ("epoch", "history"))
        # However long ago the last collection was, this one goes back to it.
        ends = [max(last_epoch or 0, last_job or 0), *(each.end for each in once_open)]
        since = min([self._after, *(end - _QUEUE_LAG_SECONDS for end in ends if end)])
        self._note(schedd, schedd.queue(since, with_waiting=self._ledger.keeps_waits), since)
        epochs = schedd.epochs(since)
        oldest_epoch = self._note(schedd, epochs or (), since)
        oldest_job = self._note(schedd, schedd.history(since) or (), since)
        self._ledger.note_lost(once_open)
        if epochs is None:
            self._without_epochs.append(schedd.name)
            self._check_reach(schedd, since, last_job, oldest_job, "MAX_HISTORY_LOG")
        else:
            self._check_reach(schedd, since, last_epoch, oldest_epoch, "MAX_EPOCH_HISTORY_LOG")

    def _note(self, schedd: Schedd, ads: Iterable[Ad], since: int) -> int | None:
        """Give the ads to the ledger, and return the earliest end of their runs."""
        found = (self._ledger.note_job(ad, schedd.name, since) for ad in ads)
        return min((run.end for run in found if run), default=None)

    def _check_reach(
        self, schedd: Schedd, since: int, latest: int | None, oldest: int | None, size: str
    ) -> None:
        """If the last run that was stored is gone from the history, so may be runs that were never read."""
        if latest and oldest and since <= latest < oldest:
            self._alert(
                f"the history of the schedd {schedd.name} no longer reaches back to the last collection.\n"
                f"Runs that ended from {format_instant(latest)} to {format_instant(oldest)} may be missing.\n"
                f"Collect more often, or raise {size} and HISTORY_HELPER_MAX_HISTORY there."
            )

    def _alert(self, message: str) -> None:
        self._ledger.findings.faults.append(message)
