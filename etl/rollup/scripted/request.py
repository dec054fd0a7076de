"""The search that computes a page. Names and text go in as params, never as script source."""

from dataclasses import asdict, dataclass
from typing import Any

from elasticsearch.dsl import A, Search
from elasticsearch.dsl.query import Query

from etl.cluster.client import Json
from etl.metric import UNKNOWN, Kind
from etl.profile.expression import Call, Expression, Field, Length, Number, Op, Text
from etl.rollup.lifetimes import records_in
from etl.rollup.scripted import scripts
from etl.rollup.scripted.page import Page
from etl.rollup.source import Source
from etl.rollup.time_fields import Fallbacks
from etl.window import Window

AGGREGATION = "bins"
LARGEST_AMOUNT = 1e290
"""Ten billion such amounts, times the seconds of the longest bin, still add up in a double."""

_END_OF_PRODUCT = -1
_NEVER = 2**62


@dataclass(frozen=True)
class Limits:
    """What one search may hold. A word is 8 bytes, and an instant is a step in a peak's timeline."""

    most_groups: int
    most_rows: int
    most_words: int
    """For each state of the scripts, as is `most_instants`."""
    most_instants: int
    most_words_in_all: int
    most_instants_in_all: int


class Requests:
    """Makes the searches for the pages of one window."""

    def __init__(self, source: Source, whole_window: Window, now: float, stored_scripts: bool) -> None:
        self._source = source
        self._whole_window = whole_window
        self._now = now
        self._stored_scripts = stored_scripts
        self._shape = _shape([column.kind for column in source.profile.columns.values()])
        self._recipe = self._shape | self._lifetime() | self._expressions()

    def records_of(self, window: Window) -> Query:
        # Open records from before the whole window are counted as skipped, by its first chunk.
        is_first = window.after == self._whole_window.after
        return records_in(self._source, window, self._now, with_earlier_open=is_first)

    def body(self, page: Page, limits: Limits) -> Json:
        extent = {
            "after": page.window.after,
            "before": page.window.before,
            "interval": page.window.interval,
            "bins": page.window.bins,
            "hashes_from": page.hashes.start,
            "hashes_to": page.hashes.stop,
            "stretch_from": page.stretch.start,
            "stretch_to": page.stretch.stop,
        }
        # Some engines give the reduce script none of the aggregation's params, and others refuse a name
        # that both have.
        for_reduce = {"reduce_page": extent, "reduce_limits": asdict(limits), "reduce_shape": self._shape}
        metric = {
            "params": {"page": extent, "limits": asdict(limits), "recipe": self._recipe},
            "init_script": scripts.reference("init", self._stored_scripts),
            "map_script": scripts.reference("map", self._stored_scripts),
            "combine_script": scripts.reference("combine", self._stored_scripts),
            "reduce_script": scripts.reference("reduce", self._stored_scripts, for_reduce),
        }
        search = Search().query(self.records_of(page.searched)).extra(size=0, track_total_hits=True)
        search.aggs[AGGREGATION] = A({"scripted_metric": metric})
        body: Json = search.to_dict()
        return body

    def _lifetime(self) -> Json:
        source, now = self._source, int(self._now)
        provisional_for = source.profile.provisional_seconds
        return {
            "starts": _time_sources(source.starts),
            "ends": _time_sources(source.ends),
            "durations": _time_sources(source.durations),
            "running": source.profile.lifetime.running or 0,
            # Left out where nothing depends on it, so that the engine can answer a rerun from its cache.
            "now": now if source.profile.lifetime.running else 0,
            "settled_until": _NEVER if provisional_for is None else now - provisional_for,
            "window_after": self._whole_window.after,
            "window_before": self._whole_window.before,
        }

    def _expressions(self) -> Json:
        """Each amount is a product of `factors`; `products` lists their positions, column after column."""
        profile = self._source.profile
        positions: dict[Expression, int] = {}
        products = []
        for column in profile.columns.values():
            products += [
                positions.setdefault(factor, len(positions)) for factor in _factors(column.expression)
            ]
            products.append(_END_OF_PRODUCT)
        return {
            "factors": [self._tree(factor) for factor in positions],
            "products": products,
            "largest_amount": LARGEST_AMOUNT,
            "keys": [self._key_tree(key) for key in profile.key_expressions.values()],
            "unknown": UNKNOWN,
            "provisional": self._tree(profile.provisional_expression or Number(0.0)),
        }

    def _key_tree(self, key: Expression) -> list[Any]:
        return ["label", self._source.doc_field(key.name)] if isinstance(key, Field) else self._tree(key)

    def _tree(self, expression: Expression) -> list[Any]:
        """As painless/expressions.painless takes it."""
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
            case Call(operator, arguments):
                return [operator.value, *map(self._tree, arguments)]


def _shape(kinds: list[Kind]) -> Json:
    """Where each kind's columns begin. A profile orders them as `Kind` does."""
    order = list(Kind)
    firsts = {
        "first_total": Kind.TOTAL,
        "first_start": Kind.AT_START,
        "first_end": Kind.AT_END,
        "first_peak": Kind.PEAK,
    }
    places = {
        name: sum(order.index(kind) < order.index(first) for kind in kinds) for name, first in firsts.items()
    }
    return {**places, "columns": len(kinds)}


def _time_sources(fallbacks: Fallbacks) -> list[list[str | int]]:
    return [[field.name, field.nanoseconds_per_unit or 0] for field in fallbacks.fields]


def _factors(expression: Expression) -> list[Expression]:
    """In the order in which they are multiplied, so that the product rounds as the expression does."""
    match expression:
        case Call(Op.MULTIPLY, (left, right)):
            return [*_factors(left), right]
        case _:
            return [expression]
