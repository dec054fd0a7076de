"""A dashboard has its variables, and its sections laid out on Grafana's grid."""

import hashlib
import itertools
import json
from collections.abc import Iterator
from datetime import UTC, timezone, tzinfo

from etl.dashboard.queries import EVERYTHING, GROUP_BY, Queries
from etl.dashboard.sections import coverage, sections
from etl.dashboard.subject import Subject
from etl.documents import Json
from etl.log import log
from etl.summaries.names import SOURCE
from etl.timetext import format_duration

PLUGINS = {"elasticsearch": "elasticsearch", "opensearch": "grafana-opensearch-datasource"}

_TAG = "occupancy"
_GRID_WIDTH = 24
_MOST_VALUES = 5000
_USUAL_GROUPS = ("site", "account", "user")
_ON_LOAD, _ON_TIME_CHANGE = 1, 2


def dashboard(subject: Subject, plugin: str, zone: tzinfo | None = None) -> Json:
    """`plugin` is the id of the data source's type."""
    datasource = {"type": plugin, "uid": "${datasource}"}
    # Every tier has a dashboard of its own, and this link leads from one to the next.
    tiers = {
        "type": "dashboards",
        "title": "Other summaries",
        "tags": [_TAG],
        "asDropdown": True,
        "keepTime": True,
    }
    return {
        # Importing it again then replaces it.
        "uid": f"{_TAG}-{hashlib.sha256(f'{subject.index} {subject.interval}'.encode()).hexdigest()[:12]}",
        "title": f"Occupancy: {subject.index} ({format_duration(subject.interval)} bins)",
        "tags": [_TAG],
        "schemaVersion": 39,
        "timezone": _zone_name(zone or subject.zone or UTC),
        "graphTooltip": 1,
        "time": {"from": "now-7d" if subject.interval < 86400 else "now-1y", "to": "now"},
        "links": [tiers],
        "templating": {"list": list(_variables(subject, datasource))},
        "panels": list(_laid_out(subject, datasource)),
    }


def _zone_name(zone: tzinfo) -> str:
    """Grafana knows zones only by their names in the IANA database."""
    if not isinstance(zone, timezone):
        return str(zone)
    hours, seconds = divmod(int(zone.utcoffset(None).total_seconds()), 3600)
    if seconds or hours < -12:
        log.warning("Grafana has no zone %s, so the dashboard is in UTC. Name a region and a city.", zone)
        return "utc"
    # The signs of these names are the reverse of the usual ones.
    return f"Etc/GMT{-hours:+}" if hours else "utc"


def _variables(subject: Subject, datasource: Json) -> Iterator[Json]:
    queries = Queries(subject)

    def values_of(field: str, rows: str) -> Json:
        search = json.dumps({"find": "terms", "field": field, "query": rows, "size": _MOST_VALUES})
        return {"type": "query", "datasource": datasource, "query": search, "refresh": _ON_TIME_CHANGE}

    choice = {"type": "datasource", "query": datasource["type"], "refresh": _ON_LOAD}
    yield {"name": "datasource", "label": "Data source", **choice}
    if subject.schema.has_sources:
        first = {"current": _option(subject.sources[0], subject.sources[0])} if subject.sources else {}
        one = {"multi": False, "includeAll": False, **first}
        yield {
            "name": SOURCE,
            "label": SOURCE,
            **values_of(subject.schema.keys[SOURCE], queries.of_index()),
            **one,
        }
    several = {"multi": True, "includeAll": True, "allValue": EVERYTHING, "current": _option("All", "$__all")}
    for key, field in subject.keys.items():
        yield {
            "name": subject.variables[key],
            "label": key,
            **values_of(field, queries.of_source()),
            **several,
        }
    if subject.keys:
        yield _group_by(subject.keys)


def _group_by(keys: dict[str, str]) -> Json:
    first = next(key for key in (*_USUAL_GROUPS, *keys) if key in keys)
    return {
        "name": GROUP_BY,
        "label": "Group by",
        "type": "custom",
        "query": ",".join(f"{key} : {field}".replace(",", r"\,") for key, field in keys.items()),
        "current": _option(first, keys[first]),
        "options": [_option(key, field) | {"selected": key == first} for key, field in keys.items()],
    }


def _option(text: str, value: str) -> Json:
    return {"text": text, "value": value}


def _laid_out(subject: Subject, datasource: Json) -> Iterator[Json]:
    """Only the first section is open, since Grafana sends no searches for a collapsed one."""
    ids = itertools.count(1)

    def place(panels: list[Json], top: int) -> list[Json]:
        return [
            panel
            | {
                "id": next(ids),
                "datasource": datasource,
                # A bucket is never narrower than a bin.
                "interval": f"{subject.interval}s",
                "targets": [target | {"datasource": datasource} for target in panel["targets"]],
            }
            for panel in _flowed(panels, top)
        ]

    (heading,) = place([coverage(subject)], 0)
    yield heading
    top = heading["gridPos"]["h"]
    for number, (title, panels) in enumerate(sections(subject)):
        is_collapsed = number > 0
        position = {"x": 0, "y": top, "w": _GRID_WIDTH, "h": 1}
        row = {"type": "row", "id": next(ids), "title": title, "gridPos": position, "collapsed": is_collapsed}
        placed = place(panels, top + 1)
        if is_collapsed:
            yield row | {"panels": placed}
            top += 1
        else:
            yield from (row | {"panels": []}, *placed)
            top = max(panel["gridPos"]["y"] + panel["gridPos"]["h"] for panel in placed)


def _flowed(panels: list[Json], top: int) -> Iterator[Json]:
    """Place the panels from left to right, and on a new line when one is full."""
    left, bottom = 0, top
    for panel in panels:
        size = panel["gridPos"]
        if left + size["w"] > _GRID_WIDTH:
            left, top = 0, bottom
        yield panel | {"gridPos": {"x": left, "y": top, **size}}
        left, bottom = left + size["w"], max(bottom, top + size["h"])
