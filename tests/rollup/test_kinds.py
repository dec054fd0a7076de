"""Every form of lifetime, kind of metric and expression, computed by the real engine."""

import random
from fractions import Fraction

import pytest

from etl.errors import OccupancyError
from etl.records.binning import pace
from etl.records.checks import mapping as mapping_checks
from etl.window import Window
from tests.support import expressions, oracle
from tests.support.binning import (
    assert_matches_oracle,
    chunks_of,
    counts_of,
    pages_asked,
    source_of,
    tallies_of,
)
from tests.support.glideins import HOUR, T0
from tests.support.oracle import Life, stamp

WINDOW = Window(T0, T0 + 4 * HOUR, 600)
NOW = T0 + 3 * HOUR + 7
RUNNING = 2 * HOUR
EVERY_KIND = {
    "metrics": {"level": "x"},
    "totals": {"total": "x"},
    "at_start": {"started": "x"},
    "at_end": {"ended": "x"},
    "peaks": {"peak": "x", "most": 1},
}
DATES = {"start": "from", "end": "to"}
MAPPING = {
    "from": {"type": "date"},
    "to": {"type": "date"},
    "x": {"type": "double"},
    "k": {"type": "keyword"},
}


def iso(instant):
    return f"{stamp(int(instant))}.{int(instant % 1 * 10**9):09}Z"


def random_span(rng, tick=Fraction(1, 1000)):
    """Many share an edge with a bin or with each other, or have no length."""
    start = T0 + rng.choice([rng.randrange(-3, 26) * 600, rng.randrange(-HOUR, 4 * HOUR)])
    length = rng.choice([0, 600, 1800, rng.randrange(600), rng.randrange(5 * HOUR)])
    fractions = [rng.randrange(int(1 / tick)) * tick * (rng.random() < 0.3) for _ in range(2)]
    return start + fractions[0], start + fractions[0] + length + fractions[1]


def life_of(start, end, x, key=(), is_open=False):
    amounts = {"most": 1, **dict.fromkeys(["level", "total", "started", "ended", "peak"], x)}
    return Life(start, end, key, amounts, is_open)


def over(server, records, settings, mapping=MAPPING, shards=1):
    return source_of(server.url, server.load(server.create(mapping, shards), records), settings)


