"""These checks say whether one tier may stand in for another, and come before any deletion."""

from collections.abc import Iterator
from dataclasses import dataclass

from etl.errors import OccupancyError, UsageError
from etl.metric import Kind
from etl.summaries.agreement import Agreement
from etl.summaries.names import INTERVAL, SOURCE
from etl.summaries.selection import ANY_ROW, Has, Starting, rows_in
from etl.summaries.store import Hit
from etl.tiers.tier import Tier
from etl.timetext import format_instant
from etl.window import Ruler, Window

_COARSEN_FIRST = "Run `occupancy coarsen` first, and name its output with --kept-in."


@dataclass(frozen=True)
class Era:
    """An era is a range in which the coarse rows have one interval and one set of keys."""

    window: Window
    metrics: dict[str, Kind]
    agreement: Agreement


def require_is_coarser(fine: Tier, coarse: Tier) -> None:
    ours, theirs = fine.lineage(), coarse.lineage()
    # By name, since the same cluster may answer at two addresses, and a wrong guess would delete everything.
    if ours == theirs:
        raise UsageError(
            f"-i and --kept-in are both the index {fine.name}.", "Name the coarse tier with --kept-in."
        )
    if coarse.name in ours[1:] and len(theirs) < len(ours):
        raise UsageError(
            f"{fine.store} was coarsened from {coarse.store}, not the other way round.",
            "Name the fine tier with -i, and the coarse one with --kept-in.",
        )


def require_holds_what_was_pruned(fine: Tier, coarse: Tier) -> None:
    """Notice a coarse index that was deleted, and has come back at the next coarsen."""
    pruned = fine.store.coverage.pruned
    if pruned and not (coarse.store.coverage.pruned or coarse.store.has_any(Starting(before=pruned.before))):
        raise OccupancyError(
            f"the rows of {fine.store} before {format_instant(pruned.before)} were pruned, "
            f"and {coarse.store} has none from that time.",
            "If it was deleted, restore it from a snapshot. "
            "If another tier has them, pass --allow-new-tier once.",
        )


def eras(fine: Tier, coarse: Tier, first: float, cutoff: float) -> Iterator[Era]:
    """Cover the coarse bins from the one that holds `first` to the last that has ended by `cutoff`."""
    samples = sorted(coarse.store.variants(ANY_ROW))
    if not samples or not all(INTERVAL in sample.document for sample in samples):
        cause = "rows that record no interval" if samples else "no rows"
        raise UsageError(f"{coarse.store} has {cause}.", _COARSEN_FIRST)
    for newest in samples:
        ruler = Ruler(int(newest.document[INTERVAL]), coarse.zone)
        end = ruler.floor(cutoff if newest is samples[-1] else min(cutoff, ruler.end_of(int(newest.start))))
        first = _past_the_seam(fine, coarse, first, ruler) if first < end else first
        if first < end:
            yield _era(fine, coarse, ruler.window(first, end), newest)
            first = end


def _past_the_seam(fine: Tier, coarse: Tier, first: float, ruler: Ruler) -> float:
    """Leave the rows between what was pruned into an earlier tier and the first bin of a new one.

    The new tier cannot hold a bin that was pruned in part, so those rows are all that joins the two.
    """
    start, end = ruler.floor(first), ruler.end_of(int(first))
    pruned = fine.store.coverage.pruned_until
    if start == first or pruned <= start or coarse.store.coverage.pruned:
        return first
    has_begun_later = not coarse.store.has_any(Starting(before=end))
    is_in_use = pruned < end or coarse.store.has_any(Starting(before=pruned))
    return end if has_begun_later and is_in_use else first


def _era(fine: Tier, coarse: Tier, window: Window, sample: Hit) -> Era:
    keys = [key for key in fine.keys if key in sample.document]
    if fine.schema.has_sources and SOURCE not in keys and fine.store.has_any(rows_in(window) & Has(SOURCE)):
        raise UsageError(
            f'{coarse.store} lacks "{SOURCE}", so it cannot stand in for {fine.store}.', _COARSEN_FIRST
        )
    metrics = fine.metrics_by(keys)
    fine.require_bins_fit(window)
    return Era(window, metrics, Agreement.within(coarse.schema.fields, keys, list(metrics)))
