"""Guesses which numbers are levels that a record holds, and which are totals over its life. Pure."""

from collections.abc import Collection
from typing import NamedTuple

from etl.drafting.words import says
from etl.fields import NUMBER_TYPES
from etl.metric import Kind
from etl.records.sample import Sample

_NO_AMOUNT = (
    r"\w{0,4}id\b|code|port\b|prio|status|state\b|version|number|index|seq|type|lat\b|lon\b|year|month|zip"
)
# The first that a name says decides. A mean, a ratio or a limit adds up to nothing that has a meaning.
_KINDS_BY_WORDS = (
    (r"avg|average|mean|min\b|max|limit|timeout|percent|pct|ratio|fraction|efficiency|util|score", None),
    (r"per\b|rate\b|price", None),
    (r"\w*(time|secs?|seconds|hours)\b|duration|elapsed", Kind.TOTAL),
    (r"mem|ram\b|disk\b(?! (read|writ))|bandwidth|\w?bps\b|watt", Kind.LEVEL),
    (
        r"\w*bytes|octets|packets|cost|charge|amount|energy|kwh|joule|tokens|requests|messages|errors",
        Kind.TOTAL,
    ),
    (r"\w?[cg]pus\b|[cg]pu count|cores|nodes|slots|threads|channels|seats|workers|licen[cs]es", Kind.LEVEL),
)
_RESOURCE_WORDS = {"GPUs": r"\w?gpu", "Cpus": r"\w?cpu|cores"}


class AmountGuess(NamedTuple):
    field: str
    kind: Kind | None
    """None where the name does not tell."""
    metric: str
    """In the report's vocabulary, where that has a name for it."""


def guess_amounts(sample: Sample, taken: Collection[str]) -> list[AmountGuess]:
    """`taken` are the fields that serve as times or keys."""
    found: list[AmountGuess] = []
    for name in sample.of_types(NUMBER_TYPES):
        if name in taken or says(name, _NO_AMOUNT) or not any(sample.numbers(name)):
            continue
        kind = next((kind for words, kind in _KINDS_BY_WORDS if says(name, words)), None)
        found.append(AmountGuess(name, kind, name))
    for resource, words in _RESOURCE_WORDS.items():
        held = [guess for guess in found if guess.kind is Kind.LEVEL and says(guess.field, words)]
        if len(held) == 1 and not says(held[0].field, r"mem|ram\b"):
            found[found.index(held[0])] = held[0]._replace(metric=f"claimed.{resource}")
    return found
