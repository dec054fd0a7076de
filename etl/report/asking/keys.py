"""A report can group and select by the keys of the rows, and by those that lookups add."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import tzinfo
from pathlib import Path

from etl.errors import UsageError
from etl.metric import UNKNOWN
from etl.ranges import Range
from etl.report.asking.files import FOREVER, GivenRows, open_sheet, shared_by
from etl.report.asking.lookups import Lookup, read_lookup
from etl.report.asking.names import folded, match_name, offer_choices
from etl.report.asking.sheet import Sheet, plain_name
from etl.report.totalling.sums import Group
from etl.report.totalling.totals import Grouping
from etl.summaries.names import ORIGIN, TIMESTAMP, is_bookkeeping
from etl.summaries.schema import Schema
from etl.summaries.selection import ANY_ROW
from etl.summaries.store import Store


class Keys:
    def __init__(self, store: Store, schema: Schema) -> None:
        self._store = store
        self._schema = schema
        self.lookups: list[Lookup] = []
        self.values = functools.cache(self._values)
        """It returns every value that a key has, anywhere in the index or its lookup."""
        self._by_folded = functools.cache(self._fold_values)

    @property
    def names(self) -> list[str]:
        return [*self._schema.keys, *(key for lookup in self.lookups for key in lookup.added)]

    def find(self, typed: str, option: str) -> str:
        """Return the key that the user means, whatever its letter case."""
        name, fields = typed.strip().removesuffix(".keyword"), self._schema.fields
        if found := match_name(name, self.names) or match_name(plain_name(name), self.names):
            return found
        if name.lower() in ("period", TIMESTAMP, "hour", "day", "week", "month", "quarter", "year"):
            fix = "Use --period to divide the range, and --after and --before to choose it."
        elif fields.types(name) & {"text", "keyword"} and not is_bookkeeping(name):
            fix = f"It is mapped as {fields.describe(name)}; a key must be a keyword in every index."
        else:
            fix = offer_choices(name, self.names, "keys")
            if name.lower() == "user" and self._schema.has_sources:
                fix += " For users, summarize the spans with --profile spans-by-user."
        raise UsageError(f'{option}: the rows have no key "{name[:100]}".', fix)

    def columns_in(self, sheet: Sheet) -> dict[str, str]:
        """Return the sheet's column for each key that it has one for."""
        return {key: plain_name(key) for key in self.names if plain_name(key) in sheet.headings}

    def spelling(self, key: str, typed: str) -> str:
        """Spell a value as the rows do, if they have only one that a spreadsheet's cell can mean."""
        alike = self._by_folded(key).get(folded(typed), [])
        return alike[0] if len(alike) == 1 else typed

    def add_lookup(self, given: Path | GivenRows, now: int, zone: tzinfo) -> None:
        """Read a lookup. Its columns that are keys select a line, and its other columns become keys."""
        # An export's preamble often has a line "Source".
        known = {plain_name(key) for key in self.names if key not in (self._schema.source_key, ORIGIN)}
        sheet = open_sheet(
            given,
            "--lookup",
            lambda names: bool(known & set(names)) and len(names) > 1,
            f"a column for one of the keys ({', '.join(sorted(known))}), and one for each key to add",
        )
        self.lookups.append(read_lookup(sheet, self.columns_in(sheet), self.spelling, now, zone))

    def stored_behind(self, keys: Iterable[str]) -> list[str]:
        """Return the rows' own keys from which `keys` follow."""
        return [key for key in self._needed_for(keys) if key in self._schema.keys]

    def following(self, keys: Iterable[str]) -> set[str]:
        """Return `keys`, and those that lookups add to them."""
        return set(self.looked_up(dict.fromkeys(keys, UNKNOWN), 0))

    def looked_up(self, row: Mapping[str, str], instant: int) -> dict[str, str]:
        """Return some keys' values, with all that follow from them at an instant."""
        whole = dict(row)
        for lookup in self.lookups:
            if whole.keys() >= set(lookup.matched):
                whole = dict(zip(lookup.added, lookup.entry(whole, instant).values, strict=True)) | whole
        return whole

    def tenure(self, row: Mapping[str, str], instant: int) -> Range:
        """Return the time around an instant in which the same values follow from a row's."""
        whole = self.looked_up(row, instant)
        spans = [own.entry(whole, instant).span for own in self.lookups if whole.keys() >= set(own.matched)]
        return shared_by(Range(0, FOREVER), *spans)

    def changes(self, keys: Iterable[str]) -> set[int]:
        """Return the instants at which some row's value of one of `keys` may change."""
        needed = set(self._needed_for(keys))
        return {edge for lookup in self.lookups if needed & set(lookup.added) for edge in lookup.changes}

    def grouping(self, keys: Sequence[str], allowed: Mapping[str, Collection[str]], instant: int) -> Grouping:
        """Group by `keys` as of an instant, without rows whose value of an added key is not `allowed`."""
        stored = self.stored_behind([*keys, *allowed])

        @functools.cache
        def group_of(values: Group) -> Group | None:
            row = self.looked_up(dict(zip(stored, values, strict=True)), instant)
            if any(row[key] not in wanted for key, wanted in allowed.items()):
                return None
            return tuple(row[key] for key in keys)

        return Grouping(stored, group_of)

    def _needed_for(self, keys: Iterable[str]) -> list[str]:
        needed = list(keys)
        for lookup in reversed(self.lookups):
            if set(lookup.added) & set(needed):
                needed += lookup.matched
        return list(dict.fromkeys(needed))

    def _values(self, key: str) -> frozenset[str]:
        for lookup in self.lookups:
            if key in lookup.added:
                position = lookup.added.index(key)
                found = (entry.values[position] for entries in lookup.table.values() for entry in entries)
                return frozenset({UNKNOWN, *found})
        return frozenset(value for (value,) in self._store.distinct(ANY_ROW, [key]))

    def _fold_values(self, key: str) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for value in self.values(key):
            alike.setdefault(folded(value), []).append(value)
        return alike
