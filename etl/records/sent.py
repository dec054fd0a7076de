"""A field reader takes values from what the feeder sent, which shows where an index has mangled one.

A hit's `_source` is the document as sent. Its `fields` are the same values as the mapping parses them, which
shows what the right to read does not: a date's format, a keyword's normalizer, an alias's target.
"""

import contextlib
import ipaddress
import math
import struct
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from etl.documents import Json, Sent
from etl.fields import DATE_TYPES, INTEGER_TYPES, NUMBER_TYPES
from etl.metric import key_text
from etl.records.mapped import MappedIndex

NANOSECONDS = 10**9
_PACKING = {"float": struct.Struct("f"), "half_float": struct.Struct("e")}
# A `scaled_float` that is further off than this has lost more than rounding explains.
_MOST_SCALING_ERROR = 0.01


class FieldReader:
    """Each method gives all the values that one field has in a hit, lowest first."""

    def __init__(self, source: MappedIndex, name: str) -> None:
        self.name = name
        self.is_mangled = False
        """The index has been seen to lose a value, or a fraction, that was sent."""
        self._parsed_name = source.doc_field(name)
        self._types = source.fields.types(self._parsed_name)
        self.is_date = bool(self._types) and self._types <= DATE_TYPES
        self._whole_in = source.fields.indices_with(name, INTEGER_TYPES)
        self._rounding_in = {
            index: kind
            for kind in self._types & {*_PACKING, "scaled_float"}
            for index in source.fields.indices_with(name, [kind])
        }

    @property
    def request(self) -> Json:
        """This is the field's entry in a search's `fields`."""
        return {"field": self._parsed_name} | (
            {"format": "strict_date_optional_time_nanos"} if self.is_date else {}
        )

    def values(self, hit: Json, sent: Sent) -> list[float] | list[str]:
        """Return the values as an expression sees them."""
        if self.is_date:
            return [instant / NANOSECONDS for instant in self.instants(hit)]
        if self._types == {"boolean"}:
            return [float(text == "true") for text in self.texts(hit, sent)]
        is_text = not self._types <= NUMBER_TYPES or (
            not self._types and any(isinstance(value, str) for value in sent.get(self.name, ()))
        )
        return self.texts(hit, sent) if is_text else list(map(float, self.numbers(hit, sent)))

    def instants(self, hit: Json) -> list[int]:
        """Return a date's values in nanoseconds since the epoch."""
        return sorted(map(_nanoseconds, self._parsed(hit)))

    def numbers(self, hit: Json, sent: Sent) -> list[float]:
        """Return numbers that are rounded as the mapping rounds, but not cut. Integers stay exact."""
        numbers = _numbers(sent.get(self.name) or self._parsed(hit))
        is_cut = hit["_index"] in self._whole_in and any(number % 1 for number in numbers)
        self.is_mangled |= is_cut or bool(numbers and not self._parsed(hit))
        rounding = self._rounding_in.get(hit["_index"])
        if rounding == "scaled_float":
            scaled = _numbers(self._parsed(hit))
            is_close = len(scaled) == len(numbers) and all(
                math.isclose(*pair, rel_tol=_MOST_SCALING_ERROR) for pair in zip(scaled, numbers, strict=True)
            )
            return scaled if is_close else numbers
        if rounding:
            packing = _PACKING[rounding]
            # What is too large for the type is in the document only under `ignore_malformed`.
            with contextlib.suppress(OverflowError):
                return [packing.unpack(packing.pack(number))[0] for number in numbers]
        return numbers

    def texts(self, hit: Json, sent: Sent) -> list[str]:
        """Return the values as keys.

        One that only `_source` has, such as one over `ignore_above`, still counts.
        """
        parsed = self._parsed(hit)
        self.is_mangled |= not parsed and self.name in sent
        if parsed and self._types == {"ip"}:
            return sorted(parsed, key=_address_order)
        if self._types and self._types <= NUMBER_TYPES:
            return [str(int(number)) for number in self.numbers(hit, sent)]
        return sorted(map(key_text, parsed or sent.get(self.name, [])))

    def _parsed(self, hit: Json) -> list[Any]:
        found: list[Any] = hit.get("fields", {}).get(self._parsed_name, [])
        return found


def _nanoseconds(text: str) -> int:
    whole, _, fraction = text.removesuffix("Z").partition(".")
    try:
        seconds = int(datetime.fromisoformat(whole).replace(tzinfo=UTC).timestamp())
    except ValueError:
        # A year that Python cannot hold: before year 1, or after 9999.
        seconds = -1 if text.startswith(("-", "0000")) else 2**40
    return seconds * NANOSECONDS + int(fraction.ljust(9, "0"))


def _numbers(values: Iterable[Any]) -> list[float]:
    numbers = []
    for value in values:
        if not isinstance(value, str):
            numbers.append(value)
        elif value.isascii() and value.isdigit():
            numbers.append(int(value))
        else:
            # The engine dropped it too: it was empty, or the mapping has `ignore_malformed`.
            with contextlib.suppress(ValueError):
                numbers += filter(math.isfinite, [float(value)])
    return sorted(numbers)


def _address_order(text: str) -> bytes:
    """Order as the engine does, which keeps an IPv4 address as the IPv6 address that maps it."""
    return ipaddress.IPv6Address(text if ":" in text else f"::ffff:{text}").packed
