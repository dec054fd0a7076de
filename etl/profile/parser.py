"""The parser turns the text of an expression into a tree, by recursive descent."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from etl.profile.expression import (
    SEARCHES,
    Call,
    Expression,
    Field,
    Length,
    Number,
    Op,
    Place,
    ProfileError,
    Text,
)
from etl.text import closest

LONGEST_EXPRESSION = 2000
DEEPEST_NESTING = 32
MOST_ARGUMENTS = 32

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<word>[^\W\d]\w*(?:\.\w+)*)
      | (?P<text>'(?:[^']|'')*'|"(?:[^"]|"")*")
      | (?P<name>`[^`]*`)
      | (?P<symbol>[=!<>]=|[-+*/<>(),])
      | (?P<stray>\S)""",
    re.VERBOSE,
)
_COMPARISONS = (Op.EQUAL, Op.NOT_EQUAL, Op.LESS, Op.AT_MOST, Op.GREATER, Op.AT_LEAST)
_ARGUMENT_COUNTS = {
    Op.FIRST: (1, MOST_ARGUMENTS),
    Op.IF: (3, 3),
    Op.MIN: (2, MOST_ARGUMENTS),
    Op.MAX: (2, MOST_ARGUMENTS),
    Op.SUM: (1, 1),
    **dict.fromkeys(SEARCHES, (2, 2)),
    Op.NUMBER: (1, 1),
    Op.MEBIBYTES: (1, 1),
}
_STRAY_FAULTS = {
    "=": "write == to compare",
    "&": 'write "and"',
    "|": 'write "or"',
    "!": 'write "not", or != to compare',
    "?": "write if(test, a, b)",
    **dict.fromkeys("'\"`", "this quote is never closed"),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "write text between straight quotes"),
}


class _Token(NamedTuple):
    kind: str
    text: str
    place: Place


def check_name(name: str) -> str:
    """Return a field's name without the spaces around it. Raise ValueError if it cannot be one."""
    name = name.strip()
    if not all(name.split(".")) or set(name) & set("*,") or not name.isprintable() or len(name) > 255:
        raise ValueError(f'"{name[:60]}" is not a field name: give one name per string, with no * or comma')
    return name


def parse(text: str, setting: str) -> Expression:
    """Parse an expression, which `setting` names in errors. Each name is left as written, in a Field."""
    if len(text) > LONGEST_EXPRESSION:
        raise ProfileError(Place(setting), f"it is longer than {LONGEST_EXPRESSION:,} characters")
    return _Parser(list(_tokens(text, setting))).whole()


def _tokens(text: str, setting: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text):
        kind, word, place = str(found.lastgroup), found[0], Place(setting, text, found.start())
        if kind == "stray":
            fault = f'"{word}" has no meaning here; put a name that holds it between backticks'
            raise ProfileError(place, _STRAY_FAULTS.get(word, fault))
        if kind == "word" and word.lower() in (Op.AND, Op.OR, Op.NOT):
            kind, word = "symbol", word.lower()
        yield _Token(kind, word, place)
    yield _Token("end", "", Place(setting, text, len(text.rstrip())))


class _Parser:
    """The parser has one method for each level of precedence, loosest first."""

    def __init__(self, tokens: list[_Token]) -> None:
        self._pending = tokens[::-1]
        self._nesting = 0

    def whole(self) -> Expression:
        expression = self._either()
        if self._pending[-1].kind != "end":
            raise self._expected("an operator")
        return expression

    def _either(self) -> Expression:
        return self._chain(self._both, Op.OR)

    def _both(self) -> Expression:
        return self._chain(self._negation, Op.AND)

    def _negation(self) -> Expression:
        if token := self._take(Op.NOT):
            with self._nested(token):
                return Call(Op.NOT, (self._negation(),), place=token.place)
        return self._comparison()

    def _comparison(self) -> Expression:
        left = self._terms()
        if not (token := self._take(*_COMPARISONS)):
            return left
        comparison = Call(Op(token.text), (left, self._terms()), place=token.place)
        if another := self._take(*_COMPARISONS):
            raise ProfileError(another.place, 'comparisons do not chain; join them with "and"')
        return comparison

    def _terms(self) -> Expression:
        return self._chain(self._factors, Op.ADD, Op.SUBTRACT)

    def _factors(self) -> Expression:
        return self._chain(self._signed, Op.MULTIPLY, Op.DIVIDE)

    def _signed(self) -> Expression:
        if not (token := self._take(Op.SUBTRACT)):
            return self._value()
        with self._nested(token):
            operand = self._signed()
        if isinstance(operand, Number):
            return Number(0.0 - operand.value, place=token.place)
        return Call(Op.SUBTRACT, (Number(0.0), operand), place=token.place)

    def _value(self) -> Expression:
        if token := self._take("("):
            with self._nested(token):
                inner = self._either()
            if not self._take(")"):
                raise self._expected('")"')
            return inner
        if self._pending[-1].kind in ("symbol", "end"):
            raise self._expected("a value")
        token = self._pending.pop()
        return self._function(token) if token.kind == "word" and self._take("(") else _leaf(token)

    def _function(self, token: _Token) -> Call:
        name = token.text.lower()
        if name not in _ARGUMENT_COUNTS:
            close = closest(name, _ARGUMENT_COUNTS)
            hint = f'did you mean "{close}"?' if close else f"there are {', '.join(_ARGUMENT_COUNTS)}"
            raise ProfileError(token.place, f'there is no function "{token.text}" ({hint})')
        with self._nested(token):
            arguments = [self._either()]
            while self._take(","):
                arguments.append(self._either())
        if not self._take(")"):
            raise self._expected('"," or ")"')
        fewest, most = _ARGUMENT_COUNTS[Op(name)]
        if not fewest <= len(arguments) <= most:
            wanted = f"{fewest} to {most}" if fewest < most else fewest
            fault = f"{name}() takes {wanted} argument{'s' if most > 1 else ''}, not {len(arguments)}"
            raise ProfileError(token.place, fault)
        return Call(Op(name), tuple(arguments), place=token.place)

    def _chain(self, operand: Callable[[], Expression], *operators: Op) -> Expression:
        left = operand()
        while token := self._take(*operators):
            left = Call(Op(token.text), (left, operand()), place=token.place)
        return left

    def _take(self, *symbols: str) -> _Token | None:
        token = self._pending[-1]
        return self._pending.pop() if token.kind == "symbol" and token.text in symbols else None

    def _expected(self, what: str) -> ProfileError:
        token = self._pending[-1]
        found = "the expression ends" if token.kind == "end" else f'found "{token.text[:40]}"'
        return ProfileError(token.place, f"expected {what}, but {found}")

    @contextmanager
    def _nested(self, token: _Token) -> Iterator[None]:
        self._nesting += 1
        if self._nesting > DEEPEST_NESTING:
            raise ProfileError(token.place, f"it is nested more than {DEEPEST_NESTING} deep")
        yield
        self._nesting -= 1


def _leaf(token: _Token) -> Expression:
    kind, text, place = token
    if kind == "number":
        if not math.isfinite(float(text)):
            raise ProfileError(place, "this number is too large")
        return Number(float(text), place=place)
    if kind == "text":
        return Text(text[1:-1].replace(text[0] * 2, text[0]), place=place)
    if text == "lifetime":
        return Length(place=place)
    if text.lower() in ("true", "false"):
        return Number(float(text.lower() == "true"), place=place)
    try:
        return Field(check_name(text.strip("`")), place=place)
    except ValueError as error:
        raise ProfileError(place, str(error)) from None
