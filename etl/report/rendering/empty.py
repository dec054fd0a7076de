"""A report that has nothing to show says which dates have data, and what to do."""

from etl.report.periods import local_day
from etl.report.report import Report


def why_empty(report: Report) -> list[str]:
    """Return the cause and the fix, as sentences."""
    store = report.rows.store
    matching = store.extent(report.rows.wanted)
    if not (stored := matching or store.extent()):
        return [f"{store.name} is empty.", "Fill it with occupancy summarize, and make the report again."]
    first, last = (local_day(instant, report.zone).isoformat() for instant in stored)
    dates = f"on {first}" if first == last else f"from {first} through {last}"
    if not matching:
        return [
            f"{store.name} has data {dates}, but none where {report.where}.",
            "Change or leave out --where.",
        ]
    where = f" where {report.where}" if report.conditions else ""
    held = f"{store.name} has data{where} {dates}"
    if not _has_rows(report):
        return [
            f"{held}, but none in this range.",
            f"Choose another range, such as --during {last[:7]}, or summarize the time that is missing.",
        ]
    return [
        f"{held}, but every figure that was asked for is zero in this range.",
        "Choose another range, or leave out --only, --columns or --where.",
    ]


def _has_rows(report: Report) -> bool:
    return bool(report.rows.grids) and report.rows.store.has_any(report.rows.selection)
