"""A binner computes a window's bins inside the cluster, in pieces that bound the memory on both sides.

A bucket costs far more than a group, so a chunk is first asked for as one bucket, whose groups the script
tells apart. What proves too much is cut in time, since that also cuts the records to read. A single bin is
paged by a stored key, and what no stored key divides is cut by a hash of the groups.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from etl.cluster.errors import TooLargeError, TooSlowError
from etl.errors import OccupancyError
from etl.log import log
from etl.metric import Kind, key_text
from etl.records.binning.answer import Answer, Overflow, hold_each_record_once, joined_bins
from etl.records.binning.pace import MOST_IDENTITIES, MOST_PIECES_FOR_REFUSALS, Pace
from etl.records.binning.part import ALL_HASHES, Choice, Part, StoredKey, stored_keys
from etl.records.binning.searches import Searches
from etl.records.binning.tuning import Tuning
from etl.records.copies import Copies
from etl.records.mapped import MappedIndex
from etl.summaries.chunk import Chunk
from etl.summaries.row import Horizon, Key
from etl.text import printable
from etl.window import Window

_MOST_READS = 3
# A key with fewer values seldom divides enough, and one with more makes buckets that cost more than hashes.
_ENOUGH_VALUES, _MOST_VALUES = 16, 10_000


class _TooManyBinsError(Exception):
    """The chunk must be shorter."""


class _TooManyGroupsError(Exception):
    """The part's groups must be divided."""


class _RepeatingKeyError(Exception):
    """A record may have one number twice, and an engine then gives it to that number's bucket twice."""


