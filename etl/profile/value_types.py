"""These functions say whether an expression gives a number or text, and whether its parts fit together."""

from collections.abc import Callable
from enum import StrEnum

from etl.profile.expression import SEARCHES, Call, Expression, Field, Length, Number, Op, ProfileError, Text


class ValueType(StrEnum):
    NUMBER = "a number"
    TEXT = "text"


FieldTypes = Callable[[str], ValueType | None]
"""It returns the type of a field, or None if that is not known."""


def type_of(expression: Expression, field_type: FieldTypes) -> ValueType | None:
    """Return the type, or None if only fields of no known type give it. A mismatch is a ProfileError."""
    match expression:
        case Number() | Length():
            return ValueType.NUMBER
        case Text():
            return ValueType.TEXT
        case Field(name):
            return field_type(name)
        case Call():
            return _type_of_call(expression, field_type)


def require_number(expression: Expression, field_type: FieldTypes) -> None:
    if type_of(expression, field_type) == ValueType.TEXT:
        fault = f"{_subject(expression)} is text, where a number is needed; number(...) reads one from text"
        raise ProfileError(expression.place, fault)


def _type_of_call(call: Call, field_type: FieldTypes) -> ValueType | None:
    arguments = call.arguments
    match call.op:
        case Op.FIRST:
            return _common_type(arguments, field_type)
        case Op.IF:
            type_of(arguments[0], field_type)
            return _common_type(arguments[1:], field_type)
        case op if op in SEARCHES:
            if type_of(arguments[0], field_type) == ValueType.NUMBER:
                fault = f"{_subject(arguments[0])} is a number, but {op}() reads text"
                raise ProfileError(arguments[0].place, fault)
            return ValueType.NUMBER if op == Op.CONTAINS else ValueType.TEXT
        case Op.EQUAL | Op.NOT_EQUAL:
            _common_type(arguments, field_type)
        case Op.AND | Op.OR | Op.NOT | Op.NUMBER | Op.MEBIBYTES:
            for argument in arguments:
                type_of(argument, field_type)
        case _:
            for argument in arguments:
                require_number(argument, field_type)
    return ValueType.NUMBER


def _common_type(alternatives: tuple[Expression, ...], field_type: FieldTypes) -> ValueType | None:
    common = None
    for alternative in alternatives:
        found = type_of(alternative, field_type)
        if common and found and found != common:
            fault = f"{_subject(alternative)} is {found}, but what comes before it is {common}"
            raise ProfileError(alternative.place, fault)
        common = common or found
    return common


def _subject(expression: Expression) -> str:
    return f'the field "{expression.name}"' if isinstance(expression, Field) else "this"
