"""This error names the record behind an amount that is too large to add up.

A script cannot read a document's id.
"""

from etl.cluster.queries import all_of, any_of, in_range
from etl.cluster.searching import first_hits
from etl.documents import Json
from etl.errors import OccupancyError
from etl.records.binning.answer import HugeAmount
from etl.records.binning.request import LARGEST_AMOUNT
from etl.records.lifetimes import records_in
from etl.records.mapped import MappedIndex
from etl.text import printable
from etl.timetext import format_instant
from etl.window import Window

# A product of eight factors passes the limit only if one of them is above this, which a float can hold.
_SUSPECT = 1e30
_MOST_SUSPECTS = 100


def huge_amount_error(source: MappedIndex, huge: HugeAmount, now: float) -> OccupancyError:
    column = list(source.profile.columns)[huge.column]
    keys = "".join(f", {name} = {text}" for name, text in zip(source.profile.keys, huge.key, strict=True))
    cause = (
        f'a record of {source.index.name} gives "{column}" an amount beyond {LARGEST_AMOUNT:g}, '
        f"which is too large to add up (start = {format_instant(huge.start)}{keys})."
    )
    if suspects := _suspects(source, source.profile.fields_of(column), huge.start, now):
        value, field, hit = max(suspects, key=lambda suspect: abs(suspect[0]))
        cause += f' The document "{hit["_id"]}" in {hit["_index"]} has {field} = {value:g}.'
    return OccupancyError(printable(cause), "Correct or delete the record, or leave it out with --filter.")


def _suspects(
    source: MappedIndex, names: list[str], second: int, now: float
) -> list[tuple[float, str, Json]]:
    """Return each huge value of those fields, with its field and hit, among the records of that second."""
    fields = [name for name in names if (types := source.fields.types(name)) and types <= {"float", "double"}]
    if not fields:
        return []
    is_huge = (
        in_range(field, **bound) for field in fields for bound in ({"gte": _SUSPECT}, {"lte": -_SUSPECT})
    )
    query = all_of(records_in(source, Window(second, second + 1, 1), now), any_of(*is_huge))
    return [
        (value, field, hit)
        for hit in first_hits(source.index, query, _MOST_SUSPECTS, _source=False, docvalue_fields=fields)
        for field, values in hit.get("fields", {}).items()
        for value in values
    ]