class Binner:
    """A binner computes any part of `whole_window`, which decides only where a record is counted."""

    def __init__(
        self, source: MappedIndex, whole_window: Window, now: float, tuning: Tuning, copies: Copies
    ) -> None:
        kinds = list(source.profile.shape.kinds.values())
        self._name = source.index.name
        self._peaks = kinds.count(Kind.PEAK)
        self._keys = stored_keys(source)
        self._searches = Searches(source, whole_window, now, tuning.stored_scripts, copies)
        self._pace = Pace(tuning, len(kinds))
        self._limits = self._pace.limits(shards=1)
        self._multi_valued: set[str] = set()
        self._unreadable: dict[str, tuple[int, str]] = {}

    def chunks(self, window: Window, horizons: Mapping[Key, Horizon] | None = None) -> Iterator[Chunk]:
        """Cover `window`, oldest first. A chunk is given only once all of it is known."""
        while window.bins:
            head = window.head(self._pace.bins)
            try:
                yield self._chunk(replace(Part.whole(head), horizons=horizons))
            except _TooManyBinsError:
                self._pace.note_too_long(head.bins)
                log.debug("%s is too much at once. Trying chunks of %d bins.", head, self._pace.bins)
            else:
                window = window.since(head.before)

    def warn_of_unreadable_text(self) -> None:
        for label, (records, text) in sorted(self._unreadable.items()):
            count = f"{records:,} record{'s' * (records > 1)}"
            log.warning('%s in %s, such as "%s". It counts as absent.', label, count, printable(text[:60]))

    def _chunk(self, whole: Part) -> Chunk:
        self._limits = self._pace.limits(self._searches.shards(whole))
        try:
            if self._pace.pieces == 1:
                answer = self._undivided(whole)
                return self._joined(whole.window, [answer], answer)
        except _TooManyGroupsError:
            log.debug("%s has too many groups for one bucket.", whole.window)
        before = self._census(whole)
        for _ in range(_MOST_READS):
            answers, after = self._divided(whole), self._census(whole)
            if is_sound := hold_each_record_once(answers, before, after):
                break
            log.debug("Records changed their groups while %s was read.", whole.window)
            before = after
        return replace(self._joined(whole.window, answers, after), is_miscounted=not is_sound)

    def _census(self, whole: Part) -> Answer:
        if isinstance(found := self._searches.census(whole, self._limits), Answer):
            return found
        if whole.window.bins > 1:
            raise _TooManyBinsError
        raise OccupancyError(
            f"{self._name} has over {MOST_IDENTITIES:,} records in {whole.window}, "
            "too many to find copies among.",
            "Shorten --interval, or set `identity = []` in a profile.",
        )

    def _read(self, part: Part) -> list[Answer]:
        """Return the part's groups, in as many answers as it took."""
        try:
            return [self._undivided(part)]
        except _TooManyGroupsError:
            return self._divided(part)

    def _undivided(self, part: Part) -> Answer:
        limits = self._limits
        is_one_hash = len(part.hashes) == 1
        can_shrink = part.window.bins > 1 or len(part.hashes) * MOST_PIECES_FOR_REFUSALS > len(ALL_HASHES)
        try:
            asked = replace(limits, most_groups=limits.most_rows) if is_one_hash else limits
            found = self._searches.as_one_bucket(part, asked, can_shrink)
        except TooLargeError as refusal:
            if not can_shrink:
                raise
            self._note_refusal(part, refusal)
            raise _TooManyGroupsError from None
        if isinstance(found, Answer):
            return found
        # Under the user's --page-size, fewer bins would seldom have fewer groups.
        if part.window.bins > 1 and not (found is Overflow.GROUPS and asked.most_groups < asked.most_rows):
            raise _TooManyBinsError
        if found is Overflow.INSTANTS:
            sums = self._undivided(part.without_peaks())
            return sums.with_peaks_of(list(map(self._read, part.by_stretch(4))), self._peaks)
        if is_one_hash:
            raise OccupancyError(
                f"{self._name} has more keys with one hash in {part.window} than a search can hold.",
                "Leave them out with --filter, or group by other fields.",
            )
        raise _TooManyGroupsError

    def _divided(self, part: Part) -> list[Answer]:
        key, values = self._dividing_key(part)
        buckets = self._pace.buckets(values, self._limits)
        while key and buckets:
            try:
                return self._gathered(part, self._by_key(part, key, buckets))
            except TooLargeError as refusal:
                self._note_refusal(part, refusal)
            except _TooManyGroupsError:
                log.debug("Pages of %d buckets leave each too little memory.", buckets)
            except _RepeatingKeyError:
                self._keys.remove(key)
                return self._divided(part)
            buckets = buckets // 4 or int(buckets > 1)
        if key:
            # The cluster refuses even one of its values, which the hashes can still divide.
            self._keys = []
        ranges = part.by_hash(max(4, self._pace.pieces) if part.has_every_group else 4)
        return self._gathered(part, (answer for some in ranges for answer in self._read(some)))

    def _dividing_key(self, part: Part) -> tuple[StoredKey | None, int]:
        """Choose the stored key that has the fewest values among those with enough, and count its values."""
        used = [choice.key for choice in part.choices]
        keys = [key for key in self._keys if key not in used] if part.hashes == ALL_HASHES else []
        try:
            counts = self._searches.numbers_of_values(part, keys).items()
        except TooLargeError:
            return None, 0
        fitting = sorted((pair for pair in counts if 1 < pair[1] <= _MOST_VALUES), key=lambda pair: pair[1])
        enough = [pair for pair in fitting if pair[1] >= _ENOUGH_VALUES]
        return enough[0] if enough else fitting[-1] if fitting else (None, 0)

    def _by_key(self, part: Part, key: StoredKey, buckets: int) -> list[Answer]:
        """Page through a key's values, and then read alone each value that a bucket could not answer for.

        That is a value whose bucket overflowed, or `unknown` where it is both a text and the lack of one.
        """
        by_label: dict[str, dict[object, Answer | Overflow]] = defaultdict(dict)
        rows = 0
        for page in self._searches.by_key(part, key, buckets, self._limits):
            answered = [found for _, found in page if isinstance(found, Answer)]
            if len(page) > 2 * len(answered) + 1:
                raise _TooManyGroupsError
            if not key.is_keyword and any(key.field in answer.multi_valued for answer in answered):
                raise _RepeatingKeyError
            self._check_rows(part, rows := rows + sum(answer.rows for answer in answered))
            for value, found in page:
                by_label[key_text(value)][value] = found
        answers = []
        for label, outcomes in by_label.items():
            found, *others = outcomes.values()
            is_whole = isinstance(found, Answer) and not others
            for answer in [found] if is_whole else self._read(part.within(Choice(key, list(outcomes)))):
                assert isinstance(answer, Answer)
                # A record with several values is in each one's bucket, and belongs to its lowest.
                answers.append(answer.only(key.place, label) if key.field in answer.multi_valued else answer)
        return answers

    def _gathered(self, part: Part, answers: Iterable[Answer]) -> list[Answer]:
        gathered, rows = [], 0
        for answer in answers:
            gathered.append(answer)
            self._check_rows(part, rows := rows + answer.rows)
        return gathered

    def _check_rows(self, part: Part, rows: int) -> None:
        if rows > self._limits.most_rows and part.window.bins > 1:
            raise _TooManyBinsError

    def _note_refusal(self, part: Part, refusal: TooLargeError) -> None:
        log.debug("%s Asking for less.", refusal.cause)
        if isinstance(refusal, TooSlowError):
            self._pace.note_too_slow(part.window.bins)
        if part.window.bins > 1:
            raise _TooManyBinsError

    def _joined(self, window: Window, answers: list[Answer], census: Answer) -> Chunk:
        self._pace.note_chunk(window.bins, answers)
        for name in sorted({name for answer in answers for name in answer.multi_valued} - self._multi_valued):
            log.warning('some records have several values of "%s"; each counts once, by its lowest.', name)
            self._multi_valued.add(name)
        for label, (records, text) in (found for answer in answers for found in answer.unreadable.items()):
            known, example = self._unreadable.get(label, (0, text))
            self._unreadable[label] = (known + records, min(example, text))
        return Chunk(
            window,
            bins={window.starts[bin]: tallies for bin, tallies in joined_bins(answers).items()},
            begun={start: count for start, count in zip(window.starts, census.begun, strict=True) if count},
            skipped_in={start: n for start, n in zip(window.starts, census.skipped, strict=True) if n},
        )
