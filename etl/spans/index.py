"""Storing spans."""

import sys
from collections.abc import Iterable

import orjson

from etl.cluster import bulk, indices
from etl.cluster.client import Index
from etl.cluster.errors import ClusterError
from etl.spans.span import AMOUNTS, KEYS, Span

MAPPING = {
    "_meta": {"occupancy": {"kind": "spans", "format": 1}},
    "date_detection": False,
    "dynamic_templates": [
        {"labels": {"match_mapping_type": "string", "mapping": {"type": "keyword", "ignore_above": 1024}}}
    ],
    "properties": {
        "start": {"type": "date"},
        "end": {"type": "date"},
        **dict.fromkeys(KEYS, indices.KEY_MAPPING),
        **{name: {"type": "double"} for name in AMOUNTS},
    },
}


def prepare(index: Index) -> None:
    """Create the index, or check that an existing one holds spans."""
    fields = indices.inspect_output(index, ["start", "end", "timestamp"])
    if fields is None:
        indices.create(index, MAPPING)
    elif fields.types("start") != {"date"} or fields.types("end") != {"date"}:
        raise ClusterError(
            f'{index} is not an index of spans: it has no date fields "start" and "end".',
            "Name a new index with -o; it is created with the right mapping.",
        )


def write(index: Index, spans: Iterable[Span]) -> int:
    """Store `spans` as they come, in a prepared index, and return their number."""
    return bulk.send_all(index, (bulk.put(span.id, span.document()) for span in spans))


def store(index: Index, spans: Iterable[Span]) -> int:
    """A whole collection: prepare the index, write, and make the spans searchable."""
    prepare(index)
    written = write(index, spans)
    indices.refresh(index)
    return written


def print_spans(index_name: str, spans: Iterable[Span]) -> int:
    """A dry run: one JSON line per span."""
    printed = 0
    for span in spans:
        line = {"_index": index_name, "_id": span.id, **span.document()}
        sys.stdout.buffer.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
        printed += 1
    return printed
