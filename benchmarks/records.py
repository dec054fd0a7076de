"""Collects a CSV file and login events, beside the official client's bulk helper loading the same records."""

import argparse
import contextlib
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import orjson

from benchmarks.timing import Timing, in_turns, time_process
from etl.cluster import indices
from etl.cluster.client import Index
from etl.cluster.connection import Connection
from etl.documents import Json
from etl.records.loading import load
from etl.sandbox.engine import running
from etl.timetext import format_instant

START, SECONDS = 1769904000, 28 * 86400
TRIPS = """identity = ["id"]\ngroup_by = ["place"]
[collect]\nstart = "start"\nend = "end"\ntimezone = "UTC"\n[totals]\nsum = "amount"\n"""
EVENTS = """identity = ["id"]\ngroup_by = ["place"]\nrunning = "1d"
[collect]\ntime = "@timestamp"\nopens = "action == 'login'"\ncloses = "action == 'logout'"
[totals]\nsum = "amount"\n"""
# The client's API refuses OpenSearch by its headers, so the helper is let past that check.
HELPER = """
import sys, orjson
from elastic_transport import ObjectApiResponse
from elasticsearch import Elasticsearch, helpers
from elasticsearch._sync.client._base import BaseClient

def perform_request(self, method, path, *, params=None, headers=None, body=None, **_):
    plain = {"content-type": "application/x-ndjson", "accept": "application/json"}
    meta, answer = self.transport.perform_request(method, path, headers=plain, body=body, request_timeout=600)
    return ObjectApiResponse(body=answer, meta=meta)

BaseClient.perform_request = perform_request
url, index, path = sys.argv[1:]
with open(path, "rb") as lines:
    actions = ({"_index": index, "_id": own["id"], "_source": own} for own in map(orjson.loads, lines))
    helpers.bulk(Elasticsearch(url), actions)
"""
MAPPING = {
    "properties": {
        **{name: {"type": "date"} for name in ("start", "end", "@timestamp")},
        **{name: {"type": "keyword"} for name in ("id", "place", "action")},
        "amount": {"type": "double"},
    }
}


def records(count: int) -> Iterator[Json]:
    chance = random.Random(1)
    for number in range(count):
        start = START + number * SECONDS // count
        yield {
            "id": f"{chance.getrandbits(64):016x}",
            "start": f"{format_instant(start)}Z",
            "end": f"{format_instant(start + chance.randint(60, 7200))}Z",
            "place": f"place {chance.randrange(500)}",
            "amount": chance.randint(1, 99999) / 100,
        }


def events(count: int) -> Iterator[Json]:
    for record in records(count // 2):
        yield {"@timestamp": record["start"], "action": "login", "id": record["id"], "place": record["place"]}
        yield {
            "@timestamp": record["end"],
            "action": "logout",
            "id": record["id"],
            "amount": record["amount"],
        }


def save_json(path: Path, documents: Iterator[Json]) -> Path:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(document) + b"\n" for document in documents)
    return path


def save_csv(path: Path, count: int) -> Path:
    with path.open("w") as file:
        file.write("id,start,end,place,amount\n")
        for record in records(count):
            file.write(",".join(map(str, record.values())).replace("T", " ").replace("Z", "") + "\n")
    return path


def collect(output: Index, profile: Path, *source: object) -> Timing:
    indices.drop(output)
    return time_process(
        [sys.executable, "-m", "etl", "collect", "records", "--profile", profile, "-o", output, *source]
    )


def helper(output: Index, ready_made: Path) -> Timing:
    indices.drop(output)
    indices.create(output, MAPPING)
    return time_process([sys.executable, "-c", HELPER, output.cluster.address, output.name, ready_made])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="a cluster to use; by default, a throwaway OpenSearch")
    parser.add_argument("--size", type=int, default=1_000_000, help="lines, and events")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="only collect the two files, once each")
    options = parser.parse_args()
    size = options.size
    with contextlib.ExitStack() as stack:
        address = options.address or stack.enter_context(running()).url
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        prefix = f"{address}/occupancy-benchmark-{os.urandom(6).hex()}"
        source, output, notes = (
            Connection(timeout="15m").open(f"{prefix}-{name}") for name in ("in", "out", "out_notes")
        )
        for index in (source, output, notes):
            stack.callback(indices.drop, index)
        trips, sessions = folder / "trips.toml", folder / "sessions.toml"
        trips.write_text(f'input = "unused"\n{TRIPS}')
        sessions.write_text(f'input = "unused"\n{EVENTS}')
        lines = {
            f"{size:,} lines of CSV": partial(
                collect, output, trips, "--file", save_csv(folder / "csv", size)
            )
        }
        logins = {
            f"{size:,} events from a file": partial(
                collect, output, sessions, "--file", save_json(folder / "events", events(size))
            )
        }
        if not options.memory:
            load(source, ((str(id), event) for id, event in enumerate(events(size))), 1, mapping=MAPPING)
            logins[f"{size:,} events from an index"] = partial(collect, output, sessions, "-i", source)
        print("| Case | Seconds | Peak MB | Times the helper's |\n|---|--:|--:|--:|")
        for cases, count in ((lines, size), (logins, size // 2)):
            base = f"the bulk helper, {count:,} records"
            if not options.memory:
                cases[base] = partial(helper, output, save_json(folder / "ready", records(count)))
            timings = in_turns(1 if options.memory else options.runs, cases, warm_ups=0)
            for case, timing in timings.items():
                ratio = f"{timing.seconds / timings[base].seconds:.2f}" if base in timings else ""
                print(f"| {case} | {timing.seconds:.1f} | {timing.megabytes:.0f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
