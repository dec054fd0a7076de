"""Stands in for Grafana: turns a dashboard's panels into searches, and the answers into series.

It follows the source of Grafana (rangeutil.ts, pkg/tsdb/elasticsearch) and of its OpenSearch data source
(opensearchDatasource.ts, lucene_handler.go), which agree on every feature that is allowed here.
"""

import json
import re

MINUTE, HOUR, DAY = 60, 3600, 86400
# The width that a bucket is rounded to, by the bound below which it applies.
WIDTHS = {
    1.5 * MINUTE: MINUTE,
    3.5 * MINUTE: 2 * MINUTE,
    7.5 * MINUTE: 5 * MINUTE,
    12.5 * MINUTE: 10 * MINUTE,
    17.5 * MINUTE: 15 * MINUTE,
    25 * MINUTE: 20 * MINUTE,
    45 * MINUTE: 30 * MINUTE,
    1.5 * HOUR: HOUR,
    2.5 * HOUR: 2 * HOUR,
    4.5 * HOUR: 3 * HOUR,
    9 * HOUR: 6 * HOUR,
    DAY: 12 * HOUR,
    7 * DAY: DAY,
    21 * DAY: 7 * DAY,
    42 * DAY: 30 * DAY,
    float("inf"): 365 * DAY,
}
VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::(\w+))?\}")


def panels(board):
    found = [each for panel in board["panels"] for each in panel.get("panels", [panel])]
    return {panel["title"]: panel for panel in found}


def lucene(value):
    if isinstance(value, list):
        return "(" + " OR ".join(f'"{lucene(each)}"' for each in value) + ")"
    return re.sub(r'([!*+\-=<>\s&|()\[\]{}^~?:\\/"])', r"\\\1", value)


class View:
    """A dashboard as someone sees it, from `after` to `before`, with the variables set to `chosen`."""

    def __init__(self, server, index, board, after, before, **chosen):
        self.server, self.index, self.panels = server, index, panels(board)
        self.after, self.before = round(after * 1000), round(before * 1000)
        self.variables = {variable["name"]: variable for variable in board["templating"]["list"]}
        assert set(chosen) <= set(self.variables)
        defaults = {
            name: each["current"]["value"] for name, each in self.variables.items() if "current" in each
        }
        self.values = {"__from": str(self.after), "__to": str(self.before), **defaults, **chosen}

    def panel(self, title):
        """The one with that title, or else the one whose title begins so."""
        if title in self.panels:
            return self.panels[title]
        (found,) = [panel for name, panel in self.panels.items() if name.startswith(title)]
        return found

    def width(self, title):
        """Of the panel's buckets, in seconds."""
        panel = self.panel(title)
        wanted = (self.before - self.after) / 1000 / panel["maxDataPoints"]
        rounded = next(width for bound, width in WIDTHS.items() if wanted < bound)
        return max(rounded, int(panel["interval"].removesuffix("s")))

    def series(self, title):
        """The points of each series, by its name and then by time in seconds."""
        found = {}
        for target, answer in self._answers(title):
            *outer, histogram = (bucket["id"] for bucket in target["bucketAggs"])
            (shown,) = [metric["id"] for metric in target["metrics"] if not metric.get("hide")]
            for group in answer[outer[0]]["buckets"] if outer else [answer]:
                points = {
                    bucket["key"] // 1000: bucket.get(shown, {}).get("value")
                    for bucket in group[histogram]["buckets"]
                }
                name = target["alias"] or group["key"]
                found[name] = {time: value for time, value in points.items() if value is not None}
        return found

    def figures(self, title):
        series = self.series(title)
        assert all(len(points) <= 1 for points in series.values())
        return {name: next(iter(points.values()), None) for name, points in series.items()}

    def table(self, title):
        """The figures of each group, by the heading that the panel gives their column."""
        ((target, answer),) = self._answers(title)
        headings = {
            override["matcher"]["options"]: override["properties"][0]["value"]
            for override in self.panel(title)["fieldConfig"]["overrides"]
        }
        sums = target["metrics"]
        columns = {each["id"]: f"Sum {each['field']}" if len(sums) > 1 else "Sum" for each in sums}
        return {
            bucket["key"]: {headings[column]: bucket[id]["value"] for id, column in columns.items()}
            for bucket in answer[target["bucketAggs"][0]["id"]]["buckets"]
        }

    def choices(self, name):
        asked = json.loads(self.variables[name]["query"])
        terms = {"terms": {"field": asked["field"], "size": asked["size"], "order": {"_key": "asc"}}}
        answer = self._search(self._interpolate(asked["query"], self.values, lucene), {"1": terms})
        return [bucket["key"] for bucket in answer["1"]["buckets"]]

    def _answers(self, title):
        values = self.values | {"__interval_ms": str(self.width(title) * 1000)}
        for saved in self.panel(title)["targets"]:
            target = saved | {"query": self._interpolate(saved["query"], values, lucene), "datasource": None}
            target = json.loads(self._interpolate(json.dumps(target), values, str))
            yield target, self._search(target["query"], self._aggregations(target))

    def _interpolate(self, text, values, write):
        def replace(match):
            name = match[1] or match[2]
            if name not in values:
                return match[0]
            return self.variables[name]["allValue"] if values[name] == "$__all" else write(values[name])

        return VARIABLE.sub(replace, text)

    def _aggregations(self, target):
        metrics = {metric["id"]: metric for metric in target["metrics"]}
        assert all(id.isdigit() for id in metrics)
        inner = {id: _metric(metric) for id, metric in metrics.items()}
        for bucket in reversed(target["bucketAggs"]):
            settings = bucket["settings"]
            body = {"field": bucket["field"], "min_doc_count": int(settings["min_doc_count"])}
            if bucket["type"] == "date_histogram":
                # For "auto", the two data sources choose different widths.
                assert settings["interval"] != "auto"
                bounds = {"min": self.after, "max": self.before}
                body |= {
                    "fixed_interval": settings["interval"],
                    "extended_bounds": bounds,
                    "format": "epoch_millis",
                }
                body |= {"offset": settings["offset"]} if "offset" in settings else {}
            else:
                ranking = metrics[settings["orderBy"]]
                body |= {"size": int(settings["size"]), "order": {ranking["id"]: settings["order"]}}
                body |= {"missing": settings["missing"]} if "missing" in settings else {}
                # The copy that ranks the groups loses its script.
                inner = {ranking["id"]: {ranking["type"]: {"field": ranking["field"]}}} | inner
            inner = {bucket["id"]: {bucket["type"]: body, "aggs": inner}}
        return inner

    def _search(self, query, aggregations):
        during = {"range": {"timestamp": {"gte": self.after, "lte": self.before, "format": "epoch_millis"}}}
        matching = {"query_string": {"analyze_wildcard": True, "query": query}}
        body = {"size": 0, "query": {"bool": {"filter": [during, matching]}}, "aggs": aggregations}
        answer = self.server.call("POST", f"/{self.index}/_search", body)
        assert not answer["_shards"]["failed"], answer["_shards"]
        return answer["aggregations"]


def _metric(metric):
    if metric["type"] == "bucket_script":
        paths = {variable["name"]: variable["pipelineAgg"] for variable in metric["pipelineVariables"]}
        return {"bucket_script": {"buckets_path": paths, **metric["settings"]}}
    return {metric["type"]: {"field": metric["field"], **metric.get("settings", {})}}
