"""Each group's level in every bin of a range: what percentiles are taken over."""

from array import array
from collections.abc import Collection, Mapping, Sequence

from etl.metric import key_text
from etl.report.totalling.sums import Group
from etl.report.totalling.totals import Grouping, Selected
from etl.summaries.grouping import Summed
from etl.summaries.names import TIMESTAMP
from etl.summaries.selection import Starting
from etl.window import Window

# A search that fits one page scans its rows once; each further page scans them again.
_PAGE = 10_000

Series = Mapping[tuple[str, ...], Sequence[float]]
"""By the metrics whose sum is the level."""


def level_series(
    rows: Selected,
    bins: Window,
    grouping: Grouping,
    groups: Collection[Group],
    levels: Sequence[tuple[str, ...]],
) -> dict[Group, Series]:
    """For each of `groups`, one series for each of `levels`, which is a sum of metrics.

    Rows of the same group and bin are added up, shorter bins are averaged, and a bin with no row is zero.
    """
    found = {group: [array("d", bytes(8 * bins.bins)) for _ in levels] for group in groups}
    metrics = list(dict.fromkeys(metric for level in levels for metric in level))
    places = [list(map(metrics.index, level)) for level in levels]
    widest = len(groups)
    for grid in rows.grids:
        weight = grid.interval / bins.interval
        start, end = max(bins.after, grid.hull.start), min(bins.before, grid.hull.end)
        while start < end:
            until = min(end, start + max(1, (_PAGE - 1) // widest) * grid.interval)
            selection = rows.wanted & grid.rows & Starting(start, until)
            seen = set()
            for (*values, time), _, sums in rows.store.buckets(
                selection, [*grouping.keys, TIMESTAMP], list(map(Summed, metrics)), _PAGE
            ):
                seen.add(stored := tuple(map(key_text, values)))
                if (group := grouping.group_of(stored)) in found:
                    position = (int(time) - bins.after) // bins.interval
                    for series, own in zip(found[group], places, strict=True):
                        for place in own:
                            series[position] += weight * sums[place]
            start, widest = until, max(widest, len(seen))
    return {group: dict(zip(levels, own, strict=True)) for group, own in found.items()}
