"""These checks refuse a profile whose settings are each well formed, but do not go together."""

import re

from etl.distribution import MOST_DISTRIBUTIONS
from etl.profile.collect import STORED_END, STORED_START, Collect, Form
from etl.profile.expression import Place, ProfileError
from etl.profile.lifetime import FOREVER, constant_nanoseconds
from etl.profile.settings import METRIC_TABLES, MOST_METRICS, ProfileSettings, as_list
from etl.summaries.names import is_bookkeeping

# A line that is added at the end of a file lands in its last table. The other settings make likely metrics.
_ONLY_SETTINGS = (
    *("id", "filter", "fractions", "extends", "group_by"),
    *("time_unit", "duration_unit", "changing_keys", "provisional_for", "guessed", "still_open"),
)
_DURATION = re.compile(rf"(\d+[smhd])+|{FOREVER}")
_LONGEST_CONSTANT = 100 * 366 * 86400 * 10**9


def check_consistency(settings: ProfileSettings, collect: Collect | None) -> None:
    if collect:
        _check_collect(settings, collect)
    _check_placement(settings)
    _check_lifetime(settings)
    _check_constant(settings)
    _check_row_fields(settings)
    _check_distributions(settings)
    _check_labels(settings)


def _check_collect(settings: ProfileSettings, collect: Collect) -> None:
    if (settings.start, settings.end, settings.duration) != ([STORED_START], [STORED_END], []):
        raise _fault(
            "duration" if settings.duration else "start" if settings.start != [STORED_START] else "end",
            f'collected records have start = "{STORED_START}" and end = "{STORED_END}". '
            "Name the documents' own times under [collect]",
        )
    if "input" not in settings.model_fields_set:
        raise _fault("input", '"input" is missing: above [collect], it names the index for the records')
    if collect.input == settings.input:
        raise _fault("collect.input", "the records need an index of their own, so the two inputs must differ")
    if collect.form != Form.LIFETIME and "identity" not in settings.model_fields_set:
        raise _fault(
            "identity",
            f'"identity" is missing: it names the fields that the {collect.form}s of one thing share. '
            "Write identity = [] if all of them tell of the same thing",
        )


def _check_placement(settings: ProfileSettings) -> None:
    for table in ("fields", *METRIC_TABLES, "labels", "units"):
        for name, value in getattr(settings, table).items():
            is_duration = name == "running" and _DURATION.fullmatch(str(as_list(value)[0]))
            if name in _ONLY_SETTINGS or is_duration:
                raise _fault(f"{table}.{name}", f'"{name}" is under [{table}], but is a setting')


def _check_lifetime(settings: ProfileSettings) -> None:
    missing = [role for role in ("start", "end", "duration") if not getattr(settings, role)]
    if not missing:
        raise _fault("duration", 'give two of "start", "end" and "duration", not all three')
    if len(missing) > 1:
        needs = 'a lifetime needs two of "start", "end" and "duration"'
        raise _fault(missing[0], f'"{missing[0]}" is missing: {needs}')
    if settings.running and not settings.start:
        reason = "a running record has no end to count back from"
        raise _fault("running", f'"running" needs a "start", since {reason}')
    if settings.still_open and not (settings.end and settings.running):
        raise _fault("still_open", f'"still_open" needs an "end", and "running", as in running = "{FOREVER}"')


def _check_constant(settings: ProfileSettings) -> None:
    lengths = (constant_nanoseconds(duration, settings.duration_unit) for duration in settings.duration)
    constants = [length for length in lengths if length is not None]
    if constants and len(settings.duration) > 1:
        raise _fault("duration", "a constant duration stands alone, and not in a list")
    if constants and not 0 <= constants[0] <= _LONGEST_CONSTANT:
        raise _fault("duration", "a constant duration must be from 0 to 100 years")
    if constants and settings.running:
        raise _fault("running", 'no record is "running" where the duration is a constant')


def _check_row_fields(settings: ProfileSettings) -> None:
    metrics = _metrics(settings)
    if not 1 <= len(metrics) <= MOST_METRICS:
        tables = ", ".join(f"[{table}]" for table in METRIC_TABLES)
        raise _fault("metrics", f"give at least 1 and at most {MOST_METRICS} metrics, under {tables}")
    keys = [(key, "group_by") for key in settings.group_by] + [
        (key, f"split.{key}") for key in settings.split
    ]
    names = [name for name, _ in (*keys, *metrics)]
    for place, (name, setting) in enumerate((*keys, *metrics)):
        if is_bookkeeping(name):
            raise _fault(setting, f'"{name}" is reserved in a row, and cannot be a key or a metric')
        if name in names[:place]:
            raise _fault(setting, f'"{name}" is named twice among the keys and metrics')
        if child := next((other for other in names if other.startswith(f"{name}.")), None):
            raise _fault(setting, f'an index cannot hold both "{name}" and "{child}"; rename one')
    for setting, chosen in (("id", settings.id or ()), ("changing_keys", settings.changing_keys)):
        if stray := [key for key in chosen if key not in settings.keys]:
            raise _fault(setting, f'{setting} names "{stray[0]}", which is neither in group_by nor a split')


def _check_distributions(settings: ProfileSettings) -> None:
    if len(settings.distributions) > MOST_DISTRIBUTIONS:
        raise _fault("distributions", f"give at most {MOST_DISTRIBUTIONS} distributions")
    if len(settings.distributions) == len(_metrics(settings)):
        raise _fault("distributions", "give another metric too, such as started = 1 under [at_start]")


def _check_labels(settings: ProfileSettings) -> None:
    metrics = dict(_metrics(settings))
    for table, names in (("labels", settings.labels), ("units", settings.units)):
        if stray := [name for name in names if name not in metrics]:
            raise _fault(f"{table}.{stray[0]}", f'[{table}] names "{stray[0]}", which is not a metric')


def _metrics(settings: ProfileSettings) -> list[tuple[str, str]]:
    """List each metric's name, with that of its setting."""
    return [(name, f"{table}.{name}") for table in METRIC_TABLES for name in getattr(settings, table)]


def _fault(setting: str, fault: str) -> ProfileError:
    return ProfileError(Place(setting), fault, names_place=True)
