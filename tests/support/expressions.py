"""Random expressions, each as text and as a Python function written from docs/profiles.md alone.

A function takes a record and its lifetime in seconds, and gives a float, text, or None for absent.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

MAPPING = {
    "a": {"type": "double"},
    "b": {"type": "long"},
    "@c": {"type": "integer"},
    "flag": {"type": "boolean"},
    "many": {"type": "double"},
    "word": {"type": "keyword"},
    "size": {"type": "text", "fields": {"keyword": {"type": "keyword"}}},
    "tres": {"type": "keyword"},
}
_WORDS = ["", "x", "X", "it's", "unknown", "é\U0001f600"]
_SIZES = ["2", " -0.5 ", ".5", "1e3", "31000M", "1.5G", "512 kib", "2TB", "3P"]
_SIZES += [
    "NaN",
    "2d",
    "0x1p3",
    "G",
    "5B",
    "1e999",
    "500m",
    "250000n",
    "3u",
    "2Gi",
    "1.5Ki",
    "4k",
    "4K",
    "1E",
    "2mi",
]
_SUFFIXES = {"n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18}
_SUFFIXES |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_SEPARATORS = ["=", ",", "gres/gpu:", "'", "0", "\U0001f600"]
_CUTS = {
    "before": lambda whole, mark: whole.split(mark)[0],
    "after": lambda whole, mark: [*whole.split(mark, 1), None][1],
    "before_last": lambda whole, mark: whole.rsplit(mark, 1)[0],
    "after_last": lambda whole, mark: [*whole.rsplit(mark, 1), None][1],
}
_ITEMS = ["cpu=12", "mem=1.5G", "gres/gpu=2", "gres/gpu:a100=1", " cpu = 3 ", "cpu", "mem=a=b", "cpu="]

_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: left / right if right else 0.0,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_DECIMAL = r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*"


class Formula(NamedTuple):
    text: str
    compute: Callable


def random_values(rng):
    """A record's fields, any of which may be absent."""
    values = {
        "a": rng.choice([0.0, 1.0, -2.5, 0.1, rng.uniform(0, 1000)]),
        "b": rng.choice([0, 1, 2, 64, 2**40]),
        "@c": rng.randrange(-2, 3),
        "flag": rng.random() < 0.5,
        "many": sorted(rng.uniform(0, 9) for _ in range(rng.randrange(1, 4))),
        "word": rng.choice(_WORDS),
        "size": rng.choice(_SIZES),
        "tres": ",".join(rng.sample(_ITEMS, rng.randrange(4))),
    }
    return {name: value for name, value in values.items() if rng.random() < 0.8}


def as_key(value):
    if value is None or isinstance(value, str):
        return "unknown" if value is None else value
    is_whole = value == int(value) and abs(value) < 1e18
    text = f"{Decimal(int(value) if is_whole else repr(value)):.6f}".rstrip("0").rstrip(".")
    return "0" if text == "-0" else text


def number(rng, depth):
    if depth == 0:
        return _number_leaf(rng)

    def numbers(count):
        return [number(rng, rng.randrange(depth)) for _ in range(count)]

    def anything():
        return rng.choice([number, text])(rng, depth - 1)

    form = rng.choice(
        [
            *_ARITHMETIC,
            "==",
            "!=",
            "and",
            "or",
            "not",
            "min",
            "max",
            "choice",
            "number",
            "mebibytes",
            "contains",
        ]
    )
    if form == "contains":
        part = _constant_text(rng.choice(_SEPARATORS))
        return _call(form, lambda whole, mark: float(mark in (whole or "")), text(rng, depth - 1), part)
    if form in _ARITHMETIC:
        return _infix(form, lambda left, right: _ARITHMETIC[form](left or 0.0, right or 0.0), *numbers(2))
    if form in ("==", "!="):
        kind = rng.choice([number, text])
        sides = [kind(rng, depth - 1) for _ in range(2)]
        return _infix(form, lambda left, right: ((left or None) == (right or None)) == (form == "=="), *sides)
    if form in ("and", "or"):
        return _infix(form, lambda *sides: (all if form == "and" else any)(sides), anything(), anything())
    if form == "not":
        inner = anything()
        return Formula(f"(not {inner.text})", lambda *record: float(not inner.compute(*record)))
    if form in ("min", "max"):
        pick = min if form == "min" else max
        return _call(
            form, lambda *values: pick(value or 0.0 for value in values), *numbers(rng.randrange(2, 4))
        )
    if form == "choice":
        return _choice(rng, anything(), numbers(3))
    return _call(form, _number_in if form == "number" else _mebibytes_in, anything())


