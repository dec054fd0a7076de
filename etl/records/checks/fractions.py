"""An index that maps a fraction as an integer cuts it to a whole number, and only the document shows that."""

from collections.abc import Iterable

from etl.cluster.queries import all_of, any_of, has, one_of
from etl.cluster.searching import first_hits
from etl.documents import flatten
from etl.fields import INTEGER_TYPES
from etl.profile.evaluation import read_number
from etl.records.lifetimes import records_in
from etl.records.mapped import MappedIndex
from etl.records.survey import Truncation
from etl.window import Window

# Where another index has the field as a fraction, an integer is far more likely to be an accident.
_SAMPLED, _SAMPLED_IF_MIXED = 100, 2000
# A time's milliseconds are no loss worth an alarm.
_NOTICEABLE_SHARE = 1e-4


def truncation(source: MappedIndex, window: Window) -> Truncation | None:
    if not (cut := _truncated_fields(source, window)):
        return None
    metrics = [name for name in source.profile.columns if set(cut) & set(source.profile.fields_of(name))]
    return Truncation(metrics, _describe(source, cut))


def _truncated_fields(source: MappedIndex, window: Window) -> list[str]:
    """Name the integer fields that the profile lists as `fractions`, or in which a sample has some."""
    types, listed = source.fields.types, source.profile.fraction_fields
    names = dict.fromkeys([*source.profile.number_fields, *source.profile.lifetime.duration])
    whole = [name for name in names if types(name) & INTEGER_TYPES]
    mixed = [name for name in whole if name not in listed and types(name) - INTEGER_TYPES]
    others = [name for name in whole if name not in listed and name not in mixed]
    found = [
        *_cut_in_sample(source, window, mixed, _SAMPLED_IF_MIXED),
        *_cut_in_sample(source, window, others, _SAMPLED),
    ]
    return [name for name in whole if name in listed or name in found]


def _describe(source: MappedIndex, cut: list[str]) -> str:
    where = sorted({name for field in cut for name in source.fields.indices_with(field, INTEGER_TYPES)})
    return (
        f"{', '.join(where[:3])}{' and others' if where[3:] else ''} maps these fractions as integers, "
        f"which truncates them (0.9 becomes 0): {', '.join(cut)}.\n"
        "Reindex with them mapped as float (the documents keep the true values), then summarize again."
    )


def _cut_in_sample(source: MappedIndex, window: Window, names: list[str], size: int) -> list[str]:
    if not names:
        return []
    homes = {name: source.fields.indices_with(name, INTEGER_TYPES) for name in names}
    having = any_of(*(all_of(has(name), one_of("_index", sorted(homes[name]))) for name in names))
    hits = first_hits(
        source.index, all_of(records_in(source, window, window.before), having), size, _source=names
    )
    sent = [(hit["_index"], flatten(hit.get("_source", {}))) for hit in hits]
    return [
        name
        for name in names
        if _loses(value for index, values in sent if index in homes[name] for value in values.get(name, ()))
    ]


def _loses(values: Iterable[str | float]) -> bool:
    sizes = [
        abs(number)
        for value in values
        if isinstance(number := read_number(value if isinstance(value, str) else float(value)), float)
    ]
    return sum(size % 1 for size in sizes) > _NOTICEABLE_SHARE * sum(sizes)
