"""A draft is a profile for an index or for files. Where it can be, it is tried before it is printed."""

import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from etl.drafting.answers import Answers
from etl.drafting.files import Files
from etl.drafting.guessed import write_plan
from etl.drafting.page import Page
from etl.drafting.plan import Documents, Plan
from etl.drafting.planning import Planner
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
from etl.sources.files import STANDARD_INPUT
from etl.text import did_you_mean, printable
from etl.timetext import format_instant
from etl.window import Window, parse_interval, snap

_DAY = 86400
_ADVICE = "Check it against what you know. docs/profiles.md describes every setting."
# Any index may have fields named start and end, but not also these many of a profile's amounts.
_LEAST_SHARED_AMOUNTS = 3


@dataclass(frozen=True)
class Request:
    answers: Answers
    keys: Sequence[str] | None
    """These replace the guessed keys."""
    now: float
    stored_scripts: bool = False


def draft_for_files(paths: Sequence[str], request: Request) -> str:
    files, page = Files(paths), Page()
    stem = "" if paths[0] == STANDARD_INPUT else Path(paths[0]).name.partition(".")[0]
    plan = _planned(files, request, is_collected=True)
    _write_guesses(
        page,
        plan,
        files,
        request,
        {"input": _name_for(stem, "records"), "output": _name_for(stem, "summaries")},
    )
    _checked(page)
    origin = (
        f"Guessed from {files.sample.size:,} of the first {files.sample.total:,} records of {files.name}."
    )
    return _with_questions(
        page.text([f"{origin} {_ADVICE}", _two_steps(f" --file {shlex.quote(paths[0])}")]), plan
    )


def draft_for_index(index: Unprofiled, input_setting: str, request: Request) -> str:
    """Return a profile that has passed a run's checks, unless its records are yet to be collected."""
    page, plan = Page(), Plan()
    if request.answers == Answers() and (built_in := _fitting_built_in(index.fields)):
        _check_keys(index.name, request.keys, [*index.fields.capabilities, *load_profile(built_in).fields])
        heading = [
            f"The built-in profile {built_in} fits {index.name}. "
            f"See it with: occupancy profile show {built_in}"
        ]
        if relatives := [name for name in built_in_names() if name.startswith(f"{built_in}-")]:
            heading.append(f"These read the same records: {', '.join(relatives)}.")
        mapped = MappedIndex(index.index, load_profile(built_in), index.fields, True)
        _write_extension(page, mapped, built_in, input_setting, request.keys)
    else:
        sample, plan = (
            index.sample,
            _planned(index, request, is_collected=False, mapped=index.fields.capabilities),
        )
        heading = [
            f"Guessed from the mapping of {index.name} and {sample.size:,} of its {sample.total:,} records. "
            + _ADVICE
        ]
        indices = {"input": input_setting, "output": _name_for(index.name, "summaries")}
        if plan.is_collected:
            page.set("input", input_setting, "collect")
            indices["input"] = input_setting.removesuffix(index.name) + _name_for(index.name, "records")
        _write_guesses(page, plan, index, request, indices)
    profile = _checked(page)
    if plan.is_collected:
        return _with_questions(page.text([*heading, _two_steps("")]), plan)
    # The questions say more than the warning that a run would give.
    source = RecordSource(
        index.index,
        profile.model_copy(update={"guessed": []}),
        request.now,
        tuning=Tuning(request.stored_scripts),
    )
    source.check(None)
    return _with_questions(page.text([*heading, _estimate(source, request.now)]), plan)


def _planned(
    documents: Documents, request: Request, *, is_collected: bool, mapped: Iterable[str] = ()
) -> Plan:
    _check_keys(documents.name, request.keys, [*documents.sample.columns, *mapped])
    return Planner(documents, request.answers, request.now, is_collected).plan()


def _write_guesses(
    page: Page, plan: Plan, documents: Documents, request: Request, indices: dict[str, str]
) -> None:
    if plan.questions:
        page.comment("Every run warns of these guesses. Correct them below, and then delete this line.")
        page.set("guessed", [question.guess for question in plan.questions])
        page.gap()
    for name, index in indices.items():
        page.set(name, index)
    write_plan(page, plan, documents.sample, request.keys)


def _checked(page: Page) -> Profile:
    return build_profile(tomllib.loads(page.text()), "the draft")


def _with_questions(text: str, plan: Plan) -> str:
    for question in plan.questions:
        log.warning("%s", printable(str(question)))
    if plan.is_collected:
        log.info("Run `occupancy collect records` with this profile, and then `occupancy summarize`.")
    return text


def _two_steps(source: str) -> str:
    return (
        f"`occupancy collect records --profile FILE{source}` stores a record of each lifetime in `input`. "
        "`occupancy summarize --profile FILE` then reads those."
    )


def _fitting_built_in(fields: Fields) -> str | None:
    def fits(profile: Profile) -> bool:
        lifetime = profile.lifetime
        roles = [names for names in (lifetime.start, lifetime.end, lifetime.duration) if names]
        shared = [name for name in profile.number_fields if fields.types(name)]
        return all(any(map(fields.types, names)) for names in roles) and len(shared) >= _LEAST_SHARED_AMOUNTS

    # A name such as jobcomp-queue is another view of the records that jobcomp reads.
    return next((name for name in built_in_names() if "-" not in name and fits(load_profile(name))), None)


def _check_keys(subject: str, keys: Sequence[str] | None, known: list[str]) -> None:
    if unknown := [key for key in keys or () if key not in known]:
        cause = f'{subject} has no field "{unknown[0]}" to group by.{did_you_mean(unknown[0], known)}'
        raise UsageError(cause, "Correct --by, or leave it out to see the likely keys.")


def _write_extension(
    page: Page, source: MappedIndex, built_in: str, input_setting: str, keys: Sequence[str] | None
) -> None:
    profile = source.profile
    page.set("extends", built_in)
    page.set("input", input_setting)
    page.set("output", _name_for(source.index.name, "summaries"))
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


def _name_for(pattern: str, kind: str) -> str:
    """A name that the input does not take in. Hyphens go, since templates for data streams claim logs-*-*."""
    stem = re.sub(r"[^a-z0-9]+", "_", pattern.partition(",")[0].lower()).strip("_") or "record"
    names = (f"{stem}_{kind}", f"{kind}_of_{stem}")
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
