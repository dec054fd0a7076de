"""A number is a level that a record holds, or a total over its life. Only its name can tell which."""

from collections.abc import Collection
from typing import NamedTuple

from etl.drafting.quantities import numbers_in, quantity_in
from etl.drafting.words import says
from etl.fields import DATE_TYPES, NUMBER_TYPES
from etl.metric import Kind
from etl.records.sample import Sample

_NO_AMOUNT = (
    r"(?!paid|grid)\w{0,4}id\b|code|port\b|prio|status|state\b|version|number(?! of)|index|seq|type|lat\b"
    r"|lon\b|year\b|month\b|zip"
)
# The first that a name says decides. A mean, a ratio or a limit adds up to nothing that has a meaning.
_KINDS_BY_WORDS = (
    (
        r"avg|average|mean|min\b|max|limit|timeout|percent|pct|ratio|fraction|efficiency|util|score|faults",
        None,
    ),
    (r"per\b|rate\b|price", None),
    (r"\w*(time|secs?|seconds|hours)\b|duration|elapsed", Kind.TOTAL),
    (r"mem|ram\b|requests? [cg]pu|disk\b(?! (read|writ))|bandwidth|\w?bps\b|watt", Kind.LEVEL),
    (
        r"\w*bytes?\b|octets|packets|\w*pkts?\b|cost|charge|amount|energy|k ?wh|joule|tokens|requests"
        r"|messages|errors|distance|miles|km\b|fares?\b|fees?\b|earnings|revenue",
        Kind.TOTAL,
    ),
    (
        r"\w?[cg]pus\b|[cg]pu count|(nano|milli)?cores|processors|nodes|slots|threads|channels|seats|workers"
        r"|licen[cs]es|passenger|guests|rooms",
        Kind.LEVEL,
    ),
)
_RESOURCE_WORDS = {"GPUs": r"\w?gpu", "Cpus": r"\w?cpu|cores|processors"}


class AmountGuess(NamedTuple):
    field: str
    kind: Kind | None
    """None where the name does not tell."""
    metric: str
    """In the report's vocabulary, where that has a name for it."""
    expression: str | None = None
    """This reads it, where the field's name is not enough."""
    fault: str | None = None
    """This clause says why it cannot be used."""


def kind_of(name: str) -> Kind | None:
    return next((kind for words, kind in _KINDS_BY_WORDS if says(name, words)), None)


def guess_amounts(
    sample: Sample, taken: Collection[str], is_collected: bool, are_samples: bool
) -> list[AmountGuess]:
    """`taken` are the fields that serve otherwise. What sounds like a total is a counter in a sample."""
    found: list[AmountGuess] = []
    for name in sample.columns:
        if name in taken or says(name, _NO_AMOUNT) or sample.is_of(name, DATE_TYPES):
            continue
        guess = (_in_numbers if sample.is_of(name, NUMBER_TYPES) else _in_text)(sample, name, is_collected)
        if guess:
            found.append(guess._replace(kind=None) if are_samples and guess.kind is Kind.TOTAL else guess)
    found += [
        AmountGuess(name, kind, name, fault="a profile cannot name it. Rename the column, with only letters")
        for name in sorted(sample.unnameable)
        if (kind := kind_of(name))
    ]
    for resource, words in _RESOURCE_WORDS.items():
        held = [guess for guess in found if guess.kind is Kind.LEVEL and says(guess.field, words)]
        held = [guess for guess in held if not (guess.fault or says(guess.field, r"mem|ram\b|nano|milli"))]
        if len(held) == 1:
            found[found.index(held[0])] = held[0]._replace(metric=f"claimed.{resource}")
    return found


def _in_numbers(sample: Sample, name: str, is_collected: bool) -> AmountGuess | None:
    guess = AmountGuess(name, kind_of(name), name, f"sum(`{name}`)" if sample.has_several(name) else None)
    if name in sample.truncated and not is_collected:
        return guess._replace(
            fault="it is mapped as an integer, which cuts off its fractions. Reindex it as a double"
        )
    return guess if any(sample.firsts(name)) else None


def _in_text(sample: Sample, name: str, is_collected: bool) -> AmountGuess | None:
    if not (quantity := quantity_in(sample, name)):
        return None
    kind = kind_of(f"{name} {'cost' if quantity.is_money else quantity.unit}")
    if not (kind or quantity.unit):
        return None
    if name in sample.only_sent and not is_collected:
        return AmountGuess(name, kind, name, fault="it is mapped as text alone. Reindex it as a number")
    if sample.has_several(name):
        return AmountGuess(
            name, kind, name, fault="a record has several such texts, which cannot be added up"
        )
    if is_collected and numbers_in(sample.columns[name]):
        return AmountGuess(name, kind, name)
    return AmountGuess(name, kind, name, quantity.expression, quantity.fault)
