"""A quantity is a number that is written as text, perhaps with a unit or a currency: 12 kWh, or $5.00."""

import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

from etl.drafting.words import as_literal, says
from etl.records.sample import Column, Sample, Value
from etl.sources.records.spelling import Spelling, is_nothing

_PARTS = re.compile(
    r"(|[A-Z]{3} |[A-Z]{0,2}[^\w\s.+-] ?)([+-]?\.?\d(?:[\d.,' ]*\d)?(?:[eE][+-]?\d+)?) ?(.*)", re.A
)
_PLAIN = re.compile(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?", re.A)
# 1.500 is a thousand and a half in much of the world.
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_OF_KUBERNETES = re.compile(r"|[mun]|[KMGTPE]i")
_LONGEST_UNIT = 12
_LEAST_SHARE_OF_NUMBERS = 0.95


class Quantity(NamedTuple):
    unit: str
    """This is the unit or the currency of one of the values, if any has one."""
    expression: str | None = None
    fault: str | None = None
    """Where no expression reads every value rightly, this clause says why."""

    @property
    def is_money(self) -> bool:
        return any(map(_is_currency, self.unit))


def numbers_in(column: Column, separator: str = ",") -> Column | None:
    """Read a column as a collection would. Return None unless it holds numbers, in at most one currency."""
    spelling = Spelling(separator=separator)
    written = {value for values in column for value in values}
    if any(
        isinstance(value, bool) or str(value).lower() in ("true", "false", "yes", "no", "y", "n")
        for value in written
    ):
        return None
    numbers: dict[Value, float | None] = {}
    # The first round shows how the file writes its numbers.
    for _ in range(2):
        for value in written - numbers.keys():
            with suppress(ValueError):
                numbers[value] = spelling.number(value)
        spelling.settle()
    cells = [value for values in column for value in values if numbers.get(value, 0) is not None]
    are_few = sum(value in numbers for value in cells) < _LEAST_SHARE_OF_NUMBERS * len(cells)
    if are_few or len(spelling.currencies) > 1:
        return None
    return [
        tuple(found for value in values if (found := numbers.get(value)) is not None) for values in column
    ]


def quantity_in(sample: Sample, name: str) -> Quantity | None:
    """Return None if most values of a field are no quantities, or all of them are 0."""
    texts = [str(value).strip() for value in sample.firsts(name) if not is_nothing(value)]
    parts = {text: found for text in dict.fromkeys(texts) if (found := _parts_of(text))}
    # A zero needs no unit.
    examples = {
        (before, after): text
        for text, (before, number, after) in parts.items()
        if after or number.strip("0.")
    }
    if not examples or sum(text in parts for text in texts) <= len(texts) / 2:
        return None
    before, after = max(examples)
    is_unit = len(after) <= _LONGEST_UNIT and not any(map(str.isdigit, after))
    unit, numbers = (before + after if is_unit else ""), [number for _, number, _ in parts.values()]
    odd = next(
        (text for text in texts if not (text in parts and is_unit and _PLAIN.fullmatch(parts[text][1]))), None
    )
    if odd:
        return Quantity(unit, fault=f'"{odd[:40]}" is no plain number')
    if says(name, "cpu|cores|mem") and all(
        not lead and _OF_KUBERNETES.fullmatch(end) for lead, end in examples
    ):
        return Quantity(unit, f"number(`{name}`)")
    if len(examples) > 1:
        one, other, *_ = examples.values()
        return Quantity(unit, fault=f'its values have different units, as "{one[:40]}" and "{other[:40]}" do')
    if unit and (dotted := [n for n in numbers if "." in n]) and all(map(_EITHER_WAY.fullmatch, dotted)):
        return Quantity(unit, fault=f"the point in {dotted[0]} could stand for decimals or for thousands")
    text = f"after(`{name}`, {as_literal(before)})" if before else f"`{name}`"
    return Quantity(unit, f"number(before({text}, {as_literal(after)}))" if after else f"number({text})")


def _parts_of(text: str) -> tuple[str, str, str] | None:
    """Return what stands before the number, the number, and what follows it."""
    if not (found := _PARTS.fullmatch(text)):
        return None
    before = found[1].strip()
    # Ticket #12 is no amount.
    return (
        (before, found[2], found[3])
        if not before or (before.isascii() and before.isalpha()) or _is_currency(before[-1])
        else None
    )


def _is_currency(letter: str) -> bool:
    return unicodedata.category(letter) == "Sc"
