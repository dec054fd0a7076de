"""A question is the options of a report, as the user gave them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from etl.options import setting, switch

SummariesIndex = Annotated[
    str, setting("index", "INDEX", "The summaries: URL/index, a name at --address, or FINE,COARSE.", "-i")
]
During = Annotated[
    str | None,
    typer.Option(metavar="PERIOD", help='The range: 2026-03, 2026-Q1, 2026, FY2026, "last month".'),
]
FiscalStart = Annotated[
    str | None, setting("fiscal-start", "MONTH", "The month that begins a fiscal year.  [default: October]")
]
Timezone = Annotated[
    str, setting("timezone", "ZONE", "The zone of periods and bare dates, such as America/Chicago.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="Count only such rows; != leaves them out; * and ? are wildcards. Repeatable.",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="RESOURCE", help="Show only this resource, such as Cpus or GPUs. Repeatable."),
]
Lookups = Annotated[
    list[Path] | None, typer.Option(metavar="CSV", help="Add keys, such as each account's PI. Repeatable.")
]
Rates = Annotated[Path | None, typer.Option(metavar="CSV", help="Add costs, at these rates per hour.")]
Allocations = Annotated[
    Path | None, typer.Option(metavar="CSV", help="Add the share spent of each, and when it runs out.")
]
Inside = Annotated[
    list[str] | None,
    typer.Option(
        metavar="INNER=OUTER",
        help="This source's work runs in that one's jobs, and is not charged again. Repeatable.",
    ),
]
Interval = Annotated[
    str, setting("interval", "DURATION", "The bin length of rows that record none (the predecessor's).")
]


@dataclass(frozen=True)
class Question:
    during: During = None
    after: Annotated[
        str | None, setting("after", "TIME", "Or its start: 30d (before now), or 2026-03-01.  [default: 7d]")
    ] = None
    before: Annotated[
        str | None, setting("before", "TIME", "And its end, which is not included.  [default: now]")
    ] = None
    timezone: Timezone = "UTC"
    fiscal_start: FiscalStart = None
    period: Annotated[
        str | None,
        typer.Option(
            "--period",
            metavar="PERIOD",
            help="Total by hour, day, week, month, quarter, year, fiscal-quarter, fiscal-year or "
            "hour-of-week, or by a step such as 5m.",
        ),
    ] = None
    fill: Annotated[bool, switch("fill", "Give every group a line in every period.")] = False
    compare: Annotated[bool, switch("compare", "Add the period before, and the change.")] = False
    by: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Total by this key, such as site. Repeatable.")
    ] = None
    where: Where = None
    only: Only = None
    lookup: Lookups = None
    rates: Rates = None
    allocations: Allocations = None
    capacity: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Add utilisation, out of this much of each resource.")
    ] = None
    inside: Inside = None
    stat: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Add levels over the bins, such as mean,p95,max,end."),
    ] = None
    distinct: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Count the active values of a key, such as user.")
    ] = None
    sort: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Order by a figure or a key; add :asc or :desc to choose."),
    ] = None
    top: Annotated[int | None, typer.Option(metavar="N", help="Show N groups, and sum the rest.")] = None
    columns: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Show only these figures, such as claimed,cost.")
    ] = None
    interval: Interval = "20m"
