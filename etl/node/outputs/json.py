"""This format has one JSON object for each sample, on one line."""

import orjson

from etl.node.sample import Sample


def render(sample: Sample) -> bytes:
    return orjson.dumps(sample, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE)
