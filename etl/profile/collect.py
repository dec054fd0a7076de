"""A profile's `[collect]` table says how `collect records` makes lifetimes of the documents that it reads."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, tzinfo
from enum import StrEnum

from etl.profile.expression import Call, Expression, Length, Number, Op, Place, ProfileError, walk
from etl.profile.lifetime import NANOSECONDS_IN, constant_seconds
from etl.profile.settings import CollectSettings
from etl.profile.value_types import type_of
from etl.timetext import parse_duration
from etl.zones import parse_zone

STORED_START, STORED_END = "start", "end"
"""A collected record has its lifetime under these names."""

_LIFETIME = ("start", "end", "duration")
_FORMS = 'two of "start", "end" and "duration"; or "time", "opens" and "closes"; or "time" and "lasts"'
# These would be mistakes as expressions, and are what people write for a field: @timestamp, Start Time (UTC).
_BARE_NAME = re.compile(
    r"@[\w.@-]+|(?!not\b)[^\W\d][\w.]*(?: (?!and\b|or\b)\w+)+(?: \(\w+\))?|\w+ \([A-Z]{3}\)"
)

Resolver = Callable[[str, str], Expression]
"""A resolver takes an expression's text and its setting's name, and writes out the names of `[fields]`."""


class Form(StrEnum):
    """The form says what each document is."""

    LIFETIME = "lifetime"
    EVENT = "event"
    SAMPLE = "sample"


@dataclass(frozen=True)
class Collect:
    """Every Field in these expressions is a field of the documents. Those that the form lacks are None."""

    form: Form
    input: str | None
    where: Expression | None
    """A document for which this is false is passed over."""
    start: Expression | None
    end: Expression | None
    duration: Expression | None
    time: Expression | None
    opens: Expression | None
    closes: Expression | None
    lasts: int | None
    """A sample holds for at most so many seconds."""
    day_first: bool | None
    """This says how to read a date such as 03/04/2026, if the profile tells."""
    zone: tzinfo
    """Times that have no offset are read in this zone."""
    time_unit: str | None
    duration_unit: str
    """Both units are keys of NANOSECONDS_IN."""

    @property
    def expressions(self) -> list[Expression]:
        found = (self.where, self.start, self.end, self.duration, self.time, self.opens, self.closes)
        return [expression for expression in found if expression is not None]


def read_collect(settings: CollectSettings, resolve: Resolver) -> Collect:
    """Raise ProfileError if the settings are none of the three forms, or an expression is wrong."""

    def alternative(name: str, text: str) -> Expression:
        if name == "duration" and (seconds := constant_seconds(text)) is not None:
            return Number(seconds * 1e9 / NANOSECONDS_IN[settings.duration_unit])
        is_name = name in (*_LIFETIME, "time") and _BARE_NAME.fullmatch(text.strip())
        found = resolve(f"`{text.strip()}`" if is_name else text, f"collect.{name}")
        if length := next((node for node in walk(found) if isinstance(node, Length)), None):
            raise ProfileError(length.place, "a document has no lifetime until it has been collected")
        type_of(found, lambda _: None)
        return found

    def expression(name: str) -> Expression | None:
        written = getattr(settings, name)
        if not written:
            return None
        found = tuple(
            alternative(name, text) for text in ([written] if isinstance(written, str) else written)
        )
        return found[0] if len(found) == 1 else Call(Op.FIRST, found, place=Place(f"collect.{name}"))

    return Collect(
        form=_form_of(settings),
        input=settings.input,
        where=expression("where"),
        start=expression("start"),
        end=expression("end"),
        duration=expression("duration"),
        time=expression("time"),
        opens=expression("opens"),
        closes=expression("closes"),
        lasts=int(parse_duration(settings.lasts, "lasts")) if settings.lasts else None,
        day_first=None if settings.date_order is None else settings.date_order == "dmy",
        zone=parse_zone(settings.timezone) if settings.timezone else UTC,
        time_unit=settings.time_unit,
        duration_unit=settings.duration_unit,
    )


def _form_of(settings: CollectSettings) -> Form:
    given = [name for name in (*_LIFETIME, "time", "opens", "closes", "lasts") if getattr(settings, name)]
    if len(given) == 2 and set(given) < set(_LIFETIME):
        return Form.LIFETIME
    if given == ["time", "opens", "closes"]:
        return Form.EVENT
    if given == ["time", "lasts"]:
        return Form.SAMPLE
    has = ", ".join(f'"{name}"' for name in given) or "none of them"
    raise ProfileError(Place("collect"), f"[collect] needs {_FORMS}. It has {has}", names_place=True)
