"""This is the one evaluator of a profile's expressions in Python. It agrees with expressions.painless."""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from etl.profile.expression import Call, Expression, Field, Length, Number, Op, Text

Value = float | str | None
"""None is absent."""

# What Java trims, which is not all that Python takes for white space.
_BLANKS = "".join(map(chr, range(33)))
_NUMBER = r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
_QUANTITY = re.compile(_NUMBER + r"(?:([KMGTPE])i|([kMGTPE])|([mun]))?", re.A)
_SIZE = re.compile(_NUMBER + r"(?:[\0- ]*([KMGTP])I?B?)?", re.A)
_MEBIBYTES_IN = {"K": 2.0**-10, "M": 1.0, "G": 2.0**10, "T": 2.0**20, "P": 2.0**30}
_KEY_DECIMALS = 6
_LONGEST_WHOLE_KEY = 1e18


class Facts(NamedTuple):
    """The facts are what an expression can see of one record."""

    values: Mapping[str, Sequence[float] | Sequence[str]]
    """Each field's values stand lowest first."""
    seconds: float


Evaluator = Callable[[Facts], Value]


def evaluator(expression: Expression) -> Evaluator:
    match expression:
        case Number(constant) | Text(constant):
            return lambda _: constant
        case Length():
            return lambda facts: facts.seconds
        case Field(name):
            return lambda facts: found[0] if (found := facts.values.get(name)) else None
        case Call(Op.SUM, (Field(name),)):
            return lambda facts: _added(found) if (found := facts.values.get(name)) else None
        case Call():
            function, arguments = _FUNCTIONS[expression.op], list(map(evaluator, expression.arguments))
            return lambda facts: function(*[argument(facts) for argument in arguments])


def amount(value: Value) -> float:
    return 0.0 if value is None or isinstance(value, str) else value


def computed_key(value: Value) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if not math.isfinite(value):
        return None
    # The number is rounded as it is written, not as its binary form has it.
    written = Decimal(int(value) if value.is_integer() and abs(value) < _LONGEST_WHOLE_KEY else repr(value))
    digits = f"{written:.{_KEY_DECIMALS}f}".rstrip("0").rstrip(".")
    return "0" if digits == "-0" else digits


def _added(values: Sequence[Value]) -> float:
    """Add from left to right, which `sum` does only before Python 3.12."""
    return reduce(operator.add, map(amount, values), 0.0)


def _of_numbers(function: Callable[..., float]) -> Callable[..., Value]:
    return lambda *values: float(function(*map(amount, values)))


def _extreme(choose: Callable[[Sequence[float]], float]) -> Callable[..., Value]:
    return _of_numbers(lambda *numbers: math.nan if any(map(math.isnan, numbers)) else choose(numbers))


def _are_equal(left: Value, right: Value) -> bool:
    return left == right or not (left or right)


def _chosen(test: Value, if_true: Value, otherwise: Value) -> Value:
    return if_true if test else otherwise


def _item(text: Value, name: Value) -> Value:
    items = (item.partition("=") for item in text.split(",")) if isinstance(text, str) else ()
    return next(
        (value.strip(_BLANKS) for key, sign, value in items if sign and key.strip(_BLANKS) == name), None
    )


def _cutting(find: Callable[[str, str], int], *, keeps_head: bool) -> Callable[..., Value]:
    """Text that lacks the separator is all before it."""

    def cut(text: Value, separator: str) -> Value:
        if not isinstance(text, str):
            return None
        if (at := find(text, separator)) < 0:
            return text if keeps_head else None
        return text[:at] if keeps_head else text[at + len(separator) :]

    return cut


def _contains(text: Value, part: str) -> Value:
    return float(isinstance(text, str) and part in text)


def read_number(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    if not (found := _QUANTITY.fullmatch(value.strip(_BLANKS))):
        return None
    digits, binary, above, below = found.groups()
    if below:
        return _if_finite(float(digits) / 1000 ** ("mun".index(below) + 1))
    if unit := binary or above:
        return _if_finite(float(digits) * (1024 if binary else 1000) ** ("KMGTPE".index(unit.upper()) + 1))
    return _if_finite(float(digits))


def _mebibytes(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    found = _SIZE.fullmatch(value.strip(_BLANKS).upper())
    return _if_finite(float(found[1]) * _MEBIBYTES_IN[found[2] or "M"]) if found else None


def _if_finite(number: float) -> Value:
    return number if math.isfinite(number) else None


_FUNCTIONS: dict[Op, Callable[..., Value]] = {
    Op.ADD: _of_numbers(operator.add),
    Op.SUBTRACT: _of_numbers(operator.sub),
    Op.MULTIPLY: _of_numbers(lambda left, right: left * right if left and right else 0),
    Op.DIVIDE: _of_numbers(lambda dividend, divisor: dividend / divisor if divisor else 0),
    Op.LESS: _of_numbers(operator.lt),
    Op.AT_MOST: _of_numbers(operator.le),
    Op.GREATER: _of_numbers(operator.gt),
    Op.AT_LEAST: _of_numbers(operator.ge),
    Op.MIN: _extreme(min),
    Op.MAX: _extreme(max),
    Op.EQUAL: lambda *pair: float(_are_equal(*pair)),
    Op.NOT_EQUAL: lambda *pair: float(not _are_equal(*pair)),
    Op.AND: lambda *values: float(all(values)),
    Op.OR: lambda *values: float(any(values)),
    Op.NOT: lambda *values: float(not any(values)),
    Op.IF: _chosen,
    Op.FIRST: lambda *values: next((value for value in values if value not in (None, "")), None),
    Op.ITEM: _item,
    Op.BEFORE: _cutting(str.find, keeps_head=True),
    Op.AFTER: _cutting(str.find, keeps_head=False),
    Op.BEFORE_LAST: _cutting(str.rfind, keeps_head=True),
    Op.AFTER_LAST: _cutting(str.rfind, keeps_head=False),
    Op.CONTAINS: _contains,
    Op.NUMBER: read_number,
    Op.MEBIBYTES: _mebibytes,
}
