"""Every search for bins is a composite aggregation, with the scripts under it."""

from collections.abc import Iterator
from dataclasses import replace

from elasticsearch.dsl.aggs import Cardinality

from etl.cluster.errors import PartialAnswerError
from etl.cluster.queries import Query, all_of, any_of, search_for
from etl.cluster.searching import Paging, aggregate, composite_pages, values_of
from etl.records.binning.answer import Answer, HugeAmount, Overflow, decode
from etl.records.binning.huge import huge_amount_error
from etl.records.binning.part import Part, StoredKey
from etl.records.binning.request import Limits, Recipe
from etl.records.copies import Copies
from etl.records.lifetimes import records_in, skipped_from_before
from etl.records.mapped import MappedIndex
from etl.window import Window

# A composite needs a source even to make a single bucket. Every record lacks this field.
_NO_KEY = "occupancy_has_no_such_field"
_BINS = "bins"


class Searches:
    def __init__(
        self, source: MappedIndex, whole_window: Window, now: float, stored_scripts: bool, copies: Copies
    ) -> None:
        self._copies = copies
        self._source = source
        self._whole_window = whole_window
        self._now = now
        self._recipe = Recipe(source, whole_window, now, stored_scripts)
        self._census = Recipe(source, whole_window, now, stored_scripts, for_census=True)

    def as_one_bucket(self, part: Part, limits: Limits, can_shrink: bool) -> Answer | Overflow:
        return self._alone(self._recipe, part, limits, can_shrink)

    def census(self, part: Part, limits: Limits) -> Answer | Overflow:
        """Count the part's records as if they were one group, which takes next to no memory."""
        return self._alone(self._census, replace(part, stretch=range(0)), limits, can_shrink=False)

    def by_key(
        self, part: Part, key: StoredKey, buckets: int, limits: Limits
    ) -> Iterator[list[tuple[object, Answer | Overflow]]]:
        """Yield pages of the key's values, each value with what its bucket holds."""
        return self._pages(self._recipe, part, key.field, limits, Paging(buckets, True, True), buckets)

    def numbers_of_values(self, part: Part, keys: list[StoredKey]) -> dict[StoredKey, int]:
        """Estimate how many values each key has among the part's records."""
        asked = {str(key.place): Cardinality(field=key.field) for key in keys}
        found = aggregate(self._source.index, self._records(part), asked, can_shrink=True) if keys else {}
        return {key: found[str(key.place)]["value"] for key in keys}

    def shards(self, part: Part) -> int:
        """Count the shards that a search would read, which the engine can tell without reading a record."""
        answer = self._source.index.search(
            search_for(self._records(part)), params={"pre_filter_shard_size": "1"}
        )
        return max(1, int(answer["_shards"]["total"] - answer["_shards"].get("skipped", 0)))

    def _alone(self, recipe: Recipe, part: Part, limits: Limits, can_shrink: bool) -> Answer | Overflow:
        """Leave out the copies that the bucket turns up, and then ask again."""
        while True:
            found = self._only_bucket(recipe, part, limits, can_shrink)
            if not (isinstance(found, Answer) and self._copies.find_more(found.repeated)):
                return found

    def _only_bucket(self, recipe: Recipe, part: Part, limits: Limits, can_shrink: bool) -> Answer | Overflow:
        # A page with room to spare is known to be the last.
        for page in self._pages(recipe, part, _NO_KEY, limits, Paging(2, True, can_shrink), 1):
            for _, found in page:
                return found
        return Answer({}, [0] * part.window.bins, [0] * part.window.bins)

    def _pages(
        self, recipe: Recipe, part: Part, field: str, limits: Limits, paging: Paging, sharing: int
    ) -> Iterator[list[tuple[object, Answer | Overflow]]]:
        # Copies may differ in their keys, so only a bucket that has every group can find them.
        identifies = field == _NO_KEY and part.has_every_group
        scripted = {_BINS: recipe.metric(part, limits.shared_by(sharing), identifies)}
        for buckets, matches in composite_pages(
            self._source.index, self._records(part), {"key": values_of(field)}, scripted, paging
        ):
            page: list[tuple[object, Answer | Overflow]] = []
            for bucket in buckets:
                found = decode(value, sharing) if (value := bucket.get(_BINS, {}).get("value")) else None
                if isinstance(found, HugeAmount):
                    raise huge_amount_error(self._source, found, self._now)
                if found is None:
                    raise self._partial_answer()
                page.append((bucket["key"]["key"], found))
            # A census checks the pages of a key, and the number of matches checks a lone bucket.
            given = sum(found.matched if isinstance(found, Answer) else matches or 0 for _, found in page)
            if field == _NO_KEY and given != matches:
                raise self._partial_answer()
            yield page

    def _records(self, part: Part) -> Query:
        records = records_in(self._source, part.searched, self._now)
        if self._source.starts and part.searched.after == self._whole_window.after:
            records = any_of(records, skipped_from_before(self._source, self._whole_window, self._now))
        return all_of(records, part.chosen, self._copies.left_out)

    def _partial_answer(self) -> PartialAnswerError:
        return PartialAnswerError(
            f"searching {self._source.index} gave a partial answer: it lacks some of its records.",
            "Nothing from that answer was used. Check the cluster's health, then run again.",
        )
