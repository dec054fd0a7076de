"""A number is a level that a record holds, or a total over its life. Only its name can tell which."""

from collections.abc import Collection
from typing import NamedTuple

from etl.drafting.times import as_number
from etl.drafting.words import says
from etl.fields import DATE_TYPES, NUMBER_TYPES
from etl.metric import Kind
from etl.records.sample import Sample

_NO_AMOUNT = (
    r"\w{0,4}id\b|code|port\b|prio|status|state\b|version|number|index|seq|type|lat\b|lon\b|year|month|zip"
)
# The first that a name says decides. A mean, a ratio or a limit adds up to nothing that has a meaning.
_KINDS_BY_WORDS = (
    (
        r"avg|average|mean|min\b|max|limit|timeout|percent|pct|ratio|fraction|efficiency|util|score|faults",
        None,
    ),
    (r"per\b|rate\b|price", None),
    (r"\w*(time|secs?|seconds|hours)\b|duration|elapsed", Kind.TOTAL),
    (r"mem|ram\b|disk\b(?! (read|writ))|bandwidth|\w?bps\b|watt", Kind.LEVEL),
    (
        r"\w*bytes?\b|octets|packets|\w*pkts?\b|cost|charge|amount|energy|kwh|joule|tokens|requests|messages"
        r"|errors|distance|miles|km\b",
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


def kind_of(name: str) -> Kind | None:
    return next((kind for words, kind in _KINDS_BY_WORDS if says(name, words)), None)


def guess_amounts(sample: Sample, taken: Collection[str], are_samples: bool) -> list[AmountGuess]:
    """`taken` are the fields that serve otherwise. What sounds like a total is a counter in a sample."""
    found: list[AmountGuess] = []
    for name in sample.columns:
        if name in taken or says(name, _NO_AMOUNT) or sample.is_of(name, DATE_TYPES):
            continue
        kind, numbers = (
            kind_of(name),
            [as_number(value) for value in sample.firsts(name) if value is not None],
        )
        if any(numbers) and (sample.is_of(name, NUMBER_TYPES) or (kind and None not in numbers)):
            found.append(AmountGuess(name, None if are_samples and kind is Kind.TOTAL else kind, name))
    for resource, words in _RESOURCE_WORDS.items():
        held = [guess for guess in found if guess.kind is Kind.LEVEL and says(guess.field, words)]
        held = [guess for guess in held if not says(guess.field, r"mem|ram\b|nano|milli")]
        if len(held) == 1:
            found[found.index(held[0])] = held[0]._replace(metric=f"claimed.{resource}")
    return found
