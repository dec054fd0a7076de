"""Describes coarsening as a job of the rollup, whose records are the fine rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from etl.cluster.client import Index
from etl.errors import UsageError
from etl.log import log
from etl.metric import Kind
from etl.profile import Profile, build_profile
from etl.profile.settings import METRIC_TABLES
from etl.rollup.job import Job, Manner, checked_origin
from etl.summaries.names import SOURCE, TIMESTAMP
from etl.summaries.store import PRUNED, Store
from etl.text import closest, did_you_mean, printable
from etl.tiers.binner import RowBinner
from etl.tiers.tier import Tier
from etl.timetext import format_instant, parse_time
from etl.window import Window, parse_interval, resolve_window


@dataclass(frozen=True)
class Coarsening:
    """The options, as a user gives them."""

    interval: str
    after: str | None
    before: str
    drop: Iterable[str]
    origin: str | None

    def job(self, fine: Tier, coarse: Index, manner: Manner, now: float) -> Job:
        window = self._window(fine, now)
        lineage = fine.lineage()
        _check_output(fine, lineage, coarse, manner)
        # A catch-up may reach back to any row.
        fine.require_bins_fit(replace(window, after=0) if manner.catch_up else window)
        keys = self._kept_keys(fine)
        metrics = fine.metrics_by(keys)
        if peaks := [name for name in fine.schema.kinds if name not in metrics]:
            log.info("Left out, because the peaks of merged groups are not known: %s.", ", ".join(peaks))
        if not metrics:
            raise UsageError(f"--drop leaves no metric, since {fine.index} has only peaks.")
        origin = checked_origin(self.origin or fine.name)
        job = manner.applied_to(Job(fine.index, coarse, _profile(keys, metrics), False, window, now, origin))
        columns = {name: column.kind for name, column in job.profile.columns.items()}
        binner = RowBinner(fine, keys, columns)
        return replace(
            job,
            binner=lambda *_: binner,
            coarsened_from=lineage,
            incomplete_bins=fine.incomplete_bins(replace(window, after=0)),
            uses_cache=False,
        )

    def _window(self, fine: Tier, now: float) -> Window:
        """By default, from where pruning stopped, or else from the first fine row."""
        if self.after is not None:
            return resolve_window(self.after, self.before, self.interval, now)
        note, extent = fine.store.note(PRUNED), fine.store.extent(now)
        first = note.before if note else extent[0] if extent else now
        # Where there are no rows before --before, there is nothing to do, which is no error.
        last_bin = min(parse_time(self.before, "--before", now), now) - parse_interval(self.interval)
        return resolve_window(format_instant(max(0, min(first, last_bin))), self.before, self.interval, now)

    def _kept_keys(self, fine: Tier) -> list[str]:
        typed = [name.strip() for names in self.drop for name in names.split(",") if name.strip()]
        dropped = {_key_named(name, fine.keys) for name in typed}
        if SOURCE in dropped:
            raise UsageError(
                f'--drop: "{SOURCE}" must be kept, because two sources can describe the same machines.'
            )
        return [key for key in fine.keys if key not in dropped]


def _check_output(fine: Tier, lineage: tuple[str, ...], coarse: Index, manner: Manner) -> None:
    if coarse.name in lineage[1:] and coarse.cluster.address == fine.index.cluster.address:
        raise UsageError(
            f"{fine.index} was coarsened from {coarse}, not the other way round.",
            "Name the fine tier with -i, and the coarse one with -o.",
        )
    if (note := fine.store.note(PRUNED)) and not manner.dry_run and not Store.open(coarse).exists:
        log.warning(
            "%s is new, and will lack the time before %s, which was pruned from %s.\n"
            "If it was deleted, restore it from a snapshot. Otherwise coarsen the tier that holds that time.",
            *(coarse, format_instant(note.before), fine.index),
        )


def _key_named(typed: str, keys: list[str]) -> str:
    if key := typed if typed in keys else closest(typed, keys, likeness=1):
        return key
    raise UsageError(
        f'--drop: the rows have no key "{printable(typed[:100])}".{did_you_mean(typed, keys)}',
        f"The keys: {', '.join(keys) or 'none'}.",
    )


def _profile(keys: list[str], metrics: Mapping[str, Kind]) -> Profile:
    tables = {
        table: {name: name for name in metrics if metrics[name] is kind}
        for table, kind in METRIC_TABLES.items()
    }
    # The fine index has already judged each move between groups and each figure that fell. What is left to
    # notice here is a bin that has lost rows by other means, or has other rows that offer less.
    history = {
        "changing_keys": [key for key in keys if key != SOURCE],
        "drifting": [name for name in metrics if not name.startswith("offered.")],
    }
    # A row belongs wholly to the coarse bin in which it starts, and does not touch the next.
    return build_profile({"start": TIMESTAMP, "end": TIMESTAMP, "group_by": keys, **history, **tables})
