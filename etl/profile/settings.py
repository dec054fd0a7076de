"""The settings are a profile as it is written. This module says what each may hold."""

import math
from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from etl.errors import UsageError
from etl.metric import Kind
from etl.profile.lifetime import FOREVER
from etl.profile.parser import check_name
from etl.timetext import parse_duration, parse_time
from etl.window import LONGEST_INTERVAL
from etl.zones import parse_zone

METRIC_TABLES = {
    "metrics": Kind.LEVEL,
    "totals": Kind.TOTAL,
    "at_start": Kind.AT_START,
    "at_end": Kind.AT_END,
    "distributions": Kind.DISTRIBUTION,
    "peaks": Kind.PEAK,
}
TABLES = ("collect", "fields", "split", *METRIC_TABLES, "labels", "units")
MOST_METRICS = 256


def entries_of(table: dict[str, Any], *, empty_too: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each value under its dotted name. A table with no entries counts as a value if `empty_too`."""
    for name, value in table.items():
        if isinstance(value, dict) and (value or not empty_too):
            yield from ((f"{name}.{inner}", leaf) for inner, leaf in entries_of(value, empty_too=empty_too))
        else:
            yield name, value


def flatten(table: Any) -> Any:
    """`claimed.Cpus = ...` without quotes is a nested table to TOML, but means the same."""
    if not isinstance(table, dict):
        return table
    flat = {}
    for name, value in entries_of(table):
        if name in flat:
            raise ValueError(f'"{name}" is defined twice, with and without quotes')
        flat[name] = value
    return flat


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


def _check_factor(value: Any) -> str | float:
    if isinstance(value, str):
        try:
            return check_name(value)
        except ValueError as error:
            raise ValueError(f"{error}. An expression goes under [fields]") from None
    if _is_number(value) and abs(value) < 1e308:
        return float(value)
    raise ValueError("give a field's name, a number, or a list of them to multiply")


def _number_as_text(value: Any) -> Any:
    return str(value) if _is_number(value) else value


def _check_duration(text: str) -> str:
    try:
        seconds = parse_duration(text, "the duration")
    except UsageError as error:
        raise ValueError(f"{error.cause} {error.fix}".rstrip(". ")) from None
    if not 1 <= seconds <= LONGEST_INTERVAL or not seconds.is_integer():
        raise ValueError(f'"{text}" must be a whole number of seconds, from 1s to 366d')
    return text


def _check_running(text: str) -> str:
    if text.strip().lower() == FOREVER:
        return FOREVER
    try:
        return _check_duration(text)
    except ValueError as error:
        raise ValueError(f'{error}. For no limit, write "{FOREVER}"') from None


def instant_of(text: str) -> int:
    """Return the epoch second of a date such as 2099-01-01. Raise ValueError for any other text."""
    try:
        # A duration would count back from this `now`, and so gives no time after the epoch.
        seconds = parse_time(text, "the date", now=0)
    except UsageError as error:
        raise ValueError(error.cause.rstrip(".")) from None
    if seconds <= 0:
        raise ValueError('give a date after 1970, such as "2099-01-01"')
    return int(seconds)


def _check_instant(value: Any) -> str:
    text = value.isoformat() if isinstance(value, date) else str(value)
    instant_of(text)
    return text


def _check_zone(text: str) -> str:
    try:
        parse_zone(text)
    except UsageError as error:
        raise ValueError(f"{error.cause.removeprefix('--timezone ')} {error.fix}".rstrip(". ")) from None
    return text


def _in_lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _unit_symbol(value: Any) -> Any:
    words = {"second": "s", "millisecond": "ms", "microsecond": "us", "nanosecond": "ns"}
    if not isinstance(value, str):
        return value
    word = value.strip().lower()
    return words.get(word.removesuffix("s"), word)


Name = Annotated[str, AfterValidator(check_name)]
Names = Annotated[list[Name], BeforeValidator(as_list)]
Patterns = Annotated[list[str], BeforeValidator(as_list)]
Fallbacks = Annotated[Names, Field(max_length=8)]
Duration = Annotated[str, BeforeValidator(_number_as_text), AfterValidator(_check_duration)]
Unit = Annotated[Literal["s", "ms", "us", "ns"], BeforeValidator(_unit_symbol)]
ExpressionText = Annotated[str, BeforeValidator(_number_as_text)]
Factor = Annotated[str | float, PlainValidator(_check_factor)]
Product = Annotated[list[Factor], BeforeValidator(as_list), Field(min_length=1, max_length=8)]
MetricTable = Annotated[dict[Name, Product], Field(max_length=MOST_METRICS), BeforeValidator(flatten)]
WordTable = Annotated[
    dict[Name, Annotated[str, Field(max_length=60)]], Field(max_length=MOST_METRICS), BeforeValidator(flatten)
]


class Split(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    field: Name
    positive: str
    otherwise: str


FieldTable = Annotated[dict[Name, ExpressionText], Field(max_length=256), BeforeValidator(flatten)]


class Formerly(BaseModel):
    """These are the settings that earlier rows were made with, where a correction has changed them."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    filter: str | None = None
    fields: FieldTable = {}


Alternatives = Annotated[list[ExpressionText], BeforeValidator(as_list), Field(max_length=8)]


class CollectSettings(BaseModel):
    """This is the `[collect]` table. etl/profile/collect.py says what it means."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    input: str | None = None
    where: ExpressionText | None = None
    start: Alternatives = []
    end: Alternatives = []
    duration: Alternatives = []
    time: Alternatives = []
    opens: ExpressionText | None = None
    closes: ExpressionText | None = None
    lasts: Duration | None = None
    date_order: Annotated[Literal["dmy", "mdy"], BeforeValidator(_in_lower_case)] | None = None
    timezone: Annotated[str, AfterValidator(_check_zone)] | None = None
    time_unit: Unit | None = None
    duration_unit: Unit = "s"


class ProfileSettings(BaseModel):
    """The settings stand in the order in which `occupancy profile show` prints them."""

    # Only its subclass is ever validated.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    guessed: Annotated[list[str], BeforeValidator(as_list), Field(max_length=16)] = []
    input: str = "condor_status"
    output: str = "glidein_resources"
    interval: Duration | None = None
    filter: str = ""
    exclusive: Annotated[list[str], Field(max_length=8)] = []

    start: Fallbacks = []
    end: Fallbacks = []
    duration: Annotated[Fallbacks, BeforeValidator(_number_as_text)] = []
    time_unit: Unit | None = None
    duration_unit: Unit = "s"
    running: Annotated[str, BeforeValidator(_number_as_text), AfterValidator(_check_running)] | None = None
    still_open: Annotated[str, BeforeValidator(_check_instant)] | None = None

    group_by: Annotated[Names, Field(max_length=16)]
    id: Names | None = None
    identity: Annotated[Names, Field(max_length=8)] = []
    fractions: Patterns = []
    optional: Patterns = []

    changing_keys: Names = []
    drifting: Patterns = []
    provisional: ExpressionText | None = None
    provisional_for: Duration | None = None

    collect: CollectSettings | None = None
    fields: FieldTable = {}
    split: Annotated[dict[Name, Split], Field(max_length=4)] = {}
    metrics: MetricTable = {}
    totals: MetricTable = {}
    at_start: MetricTable = {}
    at_end: MetricTable = {}
    distributions: MetricTable = {}
    peaks: MetricTable = {}
    labels: WordTable = {}
    units: WordTable = {}
    formerly: Formerly | None = None

    @property
    def keys(self) -> list[str]:
        return [*self.group_by, *self.split]


SETTINGS = ("extends", *ProfileSettings.model_fields)
