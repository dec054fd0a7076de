"""Each group's level in every bin of a range: what percentiles are taken over."""

from array import array
from collections.abc import Collection, Mapping, Sequence
from typing import cast

from etl.cluster.queries import key_text
from etl.report.periods import Range
from etl.report.totalling import queries
from etl.report.totalling.sums import Group
from etl.report.totalling.totals import Grouping, Rows
from etl.summaries.names import TIMESTAMP
from etl.window import Window

# A search that fits one page scans its rows once; each further page scans them again.
_PAGE = 10_000

Series = Mapping[tuple[str, ...], Sequence[float]]
"""By the metrics whose sum is the level."""


def level_series(
    rows: Rows, bins: Window, grouping: Grouping, groups: Collection[Group], levels: Sequence[tuple[str, ...]]
) -> dict[Group, Series]:
    """For each of `groups`, one series for each of `levels`, which is a sum of metrics.

    Rows of the same group and bin are added up, shorter bins are averaged, and a bin with no row is zero.
    """
    found = {group: [array("d", bytes(8 * bins.bins)) for _ in levels] for group in groups}
    names = {metric: f"m{number}" for number, metric in enumerate(m for level in levels for m in level)}
    sums = {name: {"sum": {"field": metric}} for metric, name in names.items()}
    widest = len(groups)
    for grid in rows.grids:
        weight = grid.interval / bins.interval
        start, end = max(bins.after, grid.hull.start), min(bins.before, grid.hull.end)
        while start < end:
            stretch = Range(start, min(end, start + max(1, (_PAGE - 1) // widest) * grid.interval))
            filters = [*rows.filters, *grid.filters, queries.starting_in(stretch)]
            seen = set()
            for key, bucket in queries.groups(
                rows.index, filters, [*grouping.fields, TIMESTAMP], sums, _PAGE
            ):
                seen.add(stored := tuple(map(key_text, key[:-1])))
                if (group := grouping.group_of(stored)) in found:
                    position = (cast("int", key[-1]) // 1000 - bins.after) // bins.interval
                    for series, metrics in zip(found[group], levels, strict=True):
                        for metric in metrics:
                            series[position] += weight * bucket[names[metric]]["value"]
            start, widest = stretch.end, max(widest, len(seen))
    return {group: dict(zip(levels, own, strict=True)) for group, own in found.items()}
