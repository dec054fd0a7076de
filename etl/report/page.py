"""The html format: one file that holds its styles, its data and its chart library."""

import base64
import gzip
import hashlib
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any, TextIO

import jinja2

from etl import __version__
from etl.cluster.queries import UNKNOWN
from etl.errors import UsageError
from etl.report import charts, queries
from etl.report.periods import describe_range
from etl.report.ranking import Ranking, add_up, rank
from etl.report.readable import amount, group_name, percent, printable
from etl.report.report import Report
from etl.report.resources import ratio
from etl.report.schema import SOURCE

LARGEST_PAGE = 4_900_000
MOST_TABLE_ROWS = 500
_LOST = ("evicted", "failed")


@dataclass(frozen=True)
class Section:
    """One source."""

    source: str | None
    keys: list[str]
    rankings: list[Ranking]
    timelines: list[charts.Chart]
    heat_maps: list[charts.Chart]

    def data(self, rows: int) -> dict[str, Any]:
        cut = [
            {**heat, **{part: heat[part][:rows] for part in ("names", "load", "offered")}}
            for heat in self.heat_maps
        ]
        for heat in cut:
            if not heat["isShare"]:
                del heat["offered"]
        return {"timelines": self.timelines, "heatMaps": cut}


def write_page(report: Report, out: TextIO) -> None:
    timeline, heat = charts.choose_steps(report)
    sections = []
    for source in report.sources:
        part = report.of_source(source)
        part = replace(part, keys=part.keys or _default_keys(part))
        if rankings := rank(part):
            drawn = charts.timelines(part, rankings, timeline), charts.heat_maps(part, rankings, heat)
            sections.append(Section(source, part.keys, rankings, *drawn))

    template = _environment().get_template("page.html")
    script = resources.files(__package__).joinpath("assets/page.js").read_text(encoding="utf-8")
    library = resources.files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
    context = {
        "report": report,
        "range": describe_range(report.span, report.zone),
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
    axes = {"timeline": timeline.axis(report.zone), "heat": heat.axis(report.zone)}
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


def _default_keys(report: Report) -> list[str]:
    """The site; where the rows name none, a key that they do, and if possible one that divides capacity."""
    capacity = [resource.offered for resource in report.resources if resource.offered]
    with_values = []
    for key in sorted(set(report.schema.keys) - {SOURCE, "origin"}, key=lambda name: (name != "site", name)):
        named = report.matching(queries.negated(queries.key_in(report.schema.keys[key], [UNKNOWN])))
        for _, _, hours in named.totals([report.span], [], capacity):
            if key == "site" or not capacity or any(hours.values()):
                return [key]
            with_values.append(key)
    return with_values[:1]


def _headlines(ranking: Ranking) -> list[tuple[str, str]]:
    figures = [figure for figure in ranking.figures if figure.is_share or not figure.is_status]
    lines = [(figure.label, figure.text(ranking.total)) for figure in figures]
    resource = ranking.resource
    if lost := [status for status in _LOST if status in resource.statuses]:
        hours = sum(ranking.total[resource.statuses[status]] for status in lost)
        lines.append((" or ".join(lost), percent(ratio(hours, resource.load(ranking.total)))))
    return [(label, text) for label, text in lines if label != resource.load_label]


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("etl.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(amount=amount, group_name=group_name, printable=printable)
    environment.globals.update(add_up=add_up, headlines=_headlines)
    return environment


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
