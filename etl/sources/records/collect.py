"""A collection of records reads all of its input into the spool, and only then folds it and stores it."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from os import fspath

from etl import streams
from etl.cluster.connection import Connection
from etl.documents import Json
from etl.errors import UsageError
from etl.fields import STRING_TYPES
from etl.log import log
from etl.profile import Profile, load_profile
from etl.profile.collect import Collect, Form
from etl.profile.expression import Expression, Field, canonical
from etl.profile.value_types import ValueType
from etl.records.collected import OWN, CollectedIndex
from etl.records.documents import DocumentIndex
from etl.sources.delivery import Collected, Output, concerns_of
from etl.sources.files import require_files
from etl.sources.findings import Findings
from etl.sources.records import doubts
from etl.sources.records.folding import Folder, Record, encode
from etl.sources.records.options import RecordsOptions
from etl.sources.records.reading import Period, Reading
from etl.sources.records.sighting import CLOSE, OPEN
from etl.sources.records.spool import Spool, temporary_spool
from etl.sources.records.storing import Saved, store
from etl.sources.records.values import mapped_type, stored_demands
from etl.timetext import format_instant, parse_time

_NOUNS = {Form.LIFETIME: "document", Form.EVENT: "event", Form.SAMPLE: "sample"}


def define(options: RecordsOptions, connection: Connection) -> "Collection":
    """Check the options, and send no request."""
    name, now = fspath(options.profile), time.time()
    profile = load_profile(name)
    if not (collect := profile.collecting):
        raise UsageError(
            f"the profile {name} has no [collect] table, which says how to read the documents.",
            "`occupancy profile draft --file FILE` writes one, and docs/collect.md describes it.",
        )
    if options.file and options.input_index:
        raise UsageError("give --file or -i, not both.")
    files, source = list(map(fspath, options.file or ())), None
    output_name, route = options.output_index or profile.input, options.output
    if files:
        home = connection.open(output_name, "-o", for_writing=True)
    elif input_name := options.input_index or collect.input:
        source = DocumentIndex(home := connection.open(input_name, "-i"), profile, collect)
        if not (route.address or route.cloud_id):
            # That is where `summarize` will look for the records.
            route = replace(route, address=connection.address, cloud_id=connection.cloud_id)
    else:
        raise UsageError("there is nothing to read.", "Give --file, -i, or `input` under [collect].")
    day_first = _day_first(options.date_order, collect)
    settings = _settings(profile, collect, day_first)
    records = CollectedIndex(connection.open_output(output_name, home, route), settings)
    if source and (source.takes_in(records.index) or source.takes_in(records.notes)):
        raise UsageError(
            f"the input {source.index.name} would take in the records, {records.index.name}.",
            "Narrow it, or give the profile an `input` that it does not match.",
        )
    period = _period(options, now)
    return Collection(options, profile, collect, files, source, records, period, day_first, now)


@dataclass(frozen=True)
class Collection:
    options: RecordsOptions
    profile: Profile
    collect: Collect
    files: list[str]
    source: DocumentIndex | None
    records: CollectedIndex
    period: Period
    day_first: bool | None
    now: float

    @property
    def output(self) -> Output:
        return self.records.index

    def execute(self) -> Collected:
        """Store or print the records, then log the findings and a closing line."""
        started = time.monotonic()
        require_files(self.files)
        if self.profile.guess_warning:
            log.warning("%s", self.profile.guess_warning)
        if not self.options.dry_run:
            self.records.inspect(accepts_other_settings=self.options.redefine)
        with temporary_spool() as spool:
            reading = self._read(spool)
            findings = reading.findings

            def fold() -> Iterator[Record]:
                nonlocal findings
                findings = reading.findings.copy()
                return Folder(self.profile, self.collect, findings, reading.where).records(spool.in_order())

            try:
                saved = (
                    _print(self.output.name, fold())
                    if self.options.dry_run
                    else self._store(spool, reading, fold)
                )
                self._judge(reading, findings, saved)
            finally:
                findings.report()
        self._log_closing_line(saved, findings, time.monotonic() - started)
        return Collected(saved.figures(), concerns_of(findings))

    @property
    def _followed(self) -> str | None:
        """This names the source if the run reads it up to the present, as cron does."""
        return self.source.index.name if self.source and self.period.before >= self.now else None

    def _read(self, spool: Spool) -> Reading:
        reading = Reading(self.profile, self.collect, spool, self._caught_up())
        for path in self.files:
            reading.read_file(path, self.day_first)
        if self.source:
            has_open = self.collect.form is Form.LIFETIME and reading.period != Period()
            open_ids = self.records.origins_of_open() if has_open else ()
            reading.read_index(self.source, open_ids, self.day_first, not self.records.fields)
        reading.check_fields(self.records.fields.capabilities if self.records.fields else ())
        if reading.has_local_times and not (self.profile.collect and self.profile.collect.timezone):
            log.warning(
                "times with no offset were read as UTC.\n"
                'Say which zone they are in under [collect], as timezone = "UTC" or "Europe/Berlin".'
            )
        return reading

    def _caught_up(self) -> Period:
        """Count the window's length back from the last run that finished.

        A document may then arrive that late, however seldom cron runs, and whichever runs were missed.
        """
        reached = self.records.bookmark(self._followed) if self._followed else None
        is_fixed = _period(self.options, self.now + 1).after == self.period.after
        if reached is None or (is_fixed and reached >= self.period.after):
            return self.period
        after = min(reached, self.now) - (self.now - self.period.after)
        if reached < self.period.after:
            since = f"since {format_instant(after)}" if after > 0 else "everything"
            log.info("The last collection left off before this window, so this one reads %s.", since)
        return self.period._replace(after=after if after > 0 else -math.inf)

    def _store(self, spool: Spool, reading: Reading, fold: Callable[[], Iterator[Record]]) -> Saved:
        if not (reading.tags_seen or self.records.fields or self._followed):
            return Saved()
        self._prepare(reading)
        if self._followed:
            self.records.set_bookmark(self._followed, max(reading.period.after, 0))
        saved = store(spool, self.records, fold)
        if self._followed:
            self.records.set_bookmark(self._followed, self.now)
        self.records.refresh()
        return saved

    def _prepare(self, reading: Reading) -> None:
        labels = [*self.profile.key_expressions.values(), *self.profile.identity_expressions]
        keys = {label.name for label in labels if isinstance(label, Field)}
        types = {}
        for name, demand in stored_demands(self.profile).items():
            types[name] = mapped_type(demand, reading.kinds_seen[name], name in keys)
            if self.records.fields:
                self._check_mapping(name, demand, self.records.fields.types(name), reading)
        self.records.prepare(types, keys)

    def _check_mapping(self, name: str, demand: ValueType | None, mapped: set[str], reading: Reading) -> None:
        if not mapped:
            log.warning('"%s" is new in the profile. Records that this run does not read will lack it.', name)
        elif demand and (mapped <= STRING_TYPES) != (demand == ValueType.TEXT):
            raise self.records.misfit(f'with "{name}" as {min(mapped)}, but the profile now needs {demand}')
        elif mapped == {"long"} and float in reading.kinds_seen[name]:
            raise self.records.misfit(f'with whole numbers in "{name}", which now has a fraction')

    def _judge(self, reading: Reading, findings: Findings, saved: Saved) -> None:
        """Tell of what suggests a wrong profile. Where records are stored already, it may be a quiet hour."""
        if self.records.had_records:
            return
        is_whole = reading.period == Period()
        if is_whole and not findings.jobs.total():
            findings.faults.append("the input holds no documents.")
        elif not saved.records and (findings.jobs[doubts.NEITHER] or findings.jobs[doubts.PASSED_OVER]):
            tests = "`opens` and `where`" if self.collect.form is Form.EVENT else "`where`"
            message = f"nothing that was read makes a record.\nCheck {tests}: letter case matters."
            if is_whole:
                findings.faults.append(message)
            else:
                log.warning("%s", message)
        elif OPEN in reading.tags_seen and CLOSE not in reading.tags_seen:
            log.warning("no event closes a lifetime. Check `closes`: letter case matters.")
        if saved.open and not self.profile.running:
            log.warning(
                "records with no end: %s\n"
                '`summarize` skips them, unless the profile sets `running`, as in running = "24h".',
                f"{saved.open:,}",
            )

    def _log_closing_line(self, saved: Saved, findings: Findings, seconds: float) -> None:
        if saved.records:
            first, last = (moment.isoformat(timespec="seconds") for moment in (saved.first, saved.last))
            log.info("The records span %s to %s UTC.", first, last)
        verb = "would store" if self.options.dry_run else "stored"
        kinds = {"open": saved.open, "unchanged": saved.unchanged, "replaced": saved.deleted}
        details = "".join(f"{count:,} {kind}, " for kind, count in kinds.items() if count)
        stored = f"{verb} {saved.records:,} record{'' if saved.records == 1 else 's'} in {self.output}"
        noun = _NOUNS[self.collect.form]
        account = findings.account_of_jobs(noun) or f"read 0 {noun}s"
        fields: Json = {
            **saved.figures(),
            "open": saved.open,
            "dry_run": self.options.dry_run,
            "seconds": round(seconds, 3),
        }
        fields["documents"] = dict(+findings.jobs)
        log.info("%s (%s%.1f s); %s", stored, details, seconds, account, extra={"fields": fields})


def _print(index_name: str, records: Iterator[Record]) -> Saved:
    saved = Saved()
    for record in records:
        if not record.is_note:
            saved.count(record)
            line = {"_index": index_name, "_id": record.id, **record.document}
            del line[OWN]
            sys.stdout.buffer.write(encode(line) + b"\n")
            streams.stop_if_unread()
    return saved


def _settings(profile: Profile, collect: Collect, day_first: bool | None) -> dict[str, str]:
    def written(*expressions: Expression | None) -> str:
        return repr([expression and canonical(expression) for expression in expressions])

    lifetime = written(collect.start, collect.end, collect.duration, collect.time)
    return {
        "identity": written(*profile.identity_expressions),
        "lifetime": f"{collect.form} {lifetime} {collect.duration and collect.duration_unit}",
        "timezone": str(collect.zone),
        "choice of documents": written(collect.opens, collect.closes, collect.where),
        **({} if day_first is None else {"order of dates": str(day_first)}),
    }


def _period(options: RecordsOptions, now: float) -> Period:
    after = parse_time(str(options.after), "--after", now) if options.after else -math.inf
    before = parse_time(str(options.before), "--before", now) if options.before else math.inf
    if after >= before or after > now:
        raise UsageError(
            f'the window from --after "{options.after}" is empty or in the future.',
            "--after is the earlier end. Times without an offset are UTC.",
        )
    return Period(after, before)


def _day_first(order: str | None, collect: Collect) -> bool | None:
    if order is None:
        return collect.day_first
    if (typed := order.strip().lower()) not in ("dmy", "mdy"):
        raise UsageError(f'--date-order "{order[:20]}" is neither dmy nor mdy.')
    return typed == "dmy"
