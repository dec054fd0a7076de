"""The keys that a report can group and select by: those of the rows, and those that lookups add."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from etl.errors import UsageError
from etl.metric import UNKNOWN
from etl.report.asking.names import folded, match_name, offer_choices
from etl.report.asking.sheet import Sheet, plain_name, read_sheet
from etl.report.totalling.sums import Group
from etl.report.totalling.totals import Grouping
from etl.summaries.names import ORIGIN, TIMESTAMP, is_bookkeeping
from etl.summaries.schema import Schema
from etl.summaries.selection import ANY_ROW
from etl.summaries.store import Store


@dataclass(frozen=True)
class Lookup:
    name: str
    matched: tuple[str, ...]
    added: tuple[str, ...]
    table: dict[Group, Group]
    """The values of the added keys, for the values of the matched ones."""


class Keys:
    def __init__(self, store: Store, schema: Schema) -> None:
        self._store = store
        self._schema = schema
        self.lookups: list[Lookup] = []
        self.values = functools.cache(self._values)
        """Every value that a key has, anywhere in the index or its lookup."""
        self._by_folded = functools.cache(self._fold_values)

    @property
    def names(self) -> list[str]:
        return [*self._schema.keys, *(key for lookup in self.lookups for key in lookup.added)]

    def find(self, typed: str, option: str) -> str:
        """The key that the user means, whatever its letter case."""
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
        """The sheet's column for each key that it has one for."""
        return {key: plain_name(key) for key in self.names if plain_name(key) in sheet.headings}

    def spelling(self, key: str, typed: str) -> str:
        """The value as the rows spell it, if they have only one that a spreadsheet's cell can mean."""
        alike = self._by_folded(key).get(folded(typed), [])
        return alike[0] if len(alike) == 1 else typed

    def add_lookup(self, path: Path) -> None:
        """A file's columns that are keys select its line; its other columns become keys."""
        # An export's preamble often has a line "Source".
        known = {plain_name(key) for key in self.names if key not in (self._schema.source_key, ORIGIN)}
        sheet = read_sheet(
            path,
            "--lookup",
            lambda names: bool(known & set(names)) and len(names) > 1,
            f"a column for one of the keys ({', '.join(sorted(known))}), and one for each key to add",
        )
        matched = self.columns_in(sheet)
        added = tuple(column for column in sheet.headings if column not in matched.values())
        if not added:
            raise UsageError(f"{sheet.name} adds no key: the rows have all of its columns.", "Rename one.")
        table: dict[Group, Group] = {}
        for line in sheet.lines:
            found = tuple(self.spelling(key, line.cells[column]) for key, column in matched.items())
            values = tuple(line.cells[column] or UNKNOWN for column in added)
            if any(found) and table.setdefault(found, values) != values:
                raise sheet.error(line, f"{' / '.join(found)} was given other values on an earlier line.")
        self.lookups.append(Lookup(sheet.name, tuple(matched), added, table))

    def stored_behind(self, keys: Iterable[str]) -> list[str]:
        """The rows' own keys from which `keys` follow."""
        needed = list(keys)
        for lookup in reversed(self.lookups):
            if set(lookup.added) & set(needed):
                needed += lookup.matched
        return [key for key in dict.fromkeys(needed) if key in self._schema.keys]

    def grouping(self, keys: Sequence[str], allowed: Mapping[str, Collection[str]]) -> Grouping:
        """Groups by `keys`, and leaves out rows whose value of an added key is not `allowed`."""
        stored = self.stored_behind([*keys, *allowed])

        @functools.cache
        def group_of(values: Group) -> Group | None:
            row = dict(zip(stored, values, strict=True))
            for lookup in self.lookups:
                if row.keys() >= set(lookup.matched):
                    found = lookup.table.get(tuple(row[key] for key in lookup.matched))
                    row.update(zip(lookup.added, found or [UNKNOWN] * len(lookup.added), strict=True))
            if any(row[key] not in wanted for key, wanted in allowed.items()):
                return None
            return tuple(row[key] for key in keys)

        return Grouping(stored, group_of)

    def _values(self, key: str) -> frozenset[str]:
        for lookup in self.lookups:
            if key in lookup.added:
                position = lookup.added.index(key)
                return frozenset({UNKNOWN, *(values[position] for values in lookup.table.values())})
        return frozenset(value for (value,) in self._store.distinct(ANY_ROW, [key]))

    def _fold_values(self, key: str) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for value in self.values(key):
            alike.setdefault(folded(value), []).append(value)
        return alike
