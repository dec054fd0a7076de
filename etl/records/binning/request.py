"""A recipe tells the scripts what to compute. Names and text go in as params, never as script source."""

from dataclasses import asdict, astuple, dataclass
from typing import Any

from elasticsearch.dsl.aggs import ScriptedMetric

from etl.documents import Json
from etl.metric import UNKNOWN, Kind
from etl.profile.expression import Call, Expression, Field, Length, Number, Op, Text, field_names
from etl.records.binning import scripts
from etl.records.binning.answer import encoded_key
from etl.records.binning.part import Part
from etl.records.lifetimes import expired_before
from etl.records.mapped import MappedIndex
from etl.records.time_fields import Fallbacks
from etl.window import Window

LARGEST_AMOUNT = 1e290
"""Ten billion such amounts, times the seconds of the longest bin, still add up in a double."""

_END_OF_PRODUCT = -1
_NEVER = 2**62


@dataclass(frozen=True)
class Limits:
    """Limits say what one bucket may hold.

    A word is 8 bytes, and an instant is a step in a peak's timeline.
    """

    most_groups: int
    most_rows: int
    most_words: int
    """Like `most_instants`, this is for each state of the scripts."""
    most_instants: int
    most_words_in_all: int
    most_instants_in_all: int
    most_identities: int

    def shared_by(self, buckets: int) -> "Limits":
        """Divide the limits evenly, so that all the buckets of a page together stay within them."""
        return Limits(*(max(1, limit // buckets) for limit in astuple(self)))


class Recipe:
    """A recipe serves every part of one window. One that is `for_census` has no keys and no metrics."""

    def __init__(
        self, source: MappedIndex, whole_window: Window, now: float, is_stored: bool, for_census: bool = False
    ) -> None:
        self._source = source
        self._whole_window = whole_window
        self._now = now
        self._is_stored = is_stored
        self._metrics = [] if for_census else list(source.profile.columns.values())
        self._keys = [] if for_census else list(source.profile.key_expressions.values())
        self._shape = _shape([metric.kind for metric in self._metrics])
        self._params = self._shape | self._lifetime() | self._expressions()

    def metric(self, part: Part, limits: Limits, identifies: bool) -> ScriptedMetric[Any]:
        extent = {
            "after": part.window.after,
            "before": part.window.before,
            "interval": part.window.interval,
            "bins": part.window.bins,
            "hashes_from": part.hashes.start,
            "hashes_to": part.hashes.stop,
            "stretch_from": part.stretch.start,
            "stretch_to": part.stretch.stop,
        }
        wanted: Json = {"identifies": identifies}
        if part.horizons is not None:
            wanted["horizons"] = {encoded_key(key): list(horizon) for key, horizon in part.horizons.items()}
        # Some engines give the reduce script none of the aggregation's params, and others refuse a name
        # that both have.
        for_reduce = {"reduce_part": extent, "reduce_limits": asdict(limits), "reduce_shape": self._shape}
        return ScriptedMetric(
            params={"part": extent | wanted, "limits": asdict(limits), "recipe": self._params},
            init_script=scripts.reference("init", self._is_stored),
            map_script=scripts.reference("map", self._is_stored),
            combine_script=scripts.reference("combine", self._is_stored),
            reduce_script=scripts.reference("reduce", self._is_stored, for_reduce),
        )

    def _lifetime(self) -> Json:
        source, now = self._source, int(self._now)
        provisional_for, constant = source.profile.provisional_seconds, source.profile.lifetime.constant
        return {
            "starts": _time_sources(source.starts),
            "ends": _time_sources(source.ends),
            "durations": _time_sources(source.durations),
            # The engine takes no null among the params.
            "constant": -1 if constant is None else constant,
            "still_open": source.profile.lifetime.still_open or _NEVER,
            "expired_before": expired_before(source, self._whole_window, now),
            "running": source.profile.lifetime.running or 0,
            # Left out where nothing depends on it, so that the engine can answer a rerun from its cache.
            "now": now if source.profile.lifetime.running else 0,
            "settled_until": _NEVER if provisional_for is None else now - provisional_for,
            "may_all_live": source.profile.shape.mutability.may_all_live,
            "window_after": self._whole_window.after,
            "window_before": self._whole_window.before,
        }

    def _expressions(self) -> Json:
        """Give each amount as a product of `factors`, whose positions `products` lists in turn."""
        profile = self._source.profile
        positions: dict[Expression, int] = {}
        products = []
        for metric in self._metrics:
            products += [
                positions.setdefault(factor, len(positions)) for factor in _factors(metric.expression)
            ]
            products.append(_END_OF_PRODUCT)
        return {
            "factors": [self._tree(factor) for factor in positions],
            "products": products,
            "largest_amount": LARGEST_AMOUNT,
            "keys": list(map(self._key_tree, self._keys)),
            "identity": list(map(self._key_tree, profile.identity_expressions)),
            "unknown": UNKNOWN,
            "provisional": self._tree(profile.provisional_expression or Number(0.0)),
        }

    def _key_tree(self, key: Expression) -> list[Any]:
        return ["label", self._source.doc_field(key.name)] if isinstance(key, Field) else self._tree(key)

    def _tree(self, expression: Expression) -> list[Any]:
        """Return the expression as painless/expressions.painless takes it."""
        match expression:
            case Number(number):
                return ["constant", float(number)]
            case Text(text):
                return ["constant", text]
            case Length():
                return ["lifetime"]
            case Field(name):
                return ["field", self._source.doc_field(name)]
            case Call(Op.SUM, (Field(name),)):
                return ["sum", name]
            case Call(Op.NUMBER | Op.MEBIBYTES as reader, (text_source,)):
                names = " or ".join(f'"{name}"' for name in field_names(text_source)) or "the profile"
                return [reader.value, self._tree(text_source), f"{reader}() cannot read the text of {names}"]
            case Call(operator, arguments):
                return [operator.value, *map(self._tree, arguments)]


def _shape(kinds: list[Kind]) -> Json:
    """Say where each kind's columns begin. A profile orders them as `Kind` does."""
    order = list(Kind)
    firsts = {
        "first_total": Kind.TOTAL,
        "first_start": Kind.AT_START,
        "first_end": Kind.AT_END,
        "first_distribution": Kind.DISTRIBUTION,
        "first_peak": Kind.PEAK,
    }
    places = {
        name: sum(order.index(kind) < order.index(first) for kind in kinds) for name, first in firsts.items()
    }
    return {**places, "columns": len(kinds)}


def _time_sources(fallbacks: Fallbacks) -> list[list[str | int]]:
    return [[field.name, field.nanoseconds_per_unit or 0] for field in fallbacks.fields]


def _factors(expression: Expression) -> list[Expression]:
    """List the factors in their order, so that the product rounds as the expression does."""
    match expression:
        case Call(Op.MULTIPLY, (left, right)):
            return [*_factors(left), right]
        case _:
            return [expression]
