"""The obvious alternative for the job pool: scroll every record out, and bin them in DuckDB.

    python -m benchmarks.peer -i URL/INDEX --after TIME --before TIME

It prints the hourly rows as JSON lines, and shares no code with the product.
"""

import argparse
import tempfile
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import duckdb
import orjson
import urllib3

_COLUMNS = {
    **dict.fromkeys(["start", "end"], "TIMESTAMP"),
    **dict.fromkeys(["user", "account", "partition"], "VARCHAR"),
    **dict.fromkeys(["cpus", "memory", "gpus"], "BIGINT"),
}
_BINNING = """
COPY (
    WITH jobs AS (
        SELECT *, epoch(start)::BIGINT AS began, epoch("end")::BIGINT AS ended
        FROM read_json($file, format = 'newline_delimited', columns = $columns)
    ), hours AS (
        SELECT *,
            unnest(range(greatest(began // 3600 * 3600, $after), least(ended + 1, $before), 3600)) AS bin
        FROM jobs
    ), shares AS (
        SELECT *, (least(ended, bin + 3600) - greatest(began, bin)) / 3600 AS share FROM hours
    )
    SELECT
        strftime(make_timestamp(bin * 1000000), '%Y-%m-%dT%H:%M:%S') AS timestamp,
        "user", account, partition, count(*) AS count,
        sum(cpus * share) AS cpus, sum(memory * share) AS memory, sum(gpus * share) AS gpus
    FROM shares
    GROUP BY bin, "user", account, partition
    ORDER BY bin, "user", account, partition
) TO '/dev/stdout' (FORMAT json)
"""


def pages(target: str, after: int, before: int) -> Iterator[list[dict[str, Any]]]:
    cluster, http = target.rpartition("/")[0], urllib3.PoolManager()

    def send(method: str, url: str, body: dict[str, Any]) -> Any:
        headers = {"content-type": "application/json"}
        answer = http.request(method, url, body=orjson.dumps(body), headers=headers)
        if answer.status != 200:
            raise RuntimeError(answer.data)
        return orjson.loads(answer.data)

    overlapping = [
        {"range": {"end": {"gte": after, "format": "epoch_second"}}},
        {"range": {"start": {"lt": before, "format": "epoch_second"}}},
    ]
    options = "scroll=5m&filter_path=_scroll_id,hits.hits._source"
    search = {"size": 10_000, "sort": "_doc", "query": {"bool": {"filter": overlapping}}}
    page = send("POST", f"{target}/_search?{options}", search)
    while "hits" in page:
        yield page["hits"]["hits"]
        page = send("POST", f"{cluster}/_search/scroll?{options}", {"scroll_id": page["_scroll_id"]})
    send("DELETE", f"{cluster}/_search/scroll", {"scroll_id": page["_scroll_id"]})


def _epoch_seconds(text: str) -> int:
    return int(datetime.fromisoformat(f"{text}Z").timestamp())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-i", dest="target", required=True)
    parser.add_argument("--after", type=_epoch_seconds, required=True)
    parser.add_argument("--before", type=_epoch_seconds, required=True)
    options = parser.parse_args()
    with tempfile.NamedTemporaryFile(suffix=".ndjson") as file:
        for hits in pages(options.target, options.after, options.before):
            file.writelines([orjson.dumps(hit["_source"], option=orjson.OPT_APPEND_NEWLINE) for hit in hits])
        file.flush()
        values = {"file": file.name, "columns": _COLUMNS, "after": options.after, "before": options.before}
        duckdb.execute("SET enable_progress_bar = false")
        duckdb.execute(_BINNING, values)


if __name__ == "__main__":
    main()
