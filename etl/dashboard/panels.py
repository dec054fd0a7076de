"""These functions make each kind of panel, as Grafana's JSON."""

from collections.abc import Sequence

from etl.documents import Json

# Grafana rounds a bucket's width down by as much as seven times, and an engine allows 65,535 buckets.
_MOST_POINTS = 200
_COLOURS = {
    "offered": "#8e8e8e",
    "all": "#8e8e8e",
    "claimed": "purple",
    "used": "yellow",
    "finished": "green",
    "running": "blue",
    "evicted": "orange",
    "failed": "red",
    "removed": "dark-yellow",
}


def bars(title: str, about: str, unit: str, behind: Sequence[Json], stacked: Sequence[Json] = ()) -> Json:
    """Draw each of `behind` on the axis, in front of the one before, and pile `stacked` in front of all.

    They are bars, because a line would be drawn straight across a stretch in which a group had no rows.
    """
    style = {
        "drawStyle": "bars",
        "barAlignment": 1,
        "lineWidth": 0,
        "fillOpacity": 100,
        "showPoints": "never",
    }
    panel = _panel("timeseries", title, about, [*behind, *stacked], width=12, height=9)
    overrides = [
        _override("byFrameRefID", target["refId"], {"custom.stacking": {"mode": "none", "group": "A"}})
        for target in panel["targets"][: len(behind)]
    ] + [
        _override("byFrameRefID", target["refId"], {"color": {"mode": "fixed", "fixedColor": colour}})
        for target in panel["targets"]
        if (colour := _COLOURS.get(target["alias"]))
    ]
    defaults = {
        "unit": unit,
        "color": {"mode": "palette-classic"},
        "custom": {**style, "axisSoftMin": 0, "stacking": {"mode": "normal", "group": "A"}},
    }
    # The legend shows no mean or sum: bars stand for stretches of different lengths.
    options = {
        "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "multi", "sort": "none"},
    }
    return panel | {"fieldConfig": {"defaults": defaults, "overrides": overrides}, "options": options}


def figures(
    title: str,
    about: str,
    unit: str,
    queries: Sequence[Json],
    width: int = 12,
    height: int = 4,
    *,
    has_zeros: bool = False,
) -> Json:
    """Show one number for each query. If it `has_zeros`, a zero is a figure like any other."""
    # A collector writes 0 for what it cannot know.
    nothing = {"type": "value", "options": {"0": {"text": "none recorded"}}}
    defaults = {
        "unit": unit,
        "color": {"mode": "fixed", "fixedColor": "text"},
        "mappings": [] if has_zeros else [nothing],
    }
    options = {
        "reduceOptions": {"values": False, "calcs": ["lastNotNull"]},
        "textMode": "value_and_name",
        "graphMode": "none",
    }
    return _panel("stat", title, about, queries, width, height) | {
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "options": options,
    }


def table(title: str, about: str, query: Json, headings: Sequence[str]) -> Json:
    """`headings` has one for each of the query's sums."""
    sums = query["metrics"]
    columns = [f"Sum {each['field']}" for each in sums] if len(sums) > 1 else ["Sum"]
    overrides = [
        _override("byName", column, {"displayName": heading})
        for column, heading in zip(columns, headings, strict=True)
    ]
    return _panel("table", title, about, [query], width=12, height=9) | {
        "fieldConfig": {"defaults": {"unit": "locale", "decimals": 1}, "overrides": overrides},
        "options": {"showHeader": True},
    }


def _panel(kind: str, title: str, about: str, queries: Sequence[Json], width: int, height: int) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": about,
        "gridPos": {"w": width, "h": height},
        "maxDataPoints": _MOST_POINTS,
        "targets": [query | {"refId": f"Q{number:03}"} for number, query in enumerate(queries, 1)],
    }


def _override(matcher: str, matching: str, settings: Json) -> Json:
    return {
        "matcher": {"id": matcher, "options": matching},
        "properties": [{"id": name, "value": value} for name, value in settings.items()],
    }
