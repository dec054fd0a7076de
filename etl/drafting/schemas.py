"""What is known of common producers is data, in schemas.toml, which also says what each entry means."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from etl.records.sample import Sample


@dataclass(frozen=True)
class Schema:
    title: str
    start: str | None = None
    end: str | None = None
    duration: str | None = None
    duration_unit: str | None = None
    has: Sequence[str] = ()
    when: Mapping[str, str] = field(default_factory=dict)
    unless: Mapping[str, str] = field(default_factory=dict)
    are_samples: bool = False
    may_be_open: bool = False
    yields: bool = False

    def fits(self, sample: Sample) -> bool:
        def has_value(name: str, value: str) -> bool:
            return any(value in values for values in sample.columns.get(name, ()))

        names = filter(None, (self.start, self.end, self.duration, *self.has))
        return (
            all(name in sample.columns for name in names)
            and all(has_value(*pair) for pair in self.when.items())
            and not any(has_value(*pair) for pair in self.unless.items())
        )


@dataclass(frozen=True)
class Knowledge:
    bookkeeping: Sequence[str]
    kinds: Sequence[str]
    units: Mapping[str, str]
    schemas: Sequence[Schema]


@cache
def known() -> Knowledge:
    written = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    schemas = [Schema(**entry) for entry in written.pop("schemas")]
    return Knowledge(**written, schemas=schemas)


def schema_of(sample: Sample) -> Schema | None:
    return next((schema for schema in known().schemas if schema.fits(sample)), None)
