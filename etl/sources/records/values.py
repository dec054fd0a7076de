"""A file has no mapping, so the way in which the profile uses a field says whether it is a number or text."""

from collections.abc import Iterable
from typing import Any

from etl.profile import Profile
from etl.profile.collect import STORED_END, STORED_START
from etl.profile.expression import Call, Expression, Field, Op, Text
from etl.profile.filters import fields_in_filter
from etl.profile.value_types import ValueType

LONGEST_VALUE = 8000

Demands = dict[str, ValueType | None]
"""A field that is only tested, or compared with another, has None: each value is what it looks like."""

_ON_NUMBERS = {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MIN, Op.MAX, Op.SUM}
_ON_NUMBERS |= {Op.LESS, Op.AT_MOST, Op.GREATER, Op.AT_LEAST}
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}


def demands_of(numbers: Iterable[Expression], tests: Iterable[Expression] = ()) -> Demands:
    """Say what some expressions need their fields to be. A number goes before text, and text before None."""
    roots = [*((root, ValueType.NUMBER) for root in numbers), *((root, None) for root in tests)]
    demands: Demands = {}
    # The second round passes on what the first has learnt, as from `a * 2` to `a == b`.
    for root, wanted in roots * 2:
        _demand(root, wanted, demands)
    return demands


def stored_demands(profile: Profile) -> Demands:
    """Say which fields a record needs besides its lifetime, and what each must be."""
    labels = [*profile.key_expressions.values(), *profile.identity_expressions]
    tests = [label for label in labels if not _is_choice_of_fields(label)]
    tests += filter(None, [profile.provisional_expression])
    tests += [Field(name) for text in profile.filters for name in fields_in_filter(text)]
    demands = demands_of((column.expression for column in profile.columns.values()), tests)
    for name in profile.value_fields:
        demands.setdefault(name, ValueType.TEXT)
    return {name: demands[name] for name in sorted(demands) if name not in (STORED_START, STORED_END)}


def as_text(value: object) -> str | None:
    if isinstance(value, str):
        if len(value) > LONGEST_VALUE:
            raise ValueError(f"is longer than {LONGEST_VALUE:,} characters")
        return value or None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(int(value) if value % 1 == 0 and abs(value) < 2**63 else value)
    raise ValueError("is an object, and not a value")


def as_it_looks(value: object) -> Any:
    """Read text as a truth or a number if that loses nothing of it, as it would of 007."""
    if isinstance(value, int | float):
        return value
    if (text := as_text(value)) is None:
        return None
    try:
        number = float(text)
    except ValueError:
        return _TRUTHS.get(text.lower(), text)
    if not abs(number) < 2**53 or text not in (str(number), as_text(number)):
        return text
    return int(number) if number.is_integer() else number


def mapped_type(demand: ValueType | None, kinds_seen: set[type], is_key: bool) -> str:
    if demand is None and kinds_seen == {bool}:
        return "boolean"
    if demand == ValueType.NUMBER or (demand is None and kinds_seen and kinds_seen <= {int, float}):
        return "long" if is_key and float not in kinds_seen else "double"
    return "keyword"


def _is_choice_of_fields(label: Expression) -> bool:
    if isinstance(label, Call) and label.op == Op.FIRST:
        return all(map(_is_choice_of_fields, label.arguments))
    return isinstance(label, Field)


def _demand(node: Expression, wanted: ValueType | None, demands: Demands) -> ValueType | None:
    """Note what the node needs of its fields, and return its own type if that is known."""
    match node:
        case Field(name):
            if demands.get(name) != ValueType.NUMBER:
                demands[name] = wanted or demands.get(name)
            return demands[name]
        case Call(Op.IF, (test, *choices)):
            _demand(test, None, demands)
            return _demand_alike(choices, wanted, demands)
        case Call(Op.FIRST, choices):
            return _demand_alike(choices, wanted, demands)
        case Call(Op.EQUAL | Op.NOT_EQUAL, sides):
            _demand_alike(sides, None, demands)
        case Call(op, arguments):
            is_logic = op in (Op.AND, Op.OR, Op.NOT)
            needed = ValueType.NUMBER if op in _ON_NUMBERS else None if is_logic else ValueType.TEXT
            for argument in arguments:
                _demand(argument, needed, demands)
            if needed == ValueType.TEXT and op not in (Op.NUMBER, Op.MEBIBYTES):
                return ValueType.TEXT
        case Text():
            return ValueType.TEXT
    return ValueType.NUMBER


def _demand_alike(
    nodes: Iterable[Expression], wanted: ValueType | None, demands: Demands
) -> ValueType | None:
    nodes = list(nodes)
    found = [_demand(node, wanted, demands) for node in nodes]
    if not wanted and (wanted := next(filter(None, found), None)):
        for node, known in zip(nodes, found, strict=True):
            if not known:
                _demand(node, wanted, demands)
    return wanted
