"""A reading takes the documents of files or of an index into the spool, and accounts for those left out."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import IO, NamedTuple

import orjson

from etl.documents import Json, flatten, pick
from etl.errors import UsageError
from etl.log import log
from etl.profile import Profile
from etl.profile.collect import Collect, Form
from etl.profile.expression import field_names
from etl.records.documents import DocumentIndex, UnsearchableError
from etl.sheets import AmbiguousError, plain_name
from etl.sources.findings import Doubt, Findings
from etl.sources.records import doubts
from etl.sources.records.doubts import UnusedError
from etl.sources.records.files import open_records
from etl.sources.records.folding import encode_fields
from etl.sources.records.sighting import Sighter, fields_read
from etl.sources.records.spelling import SECOND, Spelling
from etl.sources.records.spool import Row, Spool
from etl.text import did_you_mean, printable

Documents = Iterable[tuple[int | str, Json]]
"""Each document comes with its line, or its id."""

_NAMES_SHOWN = 20


class Period(NamedTuple):
    """Both ends are in epoch seconds."""

    after: float = -math.inf
    before: float = math.inf

    def leaves_out(self, start: int | None, end: int | None) -> bool:
        """The times are in microseconds, and need not be set or in order."""
        times = (start or end or -math.inf, end or math.inf)
        return min(times) >= self.before * SECOND or max(times) < self.after * SECOND


class Reading:
    def __init__(self, profile: Profile, collect: Collect, spool: Spool, period: Period) -> None:
        self.findings = Findings()
        self.kinds_seen: dict[str, set[type]] = defaultdict(set)
        self.tags_seen: set[str] = set()
        self.has_local_times = False
        self._profile = profile
        self._collect = collect
        self._spool = spool
        self.period = period
        self._sources: list[str] = []
        self._wanted = fields_read(profile, collect)
        self._unseen = set(self._wanted)
        self._on_offer: dict[str, None] = {}

    def where(self, row: Row) -> str:
        return self._place(row.source, row.place)

    def read_file(self, path: str, day_first: bool | None) -> None:
        source = len(self._sources)

        def on_bad_line(line: int, reason: str) -> None:
            self._leave_out(source, line, doubts.BAD_LINE, reason)

        with open_records(path, on_bad_line, self._wanted) as file:
            self._sources.append(file.name)
            names = {field: name for field in self._wanted if (name := file.heading_of(field))}
            if file.headings is not None:
                self._on_offer |= dict.fromkeys(file.headings)
                self._unseen -= set(names)
                self._require_times(file.name, set(self._wanted) - set(names))
            self._take(source, file.documents, names, self._spelling(day_first, file.separator))

    def read_index(
        self, source: DocumentIndex, open_ids: Collection[str], day_first: bool | None, is_first_run: bool
    ) -> None:
        self._sources.append(source.index.name)
        mapped = source.fields
        self._on_offer = {name: None for name in mapped.capabilities if not name.startswith("_")}
        self._unseen -= {
            name for name in self._wanted if mapped.types(name) or mapped.parent_of_type(name, ["date_range"])
        }
        # A sub-field such as user.keyword is not in the document, and has its parent's value.
        names = {
            field: parent
            if mapped.types(parent := field.rpartition(".")[0]) & {"text", "keyword", "match_only_text"}
            else field
            for field in self._wanted
        }
        try:
            selection = None if self.period == Period() else source.selection(*self.period, open_ids)
        except UnsearchableError as reason:
            say = log.warning if is_first_run else log.info
            say("all of %s is read to find the window, because %s.", source.index.name, reason)
            selection = None

        def take(documents: Documents) -> None:
            self.findings = Findings()
            self._spool.forget(0)
            self._take(0, documents, names, self._spelling(day_first, ","), open_ids)

        source.read(set(names.values()), selection, take)

    def check_fields(self, stored_before: Collection[str]) -> None:
        """Tell of the fields that no document has. One that earlier collections had may be rare."""
        if not self.findings.jobs.total() and not self.tags_seen:
            return
        subject = self._sources[0] if len(self._sources) == 1 else "the input"
        self._require_times(subject, self._unseen, is_end_optional=bool(stored_before))
        labels = [*self._profile.key_expressions.values(), *self._profile.identity_expressions]
        needed = {names[0] for label in labels if len(names := field_names(label)) == 1}
        for name in self._wanted:
            if name in self._unseen and name not in stored_before and not self._profile.is_optional(name):
                if name in needed:
                    raise self._lacking(subject, name)
                log.warning(
                    '%s has no field "%s", so it is absent from every record.%s',
                    subject,
                    name,
                    self._hint(name),
                )

    def _require_times(self, subject: str, absent: set[str], is_end_optional: bool = False) -> None:
        collect = self._collect
        needed = [collect.time, collect.start, collect.opens, collect.closes]
        needed += [] if is_end_optional and collect.start else [collect.end, collect.duration]
        for names in map(field_names, filter(None, needed)):
            if names and absent.issuperset(names) and not self._profile.is_optional(names[0]):
                raise self._lacking(subject, names[0])

    def _lacking(self, subject: str, name: str) -> UsageError:
        some = ", ".join(list(self._on_offer)[:_NAMES_SHOWN]) + (
            ", ..." if len(self._on_offer) > _NAMES_SHOWN else ""
        )
        return UsageError(
            f'{subject} has no field "{name}".{self._hint(name)}',
            f"Correct the profile. The fields are: {printable(some[:1000])}",
        )

    def _hint(self, name: str) -> str:
        return did_you_mean(plain_name(name), self._on_offer)

    def _spelling(self, day_first: bool | None, separator: str) -> Spelling:
        collect = self._collect
        return Spelling(collect.zone, collect.time_unit, collect.duration_unit, day_first, separator)

    def _take(
        self,
        source: int,
        documents: Documents,
        names: Mapping[str, str],
        spelling: Spelling,
        ids: Collection[str] = (),
    ) -> None:
        """A document with an ambiguous date or number waits in a file, until the others have been read."""
        sighter = Sighter(self._profile, self._collect, names, spelling)
        form, is_whole = self._collect.form, self.period == Period()

        def is_outside(place: int | str, document: Json) -> bool:
            """A flaw outside the window is not this run's, or cron would report an old one for ever."""
            try:
                return place not in ids and self.period.leaves_out(*sighter.times(document))
            except UnusedError:
                return False

        def rows(documents: Documents, waiting: IO[bytes] | None) -> Iterator[Row]:
            for place, document in documents:
                if self._unseen:
                    self._look_for_fields(document, names)
                try:
                    if not is_whole and is_outside(place, document):
                        raise UnusedError(doubts.OUTSIDE)
                    sighting = sighter.sight(document, place if isinstance(place, str) else None)
                except UnusedError as unused:
                    self._leave_out(source, place, unused.why, unused.detail)
                except AmbiguousError as error:
                    if not waiting:
                        cause = f"{self._place(source, place)}: {error}."
                        raise UsageError(cause, "Nothing was stored.") from None
                    waiting.write(orjson.dumps([place, document], option=orjson.OPT_APPEND_NEWLINE))
                else:
                    for doubt, detail in sighter.remarks:
                        self.findings.doubt(doubt, self._place(source, place, detail))
                    key, time, tag, end, fields = sighting
                    self.tags_seen.add(tag if form is Form.EVENT else "")
                    yield Row(key, time, tag, end, encode_fields(fields), source, place)

        # A document that has waited for its date may be the one that shows the decimal mark.
        with tempfile.TemporaryFile() as first, tempfile.TemporaryFile() as second:
            for waiting in (first, second):
                self._spool.add(rows(documents, waiting))
                if spelling.is_order_refuted:
                    raise UsageError(
                        f"the dates of {self._sources[source]} have their day and month in the other order.",
                        "Correct `date_order` in the profile, or --date-order. Nothing was stored.",
                    )
                spelling.settle()
                waiting.seek(0)
                documents = map(orjson.loads, waiting)
            self._spool.add(rows(documents, None))
        self.has_local_times |= spelling.has_local_times
        for name, kinds in sighter.kinds_seen.items():
            self.kinds_seen[name] |= kinds

    def _look_for_fields(self, document: Json, names: Mapping[str, str]) -> None:
        self._on_offer = self._on_offer or dict.fromkeys(flatten(document))
        for field in self._unseen.intersection(names):
            if names[field] in document or pick(document, names[field]) is not None:
                self._unseen.remove(field)

    def _leave_out(self, source: int, place: int | str, why: str | Doubt, detail: str) -> None:
        if isinstance(why, Doubt):
            self.findings.doubt(why, self._place(source, place, detail))
        self.findings.jobs[doubts.UNUSABLE if isinstance(why, Doubt) else why] += 1

    def _place(self, source: int, place: int | str | None, detail: str = "") -> str:
        within = f"line {place}" if isinstance(place, int) else f"document {printable(str(place)[:100])}"
        return f"{self._sources[source]} {within}{detail and ': '}{detail}"
