"""The html format is one file that holds its styles, its data and its chart library."""

import base64
import gzip
import hashlib
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any, TextIO

import jinja2

from etl import __version__
from etl.errors import UsageError
from etl.metric import UNKNOWN
from etl.report.deriving.figure import Block, Figure, Form
from etl.report.deriving.notes import about_no_rows, find_notes
from etl.report.deriving.ranking import rank
from etl.report.periods import describe_range
from etl.report.rendering import charts
from etl.report.rendering.cards import PageView, explanations
from etl.report.rendering.empty import why_empty
from etl.report.rendering.templates import templates_of
from etl.report.rendering.view import View, comparison
from etl.report.report import Report, Statistic
from etl.report.totalling.sums import add_up
from etl.summaries.names import ORIGIN
from etl.summaries.selection import key_in

LARGEST_PAGE = 4_900_000
MOST_TABLE_ROWS = 500
# As many as fit across A4 paper.
_MOST_COLUMNS = 10


@dataclass(frozen=True)
class Section:
    """A section is the part of the page about one source."""

    source: str | None
    keys: list[str]
    views: list[PageView]
    timelines: list[charts.Timeline]
    heat_maps: list[charts.Chart]
    weeks: list[charts.Chart]

    @property
    def resource_views(self) -> list[PageView]:
        return [view for view in self.views if view.ranking.resource]

    @property
    def other_views(self) -> list[PageView]:
        return [view for view in self.views if not view.ranking.resource]

    @property
    def headline_views(self) -> list[PageView]:
        """A pool's page leads with its hours, and any other with its counts or its wait."""
        if any(
            own and (own.claimed or own.offered) for own in (view.ranking.resource for view in self.views)
        ):
            return [*self.resource_views, *self.other_views]
        return [*self.other_views, *self.resource_views]

    @property
    def without_capacity(self) -> list[str]:
        """These are the resources that were claimed out of a capacity that nothing records."""
        found = [(view.unit.resource, view.ranking.resource) for view in self.views]
        return [name for name, resource in found if resource and resource.claimed and not resource.offered]

    def data(self, rows: int) -> dict[str, Any]:
        cut = [
            {**heat, **{part: heat[part][:rows] for part in ("names", "load", "offered")}}
            for heat in self.heat_maps
        ]
        for heat in cut:
            if not heat["isShare"]:
                del heat["offered"]
        return {"timelines": [own.chart for own in self.timelines], "heatMaps": cut, "weeks": self.weeks}


def write_page(report: Report, out: TextIO) -> None:
    for own in _usual_percentiles(report):
        report.note(*find_notes(own))
    timeline, heat = charts.choose_steps(report)
    sections = []
    for source in report.sources:
        part = report.of_source(source)
        if not part.own_keys and not part.allocations:
            part = replace(part, keys=[*part.keys, *_default_keys(part)])
        asked = [part, *_usual_percentiles(part)]
        if views := [PageView(own, ranking) for own in asked for ranking in rank(own, with_periods=False)]:
            drawn = charts.timelines(part, views, timeline), charts.heat_maps(part, views, heat)
            sections.append(Section(source, part.own_keys, views, *drawn, charts.weeks(part, views)))

    template = _environment().get_template("page.html")
    script = resources.files(__package__).joinpath("assets/page.js").read_text(encoding="utf-8")
    library = resources.files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
    context = {
        "report": report,
        "range": describe_range(report.span, report.zone),
        "comparison": comparison(report, by_period=False),
        "explanations": explanations([view for own in sections for view in own.views], MOST_TABLE_ROWS),
        "why_empty": [] if sections else why_empty(report),
        "notes": report.notes if sections else [own for own in report.notes if own != about_no_rows(report)],
        "version": __version__,
        "sections": sections,
        "timeline_step": timeline.name,
        "heat_step": heat.name,
        "script": script,
        "script_hashes": [_base64(hashlib.sha256(code).digest()) for code in (script.encode(), library)],
        # As it comes, the library alone is close to the size that a page may have.
        "library": _base64(gzip.compress(library, 6, mtime=0)) if sections else "",
        "library_notice": library[: library.find(b"*/") + 2][:1000].decode(),
    }
    axes = {"timeline": timeline.axis(), "heat": heat.axis()}
    for table_rows in (MOST_TABLE_ROWS, 200, 100, 50, 25, 10, 5):
        heat_rows = min(table_rows, charts.MOST_HEAT_ROWS)
        data = {**axes, "sections": [section.data(heat_rows) for section in sections]}
        page = template.render(context, data=data, table_rows=table_rows, heat_rows=heat_rows)
        if len(page.encode()) <= LARGEST_PAGE:
            out.write(page)
            return
    raise UsageError(
        "the page would be larger than 5 MB.", "Choose resources with --only, or sources with --where."
    )


def _usual_percentiles(report: Report) -> list[Report]:
    """Return a report of each distribution's median and p95, unless the question chose its own figures."""
    has_chosen = (
        report.statistics or report.layout.columns or set(report.schema.metrics) - set(report.metrics)
    )
    if has_chosen or not (report.schema.distributions and report.rows.grids):
        return []
    own = replace(
        report,
        resources=[],
        counted=[],
        distinct=[],
        capacity=None,
        rates=None,
        allocations=None,
        distributions=list(report.schema.distributions),
        statistics=[Statistic("median", 50.0), Statistic("p95", 95.0)],
        layout=report.layout._replace(sort=None),
    )
    return [own]


def _default_keys(report: Report) -> list[str]:
    """Choose the site or, if no row names one, a key that some do. Prefer one that divides capacity."""
    capacity = [resource.offered for resource in report.resources if resource.offered]
    with_values = []
    own_keys = [key for key in report.schema.keys if key not in (report.schema.source_key, ORIGIN)]
    for key in sorted(own_keys, key=lambda name: (name != "site", name)):
        named = report.rows.matching(~key_in(key, [UNKNOWN]))
        for _, _, sums in replace(report, rows=named).totals([report.span], [], capacity):
            if key == "site" or not capacity or any(sums.amounts.values()):
                return [key]
            with_values.append(key)
    return with_values[:1]


def _table_columns(view: View, figures: list[Figure]) -> list[list[Figure]]:
    """Split a table that is too wide to stand as one. A block of figures stays together if it can."""
    blocks = [[figure for figure in figures if figure.block is block] for block in Block]
    parts: list[list[Figure]] = [[]]
    for block in [figures] if view.report.layout.columns else blocks:
        for start in range(0, len(block), _MOST_COLUMNS):
            some = block[start : start + _MOST_COLUMNS]
            if len(parts[-1]) + len(some) > _MOST_COLUMNS:
                parts.append([])
            parts[-1] += some
    return parts


def _environment() -> jinja2.Environment:
    environment = templates_of("etl.report.rendering")
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals.update(add_up=add_up, table_columns=_table_columns, Form=Form)
    return environment


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
