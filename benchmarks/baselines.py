"""What reading the standard pool costs by other means, before any arithmetic."""

import sys
import time

from benchmarks.timing import Timing
from etl.cluster.client import Cluster, Index, Json
from etl.cluster.paging import scroll
from etl.cluster.target import parse_address
from etl.profile import load_profile
from etl.rollup.scripted import query
from etl.rollup.source import Source
from etl.window import Window

PROFILE = load_profile("glidein")
FIELDS = [PROFILE.start, PROFILE.end, *PROFILE.number_fields]


def native_sums(window: Window) -> Json:
    sums = {f"f{place}": {"sum": {"field": field}} for place, field in enumerate(FIELDS)}
    return query.aggregate(query.records_in(PROFILE, window), sums)


def aggregation(index: Index, window: Window) -> Json:
    source = Source.read(index, PROFILE, is_built_in=True)
    return query.rollup_in_one_bucket(source, window, window, most_groups=200, stored_scripts=False)


def only_reading(index: Index, window: Window) -> Json:
    """The same search, with scripts that read every field and key, and return nothing."""
    body = aggregation(index, window)
    keys = Source.read(index, PROFILE, is_built_in=True).key_fields
    body["aggs"][query.GROUPS]["aggs"][query.BINS]["scripted_metric"] = {
        "params": {"fields": [*FIELDS, *keys]},
        "map_script": "for (def f : params.fields) { List v = doc[f]; if (v.size() > 0) { v.get(0) } }",
        "combine_script": "0",
        "reduce_script": "0",
    }
    return body


def time_request(index: Index, body: Json) -> Timing:
    started = time.perf_counter()
    index.search(body, params={"request_cache": "false"})
    return Timing(time.perf_counter() - started)


def scroll_doc_values(index: Index) -> int:
    keys = Source.read(index, PROFILE, is_built_in=True).key_fields
    return sum(1 for _ in scroll(index, {"stored_fields": "_none_", "docvalue_fields": [*FIELDS, *keys]}))


if __name__ == "__main__":
    print(scroll_doc_values(Index(Cluster(parse_address(sys.argv[1], "URL")), sys.argv[2])))
