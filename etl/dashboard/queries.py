"""These are the panels' queries, in the form that Grafana's Elasticsearch and OpenSearch sources share.

Grafana draws one point for each *bucket*, whose width follows the zoom and need not be a multiple of a bin.
A row belongs to the bucket in which its bin starts. Every query here is written for that.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from etl.dashboard.subject import Subject
from etl.distribution import TOO_LARGE, ZERO, bucket_of, value_of
from etl.documents import Json
from etl.fields import STRING_TYPES
from etl.metric import UNKNOWN
from etl.summaries.names import COMPLETE, INTERVAL, SOURCE, TIMESTAMP, bucket_field

GROUP_BY = "group_by"
"""This variable holds the field by which the top groups are told apart."""
EVERYTHING = "(*:*)"
"""This is what "All" stands for. Unlike `*`, it also matches the rows that lack the key."""
TOP_GROUPS = 10
LISTED_GROUPS = 500

# With "auto", the OpenSearch data source picks a width of its own, which the scripts would not know.
_BUCKET = "${__interval_ms}ms"
_WHOLE_RANGE = "365000d"

_IS_OPEN = f"doc.containsKey('{COMPLETE}') && doc['{COMPLETE}'].size() > 0 && !doc['{COMPLETE}'].value"

# The mean level is the sum of the rows over the number of bins, with or without a row. That number is
# counted, for it differs between buckets, and is smaller at the ends of the range and before the open bin.
# One incomplete bin is left out. Several cannot be counted, and are drawn with what their rows have.
# In a tier of local days, buckets begin at summer's midnight, and bins are counted at winter's later one.
_MEAN = """
long bin = %(bin)dL, width = ${__interval_ms}L, now = System.currentTimeMillis();
long early = %(early)dL, late = %(late)dL;
long newest = (long) params.newest, start = newest - (newest - early) %% width;
long open = (long) params.lastOpen;
boolean several = params.firstOpen < open;
long ended = open == newest ? open + (several ? bin : 0)
    : (long) Math.max(newest + bin, now - (now - late) %% bin);
long first = (long) Math.max(start, ${__from}L);
long last = (long) Math.min(ended, Math.min(start + width, ${__to}L));
long bins = (last - late + bin - 1) / bin - (first - late + bin - 1) / bin
    - (open > 0 && open < newest && !several ? 1 : 0);
