"""Samples come in series: each thing is measured again after about the same time."""

import math
import statistics
from itertools import pairwise
from typing import NamedTuple

from etl.drafting.identities import MOST_TRIED, labels, places_by
from etl.drafting.plan import Documents, relatives
from etl.drafting.times import Time
from etl.records.sample import Sample

_LEAST_SHARE, _MOST_JITTER = 0.8, 0.15


class Series(NamedTuple):
    identity: list[str]
    period: int
    """Nearly every sample has its successor within so many seconds."""


def find_series(documents: Documents, time: Time, taken: set[str], given: list[str] | None) -> Series | None:
    if given is not None:
        return _regular(relatives(documents, given, time.name), time, given)
    names = labels(documents.sample, taken)[:MOST_TRIED]
    related = {name: relatives(documents, [name], time.name) for name in names}
    identities = [
        *([name] for name in names),
        *([name, other] for name in names for other in names if other != name),
    ]
    found = (_regular(related[identity[0]], time, identity) for identity in identities)
    return next(filter(None, found), None) or _regular(documents.sample, time, [])


def _regular(sample: Sample, time: Time, identity: list[str]) -> Series | None:
    seconds = {place: found for place, found in enumerate(time.seconds(sample)) if found}
    series = places_by(sample, identity, sorted(seconds, key=seconds.__getitem__))
    gaps = [seconds[later] - seconds[earlier] for places in series for earlier, later in pairwise(places)]
    if len(gaps) < max(2, len(seconds) / 2) or not (usual := statistics.median(gaps)):
        return None
    regular = [gap for gap in gaps if abs(gap - usual) <= _MOST_JITTER * usual]
    return Series(identity, math.ceil(max(regular))) if len(regular) >= _LEAST_SHARE * len(gaps) else None
