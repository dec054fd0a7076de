"""Painless, Python and the oracle agree on records that never end, begin before 1970, or last alike."""

import math
import random

import pytest

from etl.records.reading import RecordReader
from etl.window import Window
from tests.profile.support import summarized
from tests.support import oracle
from tests.support.binning import assert_matches_oracle, chunks_of, counts_of, source_of
from tests.support.glideins import HOUR, T0
from tests.support.oracle import stamp

pytestmark = pytest.mark.compatibility

DAY = 24 * HOUR
WINDOW = Window(T0, T0 + 4 * HOUR, 1200)
NOW = T0 + 3 * HOUR
LONG_AGO = T0 - 1100 * DAY
YEAR_2099 = int(oracle.seconds("2099-01-01T00:00:00"))
METRICS = {"group_by": [], "metrics": {"alive": 1}, "totals": {"spread": 1}, "at_end": {"ended": 1}}
ENDS = {"start": "start", "end": "end"}


def load(server, records, as_dates):
    kind = {"type": "date" if as_dates else "long"}
    documents = [
        {role: stamp(time) if as_dates and role != "duration" else time for role, time in record.items()}
        for record in records
    ]
    return server.load(server.create({"start": kind, "end": kind, "duration": {"type": "long"}}), documents)


def skipped_where_all_agree(server, records, settings, as_dates=True, constant=None, **rules):
    """Return what is counted as skipped, which must not depend on the size of the chunks."""
    settings = settings | METRICS | {"time_unit": "s"}
    source = source_of(server.url, load(server, records, as_dates), settings)
    found = (oracle.life_of({"duration": constant} | record, NOW, **rules) for record in records)
    amounts = dict.fromkeys(["alive", "spread", "ended"], 1)
    lives = [oracle.Life(start, end, (), amounts, is_open) for start, end, is_open in filter(None, found)]
    counts = set()
    for tuning in ({}, {"chunk_bins": 5}):
        chunks = chunks_of(source, WINDOW, NOW, **tuning)
        assert_matches_oracle(chunks, lives, settings, WINDOW)
        counts.add(counts_of(chunks))

    def touching(spans):
        return sorted(span for span in spans if span[0] < WINDOW.before and span[1] >= WINDOW.after)

    read = RecordReader(source, NOW).read(WINDOW, list)
    in_python = touching((record.start / 1e9, record.end / 1e9, record.is_open) for record in read)
    assert in_python == touching((life.start, life.end, life.is_open) for life in lives)
    ((counted, skipped),) = counts
    assert counted == len(in_python)
    return skipped


@pytest.mark.parametrize(
    ("running", "seconds", "skipped"), [("forever", math.inf, 0), ("1d", DAY, 2), (None, 0, 5)]
)
def test_a_record_that_is_open_for_years_is_used_or_counted(server, running, seconds, skipped):
    starts = [LONG_AGO, T0 - DAY - 1, T0 - DAY, T0 - DAY + HOUR, T0 + HOUR]
    settings = ENDS | ({"running": running} if running else {})
    records = [{"start": start} for start in starts]
    assert skipped_where_all_agree(server, records, settings, running=seconds) == skipped


@pytest.mark.parametrize("as_dates", [True, False])
def test_a_start_at_or_before_the_epoch_is_counted_in_every_window_that_it_may_reach(server, as_dates):
    ends = [{}, {"end": T0 + HOUR}, {"end": T0 + 3 * HOUR}, {"end": T0 + 9 * DAY}, {"end": T0 - 1}]
    records = [{"start": start} | end for start in (0, -5 * 365 * DAY) for end in ends]
    records.append({"start": T0, "end": T0 + 60})
    assert skipped_where_all_agree(server, records, ENDS, as_dates) == 8


@pytest.mark.parametrize(
    "record", [{"start": 0, "duration": 60}, {"end": T0 + 9 * DAY, "duration": T0 + 10 * DAY}]
)
def test_so_is_one_with_a_duration(server, record):
    records = [record, dict(zip(record, (T0 + 60, 60), strict=True))]
    assert skipped_where_all_agree(server, records, {role: role for role in record}) == 1


@pytest.mark.parametrize("as_dates", [True, False])
def test_an_end_that_stands_for_none(server, as_dates):
    ends = [YEAR_2099 - 1, YEAR_2099, 253402300799, T0 + HOUR]
    records = [{"start": start, "end": end} for start in (LONG_AGO, T0 + 60) for end in ends]
    settings = ENDS | {"running": "forever", "still_open": "2099-01-01"}
    assert not skipped_where_all_agree(
        server, records, settings, as_dates, running=math.inf, still_open=YEAR_2099
    )


@pytest.mark.parametrize(("duration", "seconds"), [("20m", 1200), (7000, 7000), (0, 0)])
@pytest.mark.parametrize("role", ["start", "end"])
def test_a_constant_duration(server, role, duration, seconds):
    rng = random.Random(seconds)
    edges = [
        edge + side * seconds + off for edge in (T0, WINDOW.before) for side in (-1, 1) for off in (-1, 0)
    ]
    records = [
        {role: time} for time in [*edges, *(T0 + rng.randrange(-3 * HOUR, 7 * HOUR) for _ in range(40))]
    ]
    assert not skipped_where_all_agree(server, records, {role: role, "duration": duration}, constant=seconds)


@pytest.mark.parametrize("role", ["start", "end"])
def test_a_late_record_of_constant_duration_reaches_all_of_its_bins(server, tmp_path, role):
    index, output = load(server, [{role: T0 + 2 * HOUR}], as_dates=True), server.name()
    profile = tmp_path / "profile.toml"
    profile.write_text(f'{role} = "{role}"\nduration = "1h"\ngroup_by = []\n[metrics]\nalive = 1')
    for late, hours in [([], 1), ([{role: stamp(T0 + 2 * HOUR + 600)}], 2)]:
        if late:
            server.load(index, {"late": late[0]})
        totals = summarized(server, profile, output, T0, T0 + 4 * HOUR, "-i", index)
        assert totals["alive"] == pytest.approx(hours * HOUR)


def test_a_copy_that_has_ended_wins_over_an_open_one(server):
    records = [{"start": stamp(T0), "id": 7}, {"start": stamp(T0), "end": stamp(T0 + 600), "id": 7}]
    settings = ENDS | METRICS | {"running": "forever", "identity": ["id"]}
    source = source_of(server.url, server.load(server.create(), records), settings)
    life = oracle.Life(T0, T0 + 600, (), dict.fromkeys(["alive", "spread", "ended"], 1))
    assert_matches_oracle(chunks_of(source, WINDOW, NOW), [life], settings, WINDOW)
