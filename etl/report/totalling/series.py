"""A series is a group's level in every bin of a range. Percentiles are taken over it."""

import itertools
from array import array
from collections.abc import Collection, Iterator, Mapping, MutableSequence, Sequence

from etl.metric import Kind, key_text
from etl.report.totalling.sums import Group
from etl.report.totalling.totals import Grouping, Selected
from etl.summaries.selection import Starting
from etl.window import Window

Level = tuple[str, ...]
"""A level is the sum of these metrics."""
Levels = Mapping[Level, MutableSequence[float]]

MOST_BINS = 1_000_000


def level_series(
    rows: Selected,
    bins: Window,
    eras: Sequence[tuple[Starting, Grouping]],
    groups: Collection[Group],
    levels: Sequence[Level],
    kind: Kind = Kind.LEVEL,
) -> dict[Group, Levels]:
    """Return one series for each of `levels`, for each of `groups`.

    Rows of the same group and bin are added up, shorter bins are averaged, and a bin with no row is zero.
    With another `kind` of metric, shorter bins are added up too.
    """
    found: dict[Group, Levels] = {group: {level: zeros(bins) for level in levels} for group in groups}
    metrics = list(dict.fromkeys(metric for level in levels for metric in level))
    terms = [(level, metrics.index(metric)) for level in levels for metric in level]
    for grid, (when, grouping), (first, even) in itertools.product(rows.grids, eras, _even_runs(bins)):
        weight = grid.interval / even.interval if kind is Kind.LEVEL else 1.0
        selection = rows.wanted & grid.rows & Starting(*grid.hull) & when
        for values, places, sums in rows.store.series(selection, grouping.keys, metrics, even):
            if (group := grouping.group_of(tuple(map(key_text, values)))) is not None and group in found:
                for level, metric in terms:
                    series = found[group][level]
                    for place, value in zip(places, sums[metric], strict=True):
                        series[first + place] += weight * value
    return found


def _even_runs(bins: Window) -> Iterator[tuple[int, Window]]:
    """Yield each run of bins that are equally long, with the place of its first."""
    first = 0
    for part, length in bins.even_parts():
        yield first, Window(part.after, part.before, length)
        first += part.bins


def zeros(bins: Window) -> MutableSequence[float]:
    return array("d", bytes(8 * bins.bins))