return bins > 0 ? (several ? %(whole)s : %(complete)s) * %(scale)r / bins : null;
"""

# A distribution's own buckets are called slots here. The first holds the zeros. Records that are in none of
# those summed may be low or high, so they are tried as both, and the percentile must be the same either way.
_PERCENTILE = """
double records = %(records)s, wanted = records * %(rank)d / 100, unseen = records, below = 0;
for (int slot = 1; slot <= %(slots)d; slot++) { unseen -= params['sum' + slot]; }
for (int slot = 1; records > 0 && slot <= %(slots)d; slot++) {
    below += params['sum' + slot];
    if (slot == 1 && below >= wanted) { return 0; }
    if (slot > 1 && below + unseen >= wanted) {
        return below >= wanted && below - params['sum' + slot] + unseen < wanted
            ? %(lowest)r * Math.pow(%(factor)r, slot - 2) : null;
    }
}
return null;
"""
_SPARE_SLOTS = 16
"""These leave room for amounts four times as large, and as small, as any that the index holds yet."""


def escape(text: str) -> str:
    """Spell `text` as one word of a Lucene query."""
    return re.sub(r"([^\w.])", r"\\\1", text)


@dataclass(frozen=True)
class Queries:
    """Each method gives one query of a panel. `label` names its series; `metrics` are added together."""

    subject: Subject

    def mean(self, label: str, metrics: Sequence[str], *, by_group: bool = False) -> Json:
        """Ask for the mean of a level over the bins of each bucket, leaving out the open bin."""
        return self._per_bin(label, metrics, self.subject.scale_of(metrics[0]), by_group)

    def hourly_rate(self, label: str, metric: str, *, by_group: bool = False) -> Json:
        """Ask for a total or a number of events per hour, so that it does not depend on the zoom."""
        return self._per_bin(label, [metric], 3600 / self.subject.interval, by_group)

    def ratio(
        self,
        label: str,
        part: Sequence[str],
        whole: Sequence[str],
        *,
        less: Sequence[str] = (),
        where_positive: str | None = None,
        of_whole_range: bool = False,
    ) -> Json:
        """Ask for `part` over `whole` minus `less`. They grow in step, so the open bin needs no care."""
        sums = _sums([*part, *whole, *less])
        top, bottom = _addition(sums[: len(part)]), _addition(sums[len(part) : len(part) + len(whole)])
        bottom += "".join(f" - params.sum{each['id']}" for each in sums[len(part) + len(whole) :])
        quotient = _formula(sums, f"{bottom} > 0 ? ({top}) / ({bottom}) : null")
        buckets = [self._histogram(_WHOLE_RANGE if of_whole_range else _BUCKET)]
        return self._query(
            label, quotient, buckets, *([f"{escape(where_positive)}:>0"] if where_positive else [])
        )

    def highest(self, label: str, metric: str, *, of_whole_range: bool = False) -> Json:
        buckets = [self._histogram(_WHOLE_RANGE if of_whole_range else _BUCKET)]
        scale = self.subject.scale_of(metric)
        script = None if scale == 1 else f"_value * {scale!r}"
        return self._query(label, [_metric("1", "max", metric, script)], buckets)

    def total(self, label: str, metrics: Sequence[str], *, as_hours: bool) -> Json:
        """Ask for one figure for the range. `as_hours` turns a level into resource-hours."""
        sums = _sums(metrics)
        scale = self._to_hours(metrics) if as_hours else 1.0
        formula = _formula(sums, f"({_addition(sums)}) * {scale!r}")
        return self._query(label, formula, [self._histogram(_WHOLE_RANGE)])

    def percentile(self, label: str, name: str, rank: int, *, of_whole_range: bool = False) -> Json:
        """Ask for a distribution's percentile. It is blank where amounts lie beyond those that are summed."""
        used = set(self.subject.schema.distributions[name]) - {ZERO}
        lowest, highest = min(used, default=bucket_of(1)), max(used, default=bucket_of(1))
        slots = [
            ZERO,
            *range(max(lowest - _SPARE_SLOTS, ZERO + 1), min(highest + _SPARE_SLOTS + 1, TOO_LARGE)),
        ]
        *counts, records = _sums([*(bucket_field(name, slot) for slot in slots), name])
        script = _PERCENTILE % {
            "rank": rank,
            "slots": len(counts),
            "records": _addition([records]),
            "lowest": value_of(slots[1]),
            "factor": value_of(ZERO + 2) / value_of(ZERO + 1),
        }
        formula = _formula([*counts, records], " ".join(script.split()))
        return self._query(label, formula, [self._histogram(_WHOLE_RANGE if of_whole_range else _BUCKET)])

    def extreme_bin(self, label: str, kind: str) -> Json:
        """Ask for the start of the first ("min") or the last ("max") bin of the range that has a row."""
        return self._query(label, [_time("1", kind)], [self._histogram(_WHOLE_RANGE)])

    def hours_by_group(self, metrics: Sequence[str]) -> Json:
        """Ask for a table with a column of resource-hours for each metric, ranked by the first."""
        sums = _sums(metrics, f"_value * {self._to_hours(metrics)!r}")
        return self._query("", sums, [self._groups(LISTED_GROUPS)])

    def of_index(self) -> str:
        """Select the rows of this index and interval, since a data source may cover several tiers."""
        names = " OR ".join(escape(name.strip()).replace(r"\*", "*") for name in self._index_names)
        interval = f"{INTERVAL}:{self.subject.interval}"
        if self.subject.takes_unstated:
            interval += f" OR (*:* AND NOT _exists_:{INTERVAL})"
        return f"_index:({names}) AND ({interval})"

    def of_source(self) -> str:
        """Select the rows of the one chosen source, since collectors can describe the same machines."""
        field = self.subject.schema.has_sources and self.subject.schema.keys[SOURCE]
        return f'{self.of_index()} AND {escape(field)}:"${{{SOURCE}}}"' if field else self.of_index()

    @property
    def _index_names(self) -> list[str]:
        # The data source has to leave out what a pattern excludes.
        return [name for name in self.subject.index.split(",") if not name.startswith("-")]

    def _to_hours(self, metrics: Sequence[str]) -> float:
        return self.subject.scale_of(metrics[0]) * self.subject.interval / 3600

    def _per_bin(self, label: str, metrics: Sequence[str], scale: float, by_group: bool) -> Json:
        whole = _sums(metrics)
        complete = _sums(metrics, f"{_IS_OPEN} ? 0 : _value", first_id=len(whole) + 1)
        script = _MEAN % {
            "bin": self.subject.interval * 1000,
            "whole": _addition(whole),
            "complete": _addition(complete),
            "scale": scale,
            "early": self.subject.midnights[0] * 1000,
            "late": self.subject.midnights[1] * 1000,
        }
        times = {
            "newest": _time("1003", "max"),
            "firstOpen": _time("1004", "min", f"{_IS_OPEN} ? _value : Long.MAX_VALUE"),
            "lastOpen": _time("1005", "max", f"{_IS_OPEN} ? _value : 0"),
        }
        formula = _formula([*whole, *complete], " ".join(script.split()), **times)
        buckets = [*([self._groups(TOP_GROUPS)] if by_group else []), self._histogram(_BUCKET)]
        # The predecessor's rows do not say that their bin is open, so the clock has to.
        has_ended = f"(_exists_:{COMPLETE} OR {TIMESTAMP}:[* TO now-{self.subject.interval}s])"
        return self._query(label, formula, buckets, has_ended)

    def _histogram(self, width: str) -> Json:
        # An empty bucket gets no point: it could be idle, but also pruned or not yet summarized.
        settings = {"interval": width, "min_doc_count": "1"}
        if early := self.subject.midnights[0]:
            settings["offset"] = f"{early // 60:+}m"
        return {"id": "1002", "type": "date_histogram", "field": TIMESTAMP, "settings": settings}

    def _groups(self, size: int) -> Json:
        settings = {"size": str(size), "min_doc_count": "1", "order": "desc", "orderBy": "1"}
        if all(
            self.subject.schema.fields.types(field) <= STRING_TYPES for field in self.subject.keys.values()
        ):
            settings["missing"] = UNKNOWN
        return {"id": "1001", "type": "terms", "field": f"${{{GROUP_BY}}}", "settings": settings}

    def _query(self, label: str, metrics: list[Json], buckets: list[Json], *conditions: str) -> Json:
        chosen = [
            f"{escape(field)}:${{{self.subject.variables[key]}}}" for key, field in self.subject.keys.items()
        ]
        # Grafana's own range includes its end, and so the bin that starts there.
        before_end = f"{TIMESTAMP}:<${{__to}}"
        return {
            "query": " AND ".join([self.of_source(), *chosen, before_end, *conditions]),
            "alias": label,
            "timeField": TIMESTAMP,
            "metrics": metrics,
            "bucketAggs": buckets,
        }


def _sums(metrics: Sequence[str], script: str | None = None, first_id: int = 1) -> list[Json]:
    return [_metric(str(number), "sum", metric, script) for number, metric in enumerate(metrics, first_id)]


def _time(id: str, kind: str, script: str | None = None) -> Json:
    return _metric(id, kind, TIMESTAMP, script)


def _metric(id: str, kind: str, field: str, script: str | None = None) -> Json:
    return {"id": id, "type": kind, "field": field, **({"settings": {"script": script}} if script else {})}


def _addition(sums: list[Json]) -> str:
    return " + ".join(f"params.sum{each['id']}" for each in sums)


def _formula(sums: list[Json], script: str, **further: Json) -> list[Json]:
    """Return the inputs, hidden, and then the script that draws on them."""
    inputs = {f"sum{each['id']}": each for each in sums} | further
    result = {
        "id": "1000",
        "type": "bucket_script",
        "pipelineVariables": [{"name": name, "pipelineAgg": each["id"]} for name, each in inputs.items()],
        "settings": {"script": script},
    }
    return [*(each | {"hide": True} for each in inputs.values()), result]
