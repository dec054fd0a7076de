"""Drafts a profile for an index, and tries it there."""

import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from etl.drafting.guessed import write_guesses
from etl.drafting.page import Page
from etl.errors import OccupancyError, UsageError
from etl.fields import Fields
from etl.log import log
from etl.profile import Profile, build_profile, load_profile
from etl.profile.files import built_in_names
from etl.records.binning.tuning import Tuning
from etl.records.checks.values import kinds_of_record
from etl.records.mapped import MappedIndex
from etl.records.sample import Unprofiled
from etl.records.source import RecordSource
from etl.rollup.options import DEFAULT_INTERVAL
from etl.text import did_you_mean
from etl.timetext import format_instant
from etl.window import Window, parse_interval, snap

_DAY = 86400
# Any index may have fields named start and end, but not also these many of a profile's amounts.
_LEAST_SHARED_AMOUNTS = 3


def draft_profile(
    index: Unprofiled,
    input_setting: str,
    keys: Sequence[str] | None,
    now: float,
    stored_scripts: bool = False,
) -> str:
    """The text of a profile that has passed a run's checks. `keys` replace the guessed ones."""
    fields, page = index.fields, Page()
    if built_in := _fitting_built_in(fields):
        _check_keys(index, keys or (), [*fields.capabilities, *load_profile(built_in).fields])
        heading = [
            f"The built-in profile {built_in} fits {index.name}. "
            f"See it with: occupancy profile show {built_in}"
        ]
        if relatives := [name for name in built_in_names() if name.startswith(f"{built_in}-")]:
            heading.append(f"These read the same records: {', '.join(relatives)}.")
        _write_extension(
            page,
            MappedIndex(index.index, load_profile(built_in), fields, True),
            built_in,
            input_setting,
            keys,
        )
    else:
        _check_keys(index, keys or (), list(fields.capabilities))
        sample = index.sample()
        heading = [
            f"Guessed from the mapping of {index.name} and {sample.size:,} of its {sample.total:,} records. "
            "Check the guesses against what you know. docs/profiles.md describes every setting."
        ]
        page.set("input", input_setting)
        page.set("output", _output_for(index.name))
        write_guesses(page, sample, keys, now)
    profile = build_profile(tomllib.loads(page.text()), "the draft")
    source = RecordSource(index.index, profile, now, tuning=Tuning(stored_scripts))
    source.check(None)
    return page.text([*heading, _estimate(source, now)])


def _fitting_built_in(fields: Fields) -> str | None:
    def fits(profile: Profile) -> bool:
        lifetime = profile.lifetime
        roles = [names for names in (lifetime.start, lifetime.end, lifetime.duration) if names]
        shared = [name for name in profile.number_fields if fields.types(name)]
        return all(any(map(fields.types, names)) for names in roles) and len(shared) >= _LEAST_SHARED_AMOUNTS

    # A name such as jobcomp-queue is another view of the records that jobcomp reads.
    return next((name for name in built_in_names() if "-" not in name and fits(load_profile(name))), None)


def _check_keys(index: Unprofiled, keys: Sequence[str], known: list[str]) -> None:
    if unknown := [key for key in keys if key not in known]:
        cause = f'{index.name} has no field "{unknown[0]}" to group by.{did_you_mean(unknown[0], known)}'
        raise UsageError(cause, "Correct --by, or leave it out to see the likely keys.")


def _write_extension(
    page: Page, source: MappedIndex, built_in: str, input_setting: str, keys: Sequence[str] | None
) -> None:
    profile = source.profile
    page.set("extends", built_in)
    page.set("input", input_setting)
    page.set("output", _output_for(source.index.name))
    if len(kinds := kinds_of_record(source, None)) > 1:
        page.gap()
        page.comment(
            f"The index holds records of several kinds that tell of the same things: {', '.join(kinds)}."
        )
        page.comment("Only one of them may be counted.")
        page.set("filter", " AND ".join(f"({text})" for text in (*profile.filters, kinds[0])))
    page.gap()
    page.comment("Each bin has a row for each combination of these keys.")
    page.set("group_by", profile.group_by if keys is None else list(keys))
    if keys is not None and profile.id is not None:
        page.set("id", False)


def _output_for(pattern: str) -> str:
    """A name that the input does not take in. Hyphens go, since templates for data streams claim logs-*-*."""
    stem = re.sub(r"[^a-z0-9]+", "_", pattern.partition(",")[0].lower()).strip("_") or "record"
    names = (f"{stem}_summaries", f"summaries_of_{stem}")
    return next((n for n in names if not any(fnmatchcase(n, part) for part in pattern.split(","))), names[0])


def _estimate(source: RecordSource, now: float) -> str:
    """From a rollup of the last two days that have records, since the very last may have just begun."""
    extent = source.extent
    if extent is None or extent.newest is None:
        return "No record lies in the past, so there is no estimate of the rows."
    last_day = snap(min(extent.newest, now), _DAY)
    window = Window(
        last_day - _DAY, last_day + _DAY, parse_interval(source.profile.interval or DEFAULT_INTERVAL)
    )
    rows = Counter({last_day: 0})
    try:
        for chunk in source.chunks([window], window):
            for start, tallies in chunk.bins.items():
                rows[snap(start, _DAY)] += len(tallies)
    except OccupancyError as error:
        log.warning("the draft could not be tried: %s", error)
        return "The cluster did not run it, so there is no estimate of the rows."
    ((day, count),) = rows.most_common(1)
    first, last = (format_instant(time)[:10] for time in (extent.earliest_start, extent.newest))
    return (
        f"The records run from {first} to {last}. Expect about {count:,} rows per day, "
        f"which is what {format_instant(day)[:10]} gives."
    )
