"""Runs the binner in process against the real engine, and compares what it gives with the oracle."""

import math
from collections import Counter

from etl.cluster.connection import Connection
from etl.distribution import counts_of as counts_in
from etl.profile import build_profile
from etl.records.binning.binner import Binner
from etl.records.binning.tuning import Tuning
from etl.records.copies import Copies
from etl.records.mapped import MappedIndex
from tests.support import oracle

TABLES = {
    "metrics": "level",
    "totals": "total",
    "at_start": "at_start",
    "at_end": "at_end",
    "distributions": "distribution",
    "peaks": "peak",
}


def source_of(url, index, settings):
    """`settings` is a profile as TOML would give it."""
    return MappedIndex.read(Connection().open(f"{url}/{index}"), build_profile(settings), is_built_in=False)


def chunks_of(source, window, now=None, **tuning):
    now = now or window.before
    binner = Binner(source, window, now, Tuning(**tuning), Copies(source, now))
    return list(binner.chunks(window))


def pages_asked(proxy):
    return [request.part for request in proxy.requests if request.is_rollup]


def tallies_of(chunks):
    """By (bin start, key), in the order given."""
    assert not any(chunk.is_miscounted for chunk in chunks)
    return {
        (start, tally.key): tally for chunk in chunks for start, row in chunk.bins.items() for tally in row
    }


def counts_of(chunks):
    return sum(chunk.records for chunk in chunks), sum(chunk.skipped for chunk in chunks)


def assert_matches_oracle(chunks, lives, settings, window):
    """Within 1e-12 of the amounts' size, which is the value's own unless amounts of both signs cancel."""
    kinds = {name: kind for table, kind in TABLES.items() for name in settings.get(table, {})}
    span = (window.after, window.before, window.interval)
    unsigned = [
        life._replace(
            amounts={
                n: amount if kinds.get(n) == "distribution" else abs(amount)
                for n, amount in life.amounts.items()
            }
        )
        for life in lives
    ]
    expected = oracle.expected_bins(lives, kinds, *span)
    sizes = expected if unsigned == lives else oracle.expected_bins(unsigned, kinds, *span)
    members = oracle.lives_by_row(lives, *span)
    tallies = tallies_of(chunks)
    assert list(tallies) == sorted(expected)
    for place, tally in tallies.items():
        assert tally.records == expected[place]["count"], place
        assert tally.members == sum(oracle.member_hash(life.start) for life in members[place]), place
        for name, value in zip(kinds, tally.values, strict=True):
            slack = 1e-12 * float(sizes[place][name])
            assert math.isclose(value, expected[place][name], rel_tol=0, abs_tol=slack), (place, name)
            if kinds[name] == "distribution":
                amounts = oracle.distributed(members[place], name, place[0], place[0] + window.interval)
                assert counts_in(value) == Counter(map(oracle.bucket, amounts)), (place, name)
