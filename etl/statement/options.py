"""These are the options of `statement` and `itemize`, most of which a report has too."""

from dataclasses import dataclass, fields
from typing import Annotated

import typer

from etl.errors import UsageError
from etl.report.asking.options import (
    Allocations,
    During,
    FiscalStart,
    Inside,
    Interval,
    Lookups,
    Only,
    Question,
    Rates,
    Timezone,
    Where,
)

USUAL_INDEX = "occupancy_accounting"


@dataclass(frozen=True)
class Billed:
    """These options say which work is billed, and at what rates."""

    during: During = None
    # The variables of these names are for commands that run every few minutes.
    after: Annotated[str | None, typer.Option(metavar="TIME", help="Or its start, such as 2026-03-15.")] = (
        None
    )
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="And its end, which is not included.")
    ] = None
    timezone: Timezone = "UTC"
    fiscal_start: FiscalStart = None
    where: Where = None
    lookup: Lookups = None
    rates: Rates = None
    inside: Inside = None
    interval: Interval = "20m"

    @property
    def has_range(self) -> bool:
        return self.during is not None or self.after is not None

    def question(self) -> Question:
        if not self.has_range:
            raise UsageError("the period is missing.", 'Add --during 2026-03, or --during "last month".')
        # A statement groups its lines by itself.
        shared = {field.name for field in fields(Question)} - {"by"}
        return Question(**{name: value for name, value in vars(self).items() if name in shared})


@dataclass(frozen=True)
class StatementOptions(Billed):
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Who gets a statement.  [default: pi, or else account]"),
    ] = None
    allocations: Allocations = None
    currency: Annotated[
        str | None, typer.Option(metavar="CODE", help="Such as USD.  [default: the one that the rates name]")
    ] = None
    issuer: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your name and contact, for the head of each page.")
    ] = None
    longest_job: Annotated[
        str,
        typer.Option(
            metavar="DURATION", help="For so long after the period, warn of jobs that may still run."
        ),
    ] = "7d"


@dataclass(frozen=True)
class ItemizeOptions(Billed):
    only: Only = None
    input_index: Annotated[
        str | None,
        typer.Option(metavar="[URL/]INDEX", help="The records.  [default: those that were summarized]"),
    ] = None
    profile: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="How to read them.  [default: the built-in one that was used]"
        ),
    ] = None
    filter: Annotated[
        str | None, typer.Option(metavar="QUERY", help="The --filter that they were summarized with.")
    ] = None
