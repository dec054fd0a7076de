"""An expression is a tree. Every amount and key of a profile is one, and docs/profiles.md defines them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum


class Op(StrEnum):
    """The values are what users write, and are part of the definitions that rows are stored under."""

    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    EQUAL = "=="
    NOT_EQUAL = "!="
    LESS = "<"
    AT_MOST = "<="
    GREATER = ">"
    AT_LEAST = ">="
    AND = "and"
    OR = "or"
    NOT = "not"
    FIRST = "first"
    IF = "if"
    MIN = "min"
    MAX = "max"
    SUM = "sum"
    ITEM = "item"
    NUMBER = "number"
    MEBIBYTES = "mebibytes"
    BEFORE = "before"
    AFTER = "after"
    BEFORE_LAST = "before_last"
    AFTER_LAST = "after_last"
    CONTAINS = "contains"


SEARCHES = (Op.ITEM, Op.BEFORE, Op.AFTER, Op.BEFORE_LAST, Op.AFTER_LAST, Op.CONTAINS)
"""These look in their first argument, which is text, for their second, which is a Text."""


@dataclass(frozen=True)
class Place:
    """A place says where in a profile something was written."""

    setting: str
    text: str = ""
    """This is the whole expression. It is empty where the setting is only a name."""
    offset: int = 0

    def point_at(self, fault: str) -> str:
        """Return the fault, and under it the expression with a caret."""
        if not self.text:
            return f"{self.setting}: {fault}."
        return f"{self.setting}, at character {self.offset + 1}: {fault}.\n{excerpt(self.text, self.offset)}"


class ProfileError(Exception):
    """This is a fault at a place in a profile. `names_place` is for one whose words name the setting."""

    def __init__(self, place: Place, fault: str, *, names_place: bool = False) -> None:
        super().__init__(f"{fault}." if names_place else place.point_at(fault))
        self.place = place


def excerpt(text: str, offset: int | None = None) -> str:
    """Return as much of the text as fits on a line, indented, and under it a caret at `offset`."""
    first = max(0, (offset or 0) - 60)
    shown = "".join(character if character.isprintable() else " " for character in text[first : first + 100])
    return f"    {shown}" if offset is None else f"    {shown}\n    {' ' * (offset - first)}^"


@dataclass(frozen=True)
class _Node:
    place: Place = field(default=Place("the profile"), compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Number(_Node):
    value: float


@dataclass(frozen=True)
class Text(_Node):
    value: str


@dataclass(frozen=True)
class Field(_Node):
    name: str


@dataclass(frozen=True)
class Length(_Node):
    """This is `lifetime`, the record's length in seconds."""


@dataclass(frozen=True)
class Call(_Node):
    """A call applies an operator or a function. The argument of SUM is a Field."""

    op: Op
    arguments: tuple["Expression", ...]


Expression = Number | Text | Field | Length | Call

_ASSOCIATIVE = {Op.ADD, Op.MULTIPLY, Op.AND, Op.OR, Op.MIN, Op.MAX}
_COMMUTATIVE = _ASSOCIATIVE | {Op.EQUAL, Op.NOT_EQUAL}


def walk(expression: Expression) -> Iterator[Expression]:
    """Yield every node, a parent before its arguments."""
    yield expression
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from walk(argument)


def field_names(*expressions: Expression) -> list[str]:
    """Return each field that the expressions read, once, in the order written."""
    nodes = (node for expression in expressions for node in walk(expression))
    return list(dict.fromkeys(node.name for node in nodes if isinstance(node, Field)))


def canonical(expression: Expression) -> str:
    """Return text that is the same however the expression was spaced, named or ordered.

    Stored rows are recognized by it, so its form must never change.
    """
    match expression:
        case Number(value):
            return repr(float(value) + 0.0)
        case Text(value):
            return json.dumps(value)
        case Field(name):
            return f"field({json.dumps(name)})"
        case Length():
            return "lifetime"
        case Call(op):
            operands = [canonical(operand) for operand in _operands(expression)]
            return f"{op}({','.join(sorted(operands) if op in _COMMUTATIVE else operands)})"


def _operands(call: Call) -> Iterator[Expression]:
    for argument in call.arguments:
        if call.op in _ASSOCIATIVE and isinstance(argument, Call) and argument.op == call.op:
            yield from _operands(argument)
        else:
            yield argument
