"""Coarsening is a job of the rollup whose source is a fine tier."""

from dataclasses import replace

from etl.errors import UsageError
from etl.log import log
from etl.rollup.job import Job
from etl.summaries.names import SOURCE
from etl.summaries.store import Store
from etl.text import closest, did_you_mean, printable
from etl.tiers.options import CoarsenOptions
from etl.tiers.source import FineRows
from etl.tiers.tier import Tier
from etl.timetext import format_instant, parse_time
from etl.window import Window, parse_interval, resolve_window


def coarsening(options: CoarsenOptions, fine: Tier, coarse: Store, now: float) -> Job[FineRows, Store]:
    manner, window = options.manner, _window(options, fine, now)
    _check_output(fine, coarse, manner.dry_run)
    # A catch-up may reach back to any row.
    fine.require_bins_fit(replace(window, after=0) if manner.catch_up else window)
    keys = _kept_keys(options.drop or [], fine)
    metrics = fine.metrics_by(keys)
    if peaks := [name for name in fine.schema.kinds if name not in metrics]:
        log.info("Left out, because the peaks of merged groups are not known: %s.", ", ".join(peaks))
    if not metrics:
        raise UsageError(f"--drop leaves no metric, since {fine.store} has only peaks.")
    return Job(
        FineRows(fine, keys, metrics, window, now), coarse, window, now, options.origin or fine.name, manner
    )


def _window(options: CoarsenOptions, fine: Tier, now: float) -> Window:
    """Begin, by default, where pruning stopped, or else at the first fine row."""
    after = options.after
    if after is None:
        pruned, extent = fine.store.coverage.pruned, fine.store.past_extent(now)
        first = pruned.before if pruned else extent[0] if extent else now
        # Where there are no rows before --before, there is nothing to do, which is no error.
        last_bin = min(parse_time(options.before, "--before", now), now) - parse_interval(options.interval)
        after = format_instant(max(0, min(first, last_bin)))
    return resolve_window(after, options.before, options.interval, now)


def _kept_keys(drop: list[str], fine: Tier) -> list[str]:
    typed = [name.strip() for names in drop for name in names.split(",") if name.strip()]
    dropped = {_key_named(name, fine.keys) for name in typed}
    if SOURCE in dropped and fine.schema.has_sources:
        raise UsageError(
            f'--drop: "{SOURCE}" must be kept, because two sources can describe the same machines.'
        )
    return [key for key in fine.keys if key not in dropped]


def _check_output(fine: Tier, coarse: Store, is_dry_run: bool) -> None:
    if coarse.name in fine.lineage()[1:] and coarse.is_beside(fine.store):
        raise UsageError(
            f"{fine.store} was coarsened from {coarse}, not the other way round.",
            "Name the fine tier with -i, and the coarse one with -o.",
        )
    if (pruned := fine.store.coverage.pruned) and not is_dry_run and not coarse.exists:
        log.warning(
            "%s is new, and will lack the time before %s, which was pruned from %s.\n"
            "If it was deleted, restore it from a snapshot. Otherwise coarsen the tier that holds that time.",
            *(coarse, format_instant(pruned.before), fine.store),
        )


def _key_named(typed: str, keys: list[str]) -> str:
    if key := typed if typed in keys else closest(typed, keys, likeness=1):
        return key
    raise UsageError(
        f'--drop: the rows have no key "{printable(typed[:100])}".{did_you_mean(typed, keys)}',
        f"The keys: {', '.join(keys) or 'none'}.",
    )
