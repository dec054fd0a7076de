"""A new index of summaries is created with this mapping and these settings."""

from etl.cluster.indices import KEY_MAPPING
from etl.distribution import BUCKETS, MOST_DISTRIBUTIONS
from etl.documents import Json
from etl.summaries import coverage, names
from etl.summaries.shape import Shape

FORMAT = 3
_USUAL_MOST_FIELDS = 1000


def mapping(shape: Shape) -> Json:
    unsearched = {"index": False, "doc_values": False}
    summed = {"type": "long", "index": False}
    whole_numbers = [names.COUNT, names.INTERVAL, names.DIGEST, names.SETTLING_COUNT]
    return {
        "_meta": {"occupancy": {"kind": "summaries", "format": FORMAT}},
        # For the keys and metrics that a profile gains later.
        "date_detection": False,
        "dynamic_templates": [
            {"keys": {"match_mapping_type": "string", "mapping": KEY_MAPPING}},
            {"metrics": {"match_mapping_type": "double", "mapping": {"type": "double"}}},
            # Only the buckets that are in use are mapped, so that a reader need sum no others.
            {
                "buckets": {
                    "path_match": f"{names.BUCKETS}.*",
                    "match_mapping_type": "long",
                    "mapping": summed,
                }
            },
        ],
        "properties": {
            names.TIMESTAMP: {"type": "date"},
            **dict.fromkeys([*shape.keys, names.ORIGIN], KEY_MAPPING),
            **{name: {"type": "double"} for name in shape.metrics},
            **{name: {"type": "long"} for name in whole_numbers},
            names.COMPLETE: {"type": "boolean"},
            names.DEFINITIONS: {"type": "keyword"},
            # Only ever read from the document.
            names.MEMBERS: {"type": "long", **unsearched},
            names.LIVES: {"type": "long", **unsearched},
            names.KEPT: {"type": "keyword", **unsearched},
            coverage.FIELD: {"type": "keyword", **unsearched},
        },
    }


def settings(shape: Shape) -> Json:
    # Compression saves over a quarter of the bytes, but rows take seven times as long to read back.
    codec = "default" if shape.mutability.is_restless else "best_compression"
    room = {"mapping.total_fields.limit": _USUAL_MOST_FIELDS + MOST_DISTRIBUTIONS * len(BUCKETS)}
    return {"codec": codec, **(room if shape.distributions else {})}
