"""A profile gives its settings their meaning: a lifetime, and an expression for each key and column."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from etl.metric import Kind
from etl.profile.collect import STORED_END, STORED_START, Collect, Form, read_collect
from etl.profile.consistency import check_consistency
from etl.profile.expression import (
    Call,
    Expression,
    Field,
    Length,
    Number,
    Op,
    Place,
    Text,
    canonical,
    field_names,
    walk,
)
from etl.profile.lifetime import FOREVER, FOREVER_SECONDS, Lifetime, constant_nanoseconds
from etl.profile.parser import parse
from etl.profile.resolution import resolve_all
from etl.profile.settings import METRIC_TABLES, ProfileSettings, instant_of
from etl.profile.value_types import FieldTypes, require_number, type_of
from etl.summaries.shape import Label, Mutability, Shape
from etl.text import printable
from etl.timetext import parse_duration

_LEFT_OUT = Number(-1.0)

# A late event or sample shortens or splits a collected record, which for so many seconds is no loss.
_MENDED_FOR = 7 * 86400


class Metric(NamedTuple):
    kind: Kind
    expression: Expression


class Profile(ProfileSettings):
    """Every Field in its expressions is a field of the index: the names of `[fields]` are resolved."""

    _added_filters: tuple[str, ...] = ()

    @cached_property
    def lifetime(self) -> Lifetime:
        constant = constant_nanoseconds(self.duration[0], self.duration_unit) if self.duration else None
        return Lifetime(
            tuple(self.start),
            tuple(self.end),
            tuple(self.duration) if constant is None else (),
            self.time_unit,
            self.duration_unit,
            running=FOREVER_SECONDS if self.running == FOREVER else _seconds(self.running),
            still_open=instant_of(self.still_open) if self.still_open else None,
            constant=None if constant is None else round(constant),
        )

    @cached_property
    def collecting(self) -> Collect | None:
        """This is what the `[collect]` table means, if there is one."""
        return None if self.collect is None else read_collect(self.collect, self._expression)

    @property
    def guess_warning(self) -> str | None:
        if not self.guessed:
            return None
        guesses = "; ".join(map(printable, self.guessed))
        return (
            f"the profile is a draft, and its figures rest on guesses: {guesses}. "
            "Check them, and then delete the line `guessed` from the profile."
        )

    @cached_property
    def columns(self) -> dict[str, Metric]:
        """These are the metrics of every kind, in the order of `Kind` and then in the file's."""
        return {
            name: Metric(kind, self._amount(kind, factors, f"{table}.{name}"))
            for table, kind in METRIC_TABLES.items()
            for name, factors in getattr(self, table).items()
        }

    @cached_property
    def key_expressions(self) -> dict[str, Expression]:
        """A key that the index holds ready is a bare Field, and a split is an `if`."""
        keys = {key: self.resolve(key, "group_by") for key in self.group_by}
        for name, split in self.split.items():
            is_positive = Call(Op.GREATER, (self.resolve(split.field, f"split.{name}"), Number(0.0)))
            keys[name] = Call(Op.IF, (is_positive, Text(split.positive), Text(split.otherwise)))
        return keys

    @property
    def identity_expressions(self) -> list[Expression]:
        return [self.resolve(name, "identity") for name in self.identity]

    @cached_property
    def former(self) -> "Profile | None":
        """Rows of earlier releases were made with this profile, if that was not the same."""
        if not (self.formerly or self.identity):
            return None
        settings = self.model_dump(exclude_unset=True)
        settings |= {"identity": [], "formerly": None}
        if self.formerly:
            settings["fields"] = self.fields | self.formerly.fields
            settings["filter"] = self.filter if self.formerly.filter is None else self.formerly.filter
        return reduce(Profile.with_filter, self._added_filters, Profile.model_validate(settings))

    @property
    def id_keys(self) -> list[str]:
        return self.keys if self.id is None else self.id

    @property
    def names_its_output(self) -> bool:
        return "output" in self.model_fields_set

    @property
    def filters(self) -> list[str]:
        """A record must match all of these query strings."""
        return [text for text in (self.filter, *self._added_filters) if text.strip()]

    def with_filter(self, text: str) -> Self:
        narrower = self.model_copy()
        narrower.__dict__.pop("former", None)
        narrower._added_filters = (*self._added_filters, text)
        return narrower

    def resolve(self, name: str, setting: str = "the profile") -> Expression:
        """Return what a name stands for: an entry of `[fields]`, or else the index's field."""
        return self._computed.get(name) or Field(name, place=Place(setting))

    def expression_of(self, column_or_key: str) -> Expression:
        column = self.columns.get(column_or_key)
        return column.expression if column else self.key_expressions[column_or_key]

    def fields_of(self, column_or_key: str) -> list[str]:
        return field_names(self.expression_of(column_or_key))

    def definition(self, column_or_key: str) -> str:
        """Return text that changes only with the meaning. Rows are stored under it, so its form is fixed."""
        column = self.columns.get(column_or_key)
        return f"{column.kind if column else 'key'} {canonical(self.expression_of(column_or_key))}"

    @cached_property
    def shape(self) -> Shape:
        kinds = {name: column.kind for name, column in self.columns.items()}
        definitions = {name: self.definition(name) for name in (*self.keys, *kinds)}
        former = self.former.shape if self.former and self.formerly else None
        keys, id_keys = tuple(self.keys), tuple(self.id_keys)
        labels = {
            name: Label(self.labels.get(name, "").strip(), self.units.get(name, "").strip())
            for name in self.labels | self.units
        }
        lifetime, mutability = self.lifetime.definition, self._mutability()
        return Shape(keys, id_keys, kinds, lifetime, definitions, mutability, former=former, labels=labels)

    @property
    def expressions(self) -> list[Expression]:
        """These are computed for each record: the columns, the keys, `provisional` and the identity."""
        provisional = [self.provisional_expression] if self.provisional_expression else []
        return [
            *map(self.expression_of, [*self.columns, *self.keys]),
            *provisional,
            *self.identity_expressions,
        ]

    @property
    def value_fields(self) -> list[str]:
        """These are all the index's fields that are read, but for those that only give the lifetime."""
        return field_names(*self.expressions)

    @property
    def number_fields(self) -> list[str]:
        """These are the fields behind the columns and splits."""
        return field_names(*map(self.expression_of, [*self.columns, *self.split]))

    @property
    def fraction_fields(self) -> list[str]:
        return _matching([*self.number_fields, *self.lifetime.duration], self.fractions)

    def is_optional(self, field: str) -> bool:
        return bool(_matching([field], self.optional))

    @cached_property
    def provisional_expression(self) -> Expression | None:
        return None if self.provisional is None else self._expression(self.provisional, "provisional")

    @property
    def provisional_seconds(self) -> int | None:
        if self.provisional or self.provisional_for:
            return _seconds(self.provisional_for)
        return _MENDED_FOR if self.collecting and self.collecting.form != Form.LIFETIME else None

    def check_types(self, field_type: FieldTypes) -> None:
        """Raise ProfileError where text stands for a number, or the reverse."""
        for column in self.columns.values():
            require_number(column.expression, field_type)
        for expression in self.expressions:
            type_of(expression, field_type)

    def _mutability(self) -> Mutability:
        drifting, fractions = _matching(self.columns, self.drifting), set(self.fraction_fields)
        steady = {
            name: column
            for name, column in self.columns.items()
            if column.kind != Kind.PEAK
            and name not in drifting
            and fractions.isdisjoint(self.fields_of(name))
        }
        # A total is spread anew, and an end moves on, whenever a record's life grows.
        only_growing = [
            name
            for name, (kind, expression) in steady.items()
            if kind in (Kind.LEVEL, Kind.AT_START, Kind.DISTRIBUTION) and Length() not in walk(expression)
        ]
        marks = set(field_names(self.provisional_expression) if self.provisional_expression else ())
        marked = [name for name in self.columns if marks.intersection(self.fields_of(name))]
        tells_the_living = self.running or self.provisional or self.provisional_seconds
        return Mutability(
            self.changing_keys,
            list(steady),
            only_growing,
            self.provisional_seconds,
            marked,
            is_restless=bool(fractions),
            may_all_live=bool(fractions or drifting or self.changing_keys) and not tells_the_living,
        )

    @cached_property
    def _written(self) -> dict[str, Expression]:
        return {name: parse(text, f"fields.{name}") for name, text in self.fields.items()}

    @cached_property
    def _computed(self) -> dict[str, Expression]:
        return resolve_all(self._written)

    def _expression(self, text: str, setting: str) -> Expression:
        # No entry of [fields] can have the empty name.
        return resolve_all({**self._written, "": parse(text, setting)})[""]

    def _amount(self, kind: Kind, factors: list[str | float], setting: str) -> Expression:
        operands = [self.resolve(f, setting) if isinstance(f, str) else Number(f) for f in factors]

        def call(operator: Op, *arguments: Expression) -> Expression:
            return Call(operator, arguments, place=Place(setting))

        amount = reduce(partial(call, Op.MULTIPLY), operands)
        if kind is not Kind.DISTRIBUTION:
            return amount
        # A distribution leaves out a negative amount, and is given one if a factor is absent or negative.
        guarded = [call(Op.FIRST, one, _LEFT_OUT) for one in operands]
        if len(guarded) == 1:
            return guarded[0]
        return call(Op.IF, call(Op.LESS, call(Op.MIN, *guarded), Number(0.0)), _LEFT_OUT, amount)

    @model_validator(mode="before")
    @classmethod
    def _read_what_is_collected(cls, settings: Any) -> Any:
        """Give a profile that collects the only lifetime that it can have, unless it names one."""
        is_collecting = isinstance(settings, dict) and settings.get("collect") is not None
        if is_collecting and settings.keys().isdisjoint(["start", "end", "duration"]):
            return {"start": STORED_START, "end": STORED_END, **settings}
        return settings

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_consistency(self, self.collecting)
        for expression in self._computed.values():
            type_of(expression, lambda _: None)
        self.check_types(lambda _: None)
        return self


def _seconds(duration: str | None) -> int | None:
    return int(parse_duration(duration, "the duration")) if duration else None


def _matching(names: Iterable[str], patterns: list[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]
