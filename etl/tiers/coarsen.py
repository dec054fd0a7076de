"""Coarsening is a job of the rollup whose source is a fine tier."""

from dataclasses import replace
from datetime import UTC, tzinfo

from etl.errors import UsageError
from etl.log import log
from etl.rollup.job import Job
from etl.summaries.coverage import DAY
from etl.summaries.intervals import stored_zone
from etl.summaries.names import SOURCE
from etl.summaries.selection import ANY_ROW
from etl.summaries.store import Store
from etl.text import closest, did_you_mean, printable
from etl.tiers.options import CoarsenOptions
from etl.tiers.source import FineRows
from etl.tiers.tier import Tier
from etl.timetext import format_instant
from etl.window import Ruler, Window, parse_edge, parse_interval, resolve_window
from etl.zones import parse_zone, zone_name


def coarsening(
    options: CoarsenOptions, fine: Tier, coarse: Store, now: float, home: tzinfo | None = None
) -> Job[FineRows, Store]:
    """Define the job. A new tier of days takes the `home` zone, if it can and the options name none."""
    manner, window = options.manner, _window(options, fine, now, _zone(options, fine, coarse, now, home))
    _check_output(fine, coarse, manner.dry_run)
    # A catch-up may reach back to any row.
    fine.require_bins_fit(replace(window, after=0) if manner.catch_up else window)
    keys = _kept_keys(options.drop or [], fine)
    metrics = fine.metrics_by(keys)
    if peaks := [name for name in fine.schema.every_kind if name not in metrics]:
        log.info("Left out, because the peaks of merged groups are not known: %s.", ", ".join(peaks))
    if not metrics:
        raise UsageError(f"--drop leaves no metric, since {fine.store} has only peaks.")
    return Job(
        FineRows(fine, keys, metrics, window, now), coarse, window, now, options.origin or fine.name, manner
    )


def stated_zone(options: CoarsenOptions) -> tzinfo | None:
    """Return the zone that the options name, unless that is UTC."""
    zone = UTC if options.timezone is None else parse_zone(options.timezone)
    if zone is not UTC and parse_interval(options.interval) % DAY:
        raise UsageError(
            f"--timezone makes bins of local days, and --interval {options.interval} is not whole days.",
            "Give --interval 1d, or leave out --timezone.",
        )
    return None if zone is UTC else zone


def _zone(
    options: CoarsenOptions, fine: Tier, coarse: Store, now: float, home: tzinfo | None
) -> tzinfo | None:
    interval = parse_interval(options.interval)
    if options.timezone is not None or interval % DAY:
        return stated_zone(options)
    if coarse.has_any(ANY_ROW):
        zone = stored_zone(coarse)
    elif fine.zone or home in (None, UTC):
        zone = fine.zone
    else:
        zone = None if fine.split_bin(Ruler(interval, home).window(0, now)) else home
    if home and home != (zone or UTC):
        log.info(
            "The days of %s are those of %s, so months in %s are estimates. See docs/years.md.",
            *(coarse, zone_name(zone), zone_name(home)),
        )
    return zone


def _window(options: CoarsenOptions, fine: Tier, now: float, zone: tzinfo | None) -> Window:
    """Begin, by default, where pruning stopped, or else at the first fine row."""
    after = options.after
    if after is None:
        pruned, extent = fine.store.coverage.pruned, fine.store.past_extent(now)
        first = pruned.before if pruned else extent[0] if extent else now
        # Where there are no rows before --before, there is nothing to do, which is no error.
        ruler = Ruler(parse_interval(options.interval), zone)
        last_bin = ruler.floor(min(parse_edge(options.before, "--before", now, zone), now)) - 1
        after = format_instant(max(0, min(first, last_bin)))
    return resolve_window(after, options.before, options.interval, now, zone)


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