def text(rng, depth):
    if depth == 0:
        if rng.random() < 0.3:
            return _constant_text(rng.choice(_WORDS + _SIZES))
        name = rng.choice(["word", "size", "size", "tres"])
        return Formula(name, lambda record, _: record.get(name))
    if rng.random() < 0.3:
        name, mark = rng.choice(list(_CUTS)), _constant_text(rng.choice(_SEPARATORS))
        return _call(
            name,
            lambda whole, mark: None if whole is None else _CUTS[name](whole, mark),
            text(rng, depth - 1),
            mark,
        )
    if rng.random() < 0.4:
        items = Formula("tres", lambda record, _: record.get("tres"))
        return _call("item", _item, items, _constant_text(rng.choice(["cpu", "mem", "gres/gpu"])))
    return _choice(rng, number(rng, depth - 1), [text(rng, rng.randrange(depth)) for _ in range(3)])


def _number_leaf(rng):
    name = rng.choice(["a", "a", "b", "@c", "flag", "unmapped", "many", "sum", "lifetime", "constant"])
    if name == "constant":
        value = rng.choice([0.0, 1.0, 2.0, 0.1, 1e6])
        return Formula(repr(value), lambda *_: value)
    if name == "lifetime":
        return Formula(name, lambda _, lifetime: lifetime)
    if name == "sum":
        return Formula("sum(many)", lambda record, _: _added(record["many"]) if "many" in record else None)
    if name == "many":
        return Formula(name, lambda record, _: min(record.get("many", [None])))
    return Formula(f"`{name}`", lambda record, _: float(record[name]) if name in record else None)


def _added(values):
    """From left to right, which `sum` does only before Python 3.12."""
    total = 0.0
    for value in values:
        total += value
    return total


def _constant_text(value):
    return Formula("'" + value.replace("'", "''") + "'", lambda *_: value)


def _choice(rng, test, alternatives):
    if rng.random() < 0.5:
        return _call("if", lambda chosen, yes, no: yes if chosen else no, test, *alternatives[:2])
    return _call(
        "first", lambda *values: next((v for v in values if v not in (None, "")), None), *alternatives
    )


def _infix(sign, function, left, right):
    return Formula(
        f"({left.text} {sign} {right.text})",
        lambda *record: float(function(left.compute(*record), right.compute(*record))),
    )


def _call(name, function, *arguments):
    return Formula(
        f"{name}({', '.join(argument.text for argument in arguments)})",
        lambda *record: function(*(argument.compute(*record) for argument in arguments)),
    )


def _item(items, wanted):
    pairs = (entry.partition("=") for entry in (items or "").split(","))
    return next((value.strip() for name, sign, value in pairs if sign and name.strip() == wanted), None)


def _number_in(value):
    for suffix, size in _SUFFIXES.items():
        if found := isinstance(value, str) and re.fullmatch(rf"(.*[\d.]){suffix}\s*", value):
            if (plain := _plain_number_in(found[1])) is None:
                return None
            return plain * size if size > 1 else plain / round(1 / size)
    return _plain_number_in(value)


def _plain_number_in(value):
    if not isinstance(value, str):
        return value
    found = re.fullmatch(_DECIMAL, value, re.IGNORECASE)
    return float(found[1]) if found and math.isfinite(float(found[1])) else None


def _mebibytes_in(value):
    if found := isinstance(value, str) and re.fullmatch(_DECIMAL + r"([kmgtp])i?b?\s*", value.lower()):
        return float(found[1]) * 1024.0 ** ("kmgtp".index(found[2]) - 1)
    return _plain_number_in(value)