def values_of(server, spans, window=WINDOW):
    """Of one group, by bin number: (level, total, started, ended, peak, most)."""
    records = [{"from": iso(T0 + start), "to": iso(T0 + end), "x": x} for start, end, x in spans]
    source = over(server, records, DATES | EVERY_KIND | {"group_by": []}, shards=2)
    tallies = tallies_of(chunks_of(source, window))
    return {(start - T0) // window.interval: tally.values for (start, _), tally in tallies.items()}


def assert_independent(source, chunks, now=None):
    """No bit depends on the chunks, the pages or the window."""
    tallies = tallies_of(chunks)
    for tuning in ({"chunk_bins": 5}, {"page_size": max(1, len({key for _, key in tallies}) // 2)}):
        other = chunks_of(source, WINDOW, now, **tuning)
        assert list(tallies_of(other).items()) == list(tallies.items())
        assert counts_of(other) == counts_of(chunks)
    part = Window(T0 + 1800, T0 + 2 * HOUR, 600)
    inside = {place: tally for place, tally in tallies.items() if place[0] in part.starts}
    assert tallies_of(chunks_of(source, part, now or WINDOW.before)) == inside


# Each: settings, the types of its fields, the finest time that they hold, and how it writes a lifetime.
FORMS = {
    "dates": (DATES, {"from": "date", "to": "date"}, Fraction(1, 1000), lambda s, e: [iso(s), iso(e)]),
    "nanosecond dates": (
        DATES,
        {"from": "date_nanos", "to": "date_nanos"},
        Fraction(1, 10**9),
        lambda s, e: [iso(s), iso(e)],
    ),
    "nanoseconds": (
        DATES | {"time_unit": "ns"},
        {"from": "long", "to": "long"},
        Fraction(1, 10**9),
        lambda s, e: [int(s * 10**9), int(e * 10**9)],
    ),
    "fractional seconds": (
        DATES | {"time_unit": "s"},
        {"from": "double", "to": "double"},
        Fraction(1, 64),
        lambda s, e: [float(s), float(e)],
    ),
    "start and duration": (
        {"start": "from", "duration": "lasted"},
        {"from": "date", "lasted": "double"},
        Fraction(1, 1000),
        lambda s, e: [iso(s), float(e - s)],
    ),
    "end and duration": (
        {"end": "to", "duration": "lasted", "time_unit": "ms", "duration_unit": "us"},
        {"lasted": "long", "to": "long"},
        Fraction(1, 1000),
        lambda s, e: [int((e - s) * 10**6), int(e * 1000)],
    ),
}


@pytest.mark.compatibility
@pytest.mark.parametrize("form", FORMS)
def test_every_kind_equals_the_oracle_for_every_form_of_lifetime(server, form):
    times, types, tick, write = FORMS[form]
    can_run = "start" in times
    settings = times | EVERY_KIND | {"group_by": ["k"]} | ({"running": f"{RUNNING}s"} if can_run else {})
    rng = random.Random(form)
    records, lives = [], []
    for _ in range(80):
        start, end = random_span(rng, tick)
        record = dict(zip(types, write(start, end), strict=True))
        record |= {"x": rng.choice([1.0, 0.1, 10 ** rng.uniform(-9, 15), -3.0]), "k": rng.choice("abc")}
        if is_open := can_run and rng.random() < 0.2:
            del record[list(types)[1]]
            end = max(start, min(NOW, start + RUNNING))
        records.append(record)
        lives.append(life_of(start, end, record["x"], (record["k"],), is_open))
    mapping = MAPPING | {name: {"type": kind} for name, kind in types.items()}
    source = over(server, records, settings, mapping, shards=3)

    chunks = chunks_of(source, WINDOW, NOW + 0.9)

    assert_matches_oracle(chunks, lives, settings, WINDOW)
    members = oracle.lives_by_row(lives, WINDOW.after, WINDOW.before, WINDOW.interval)
    assert {place: tally.provisional for place, tally in tallies_of(chunks).items()} == {
        place: sum(life.is_open for life in counted) for place, counted in members.items()
    }
    assert counts_of(chunks) == (sum(life.start < WINDOW.before and life.end >= T0 for life in lives), 0)
    assert_independent(source, chunks, NOW)


@pytest.mark.parametrize("seed", [pytest.param(1, marks=pytest.mark.compatibility), *range(2, 9)])
def test_random_expressions_equal_the_oracle(server, seed):
    rng = random.Random(seed)
    tables = ["metrics"] * 20 + ["totals", "at_start", "at_end", "peaks"] * 2
    amounts = {f"m{place}": expressions.number(rng, 3) for place in range(len(tables))}
    keys = {"text": expressions.text(rng, 2), "number": expressions.number(rng, 2)}
    side = expressions.number(rng, 2)
    formulas = amounts | {f"as_{name}": formula for name, formula in keys.items()} | {"side": side}
    settings = DATES | {
        "group_by": ["as_text", "as_number"],
        "fields": {name: formula.text for name, formula in formulas.items()},
        "split": {"sign": {"field": "side", "positive": "+", "otherwise": "-"}},
    }
    for table, name in zip(tables, amounts, strict=True):
        settings.setdefault(table, {})[name] = name
    records, lives = [], []
    for _ in range(30):
        start, end = random_span(rng)
        record = {"from": iso(start), "to": iso(end), **expressions.random_values(rng)}
        facts = (record, float(end - start))
        key = [expressions.as_key(formula.compute(*facts)) for formula in keys.values()]
        key.append("+" if (side.compute(*facts) or 0) > 0 else "-")
        records.append(record)
        lives.append(Life(start, end, tuple(key), {n: f.compute(*facts) or 0 for n, f in amounts.items()}))
    source = over(server, records, settings, MAPPING | expressions.MAPPING, shards=1 + seed % 3)
    assert not mapping_checks.faults(source)

    chunks = chunks_of(source, WINDOW)

    assert_matches_oracle(chunks, lives, settings, WINDOW)
    assert_independent(source, chunks)


def test_edges_belong_to_the_bin_that_begins_there(server):
    assert values_of(server, [(0, 600, 6.0), (600, 900, 2.0)]) == {
        0: (6.0, 6.0, 6.0, 0.0, 6.0, 1.0),
        1: (1.0, 2.0, 2.0, 8.0, 2.0, 1.0),
    }


def test_a_record_of_no_length_has_its_total_and_no_peak(server):
    assert values_of(server, [(70, 70, 5.0)]) == {0: (0.0, 5.0, 5.0, 5.0, 0.0, 0.0)}


def test_a_total_inside_one_bin_comes_back_to_the_last_bit(server):
    assert values_of(server, [(1, 50, 1.0)])[0][1] == 1.0


def test_a_huge_amount_leaves_no_residue_in_later_peaks(server):
    spans = [(7, 611, 1e30 / 3), (9, 613, 1e13 / 7), (0, 1800, 1e-9), (0, 2400, 0.0)]
    assert [values[4] for values in values_of(server, spans).values()][2:] == [1e-9, 0.0, 0.0]


def test_a_missing_key_and_unknown_share_one_peak(server):
    records = [
        {"from": iso(T0), "to": iso(T0 + 9), "k": "unknown"},
        {"from": iso(T0 + 9), "to": iso(T0 + 20)},
    ]
    source = over(server, records, DATES | {"group_by": ["k"], "peaks": {"most": 1}})
    (tally,) = tallies_of(chunks_of(source, WINDOW)).values()
    assert (tally.key, tally.records, tally.values) == (("unknown",), 2, (1.0,))


@pytest.mark.parametrize("limit", ["_SEARCH_INSTANTS", "_INSTANT_WORDS"], ids=["in all", "in a shard"])
def test_peaks_are_exact_where_one_bin_has_more_instants_than_a_search_holds(
    server, proxy, monkeypatch, limit
):
    monkeypatch.setattr(
        pace, limit, {"_SEARCH_INSTANTS": 20, "_INSTANT_WORDS": pace._SHARD_WORDS // 10}[limit]
    )
    rng = random.Random(limit)
    spans = [random_span(rng) for _ in range(30)] + [(T0 + 5, T0 + 6)] * 30
    lives = [life_of(*span, rng.choice([0.1, 3.0, -1.0]), (rng.choice("ab"),)) for span in spans]
    lives.append(life_of(T0 - 9, T0 + 5 * HOUR, -2.0, ("always below zero",)))
    lives.append(life_of(T0 - 9, T0 + HOUR, -2.0, ("sometimes below zero",)))
    records = [{"from": iso(s), "to": iso(e), "k": key[0], "x": x["peak"]} for s, e, key, x, _ in lives]
    settings = DATES | EVERY_KIND | {"group_by": ["k"]}
    source = source_of(proxy.url, server.load(server.create(MAPPING, 2), records), settings)
    window = Window(T0 // (6 * HOUR) * 6 * HOUR, T0 + 8 * HOUR, 6 * HOUR)

    assert_matches_oracle(chunks_of(source, window), lives, settings, window)
    assert any(page["stretch_from"] > 0 for page in pages_asked(proxy))


def test_the_first_time_that_is_set_counts(server):
    records = [
        {"answered": iso(T0 + 60), "from": iso(T0), "to": iso(T0 + 120)},
        {"answered": iso(0), "from": iso(T0 + 600), "hung_up": 0, "to": iso(T0 + 660)},
        {"from": [iso(T0 + 1230), iso(T0 + 1200)], "hung_up": [T0 + 1260, T0 + 1240], "to": iso(T0 + HOUR)},
    ]
    settings = {"start": ["unmapped", "answered", "from"], "end": ["hung_up", "to"], "time_unit": "s"}
    mapping = MAPPING | {"answered": {"type": "date"}, "hung_up": {"type": "long"}}
    source = over(server, records, settings | {"group_by": [], "metrics": {"n": 10}}, mapping)
    tallies = tallies_of(chunks_of(source, WINDOW))
    values = {start - T0: tally.values for (start, _), tally in tallies.items()}
    assert values == dict.fromkeys([0, 600, 1200], (1.0,))


@pytest.mark.parametrize("chunk_bins", [1, 256])
def test_unusable_durations_and_open_records_are_counted_once(server, chunk_bins):
    records = [
        {"from": iso(T0 + 700), "lasted": -HOUR},
        {"from": iso(T0 + 700), "lasted": -1e300},
        {"from": iso(T0 + 1300)},
        {"from": iso(T0 - 9 * HOUR)},
        {"from": iso(T0 + 9 * HOUR)},
        {"from": iso(T0 - HOUR), "lasted": 1e300},
    ]
    settings = {"start": "from", "duration": "lasted", "group_by": [], "metrics": {"n": 1}}
    source = over(server, records, settings, MAPPING | {"lasted": {"type": "double"}})
    chunks = chunks_of(source, WINDOW, chunk_bins=chunk_bins)
    skipped = [pair for chunk in chunks for pair in chunk.skipped_in.items()]
    assert skipped == [(T0, 1), (T0 + 600, 2), (T0 + 1200, 1)]
    assert [pair for chunk in chunks for pair in chunk.begun.items()] == [(T0, 1)]
    assert [tally.values for tally in tallies_of(chunks).values()] == [(1.0,)] * WINDOW.bins


def test_a_record_is_provisional_by_its_expression_or_a_recent_end(server):
    ends = {"settled": NOW - HOUR, "recent": NOW - HOUR + Fraction(1, 1000), "running": T0 + 5}
    records = [{"from": iso(T0), "to": iso(end), "k": name} for name, end in ends.items()]
    settings = {"provisional": "k == 'running'", "provisional_for": "1h", "metrics": {"n": 1}}
    source = over(server, records, DATES | settings | {"group_by": ["k"]})
    first_bin = chunks_of(source, WINDOW, NOW)[0].bins[T0]
    assert {tally.key[0]: tally.provisional for tally in first_bin} == {
        "settled": 0,
        "recent": 1,
        "running": 1,
    }


@pytest.mark.compatibility
@pytest.mark.parametrize(
    ("kind", "values", "keys"),
    [
        ("long", [2**60 + 1, [9, -3]], ["-3", str(2**60 + 1)]),
        ("boolean", [True, [True, False]], ["false", "true"]),
        ("ip", ["2001:0DB8:0:0::1", ["10.0.0.10", "10.0.0.9"]], ["10.0.0.9", "2001:db8::1"]),
    ],
)
def test_keys_of_other_types_also_with_several_values(server, caplog, kind, values, keys):
    records = [{"from": iso(T0), "to": iso(T0 + 9), "k": value} for value in [*values, None]]
    settings = DATES | {"group_by": ["k"], "metrics": {"n": 1}}
    source = over(server, records, settings, MAPPING | {"k": {"type": kind}})
    assert [key for _, (key,) in tallies_of(chunks_of(source, WINDOW))] == [*keys, "unknown"]
    assert caplog.text.count('several values of "k"') == 1


@pytest.mark.compatibility
@pytest.mark.parametrize(
    "names", [["a", "a0", "a|", "b%20", "b%"], ["a b", "a!", "a\t", ""], ["\uff21", "\U0001f600"]], ids=ascii
)
def test_groups_come_in_the_order_of_their_keys_whatever_the_characters(server, names):
    keys = [(first, second) for first in names for second in names]
    records = [{"from": iso(T0), "to": iso(T0 + 9), "k": k, "l": other} for k, other in keys]
    source = over(server, records, DATES | {"group_by": ["k", "l"], "metrics": {"n": 1}})
    assert [key for _, key in tallies_of(chunks_of(source, WINDOW))] == sorted(keys)


def test_an_amount_with_several_values_is_named_unless_it_is_summed(server, caplog):
    records = [{"from": iso(T0), "to": iso(T0 + 2 * HOUR), "x": [3, 2], "y": [4, 5], "z": 7}]
    settings = {"fields": {"all": "sum(y) + `to` - `from`"}, "metrics": {"m": "x", "n": "all", "o": "z"}}
    source = over(server, records, DATES | settings | {"group_by": []})
    (tally,) = chunks_of(source, WINDOW, chunk_bins=4)[0].bins[T0]
    assert tally.values == (2.0, 9.0 + 2 * HOUR, 7.0)
    assert [message.split('"')[1] for message in caplog.messages if "several" in message] == ["x"]


def test_a_document_is_one_record_whatever_its_doc_count(server):
    records = [{"from": iso(T0), "to": iso(T0 + 9), "k": key, "_doc_count": 5} for key in "abc"]
    source = over(server, records, DATES | {"group_by": ["k"], "metrics": {"n": 1}})
    assert [tally.records for tally in tallies_of(chunks_of(source, WINDOW, page_size=1)).values()] == [1] * 3


@pytest.mark.parametrize("amount", ["x", ["x", "x"]], ids=["a field", "a product"])
def test_an_amount_too_large_to_add_up_names_its_record(server, amount):
    record = {"from": iso(T0 - 5), "to": iso(T0 + HOUR), "k": "a"}
    records = {"fine": record | {"x": 1e31}, "culprit": record | {"x": -1.7e308}}
    source = over(server, records, DATES | {"group_by": ["k"], "metrics": {"m": amount}})
    with pytest.raises(OccupancyError, match=r'"m" an amount.*k = a.*"culprit" in .* x = -1\.7e\+308'):
        chunks_of(source, WINDOW)


def test_an_amount_that_only_becomes_too_large_names_the_start_and_group(server):
    records = [{"from": iso(T0 + 5), "to": iso(T0 + 9), "k": "a", "x": 1e-308}]
    settings = {"group_by": ["k"], "fields": {"inverse": "9 / x"}, "totals": {"m": "inverse"}}
    with pytest.raises(OccupancyError, match=rf"start = {stamp(T0 + 5)}, k = a"):
        chunks_of(over(server, records, DATES | settings), WINDOW)
