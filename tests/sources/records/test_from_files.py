"""`collect records --file`"""

import json
from pathlib import Path

import pytest

from tests.support.command import occupancy

TEN = 1772359200
"""2026-03-01 10:00 UTC"""
HOUR = 3600
TRIPS = """group_by = ["kind"]
[collect]\nstart = "began"\nend = "ended"\ntimezone = "UTC"
[metrics]\nriders = "riders"\n"""
HEADER = "began,ended,kind,riders\n"
TRIP = "2026-03-01 10:00,2026-03-01 11:00,bike,2\n"
EVENTS = """identity = ["id"]\ngroup_by = ["gate"]\nrunning = "1d"
[collect]\ntime = "at"\ntime_unit = "s"\nopens = "code == 1"\ncloses = "code == '2'"
[metrics]\nsessions = 1\n[totals]\ntraffic = "bytes"\n"""


@pytest.fixture
def dry(tmp_path):
    """Collect with no cluster, and return the result."""

    def run(profile, content, *words, code=0):
        (tmp_path / "p.toml").write_text(f'input = "records"\n{profile}')
        (tmp_path / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ["--profile", tmp_path / "p.toml", "--file", tmp_path / "in", "--dry-run", *words]
        return occupancy("collect", "records", *arguments, code=code)

    return run


def times(result):
    return [(row["start"][5:-1], row.get("end", "")[5:-1]) for row in result.rows]


def test_a_spreadsheet_in_another_country(dry):
    content = "Fahrten\n\nBegan;Ended;Kind;Riders (n)\n"
    content += "01/03/2026 11:00;01/03/2026 12:00;007;1.500\n13/03/2026 11:00;;e;0,5\n"
    result = dry(TRIPS.replace("UTC", "Europe/Berlin"), content)
    assert times(result) == [("03-01T10:00:00", "03-01T11:00:00"), ("03-13T10:00:00", "")]
    assert [(row["kind"], row["riders"]) for row in result.rows] == [("007", 1500), ("e", 0.5)]
    assert "unless the profile sets `running`" in result.err


def test_a_file_that_does_not_show_its_order_of_day_and_month(dry):
    content = f"{HEADER}01/03/2026 10:00,01/03/2026 11:00,bike,1\n"
    refusal = dry(TRIPS, content, code=2)
    assert 'line 2: began "01/03/2026 10:00" is ambiguous' in refusal.err
    assert "--date-order" in refusal.err
    assert times(dry(TRIPS, content, "--date-order", "MDY")) == [("01-03T10:00:00", "01-03T11:00:00")]


def test_a_file_whose_dates_refute_the_given_order_is_refused(dry):
    lines = [f"{day}/03/2026 10:00,{day}/03/2026 11:00,bike,1\n" for day in (1, 13)]
    refusal = dry(TRIPS, HEADER + "".join(lines), "--date-order=mdy", code=2)
    assert "in the other order" in refusal.err
    assert not refusal.out


def test_a_date_plus_a_time_of_day_follows_the_clocks(dry):
    profile = (
        TRIPS.replace('"began"', '"a + b"').replace('"ended"', '"c + d"').replace("UTC", "Europe/Berlin")
    )
    lines = [
        "29.03.2026,01:30,29.03.2026,3:30 AM",
        "2026-10-25,10:00:00,46320,24:00",
        "2026-11-01,9:00,2026-11-01,",
    ]
    result = dry(profile, "a,b,c,d,kind,riders\n" + "".join(f"{line},bike,1\n" for line in lines))
    assert times(result) == [
        ("03-29T00:30:00", "03-29T01:30:00"),
        ("10-25T09:00:00", "10-25T23:00:00"),
        ("11-01T08:00:00", ""),
    ]


@pytest.mark.parametrize(("duration", "end"), [("b * 60", ""), ("first(b, 0) * 60", "03-01T10:00:00")])
def test_a_product_of_an_absent_duration_is_absent(dry, duration, end):
    profile = f'group_by = []\n[collect]\nstart = "a"\nduration = "{duration}"\n[metrics]\nn = 1\n'
    assert times(dry(profile, "a,b\n2026-03-01T10:00Z,\n")) == [("03-01T10:00:00", end)]


def test_a_flaw_outside_the_window_raises_no_alarm(dry):
    old = "2026-02-01 12:00,2026-02-01 11:00,bike,1\n2026-02-01 10:00,2026-02-01 11:00,bike,two\n"
    old += ",2026-02-01 11:00,bike,1\n"
    assert "3 outside the window" in dry(TRIPS, HEADER + old + TRIP, "--after=2026-03-01").err
    still_open = "2026-02-01 10:00,,bike,two\n"
    assert "1 unusable" in dry(TRIPS, HEADER + still_open + TRIP, "--after=2026-03-01", code=3).err


def test_a_trip_through_the_hour_that_occurs_twice(dry):
    result = dry(
        TRIPS.replace("UTC", "America/New_York"), f"{HEADER}2026-11-01 01:50,2026-11-01 01:10,bike,1\n"
    )
    assert times(result) == [("11-01T05:50:00", "11-01T06:10:00")]
    assert "occurs twice" in result.err


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        ('start = "a + b"\nduration = "c"', "2026-03-01 08:00,02:00:00,PT1H"),
        ('start = "b + a"\nduration = "c"\ntime_unit = "ms"', f"{(TEN - 60) * 1000},60,3600"),
        ('end = "a"\nduration = "b + c"\nduration_unit = "ms"', "2026-03-01T11:00Z,1800000,30m"),
        ('start = ["a", "b"]\nduration = "c * 60"', "NULL,2026-03-01T10:00Z,60"),
        ('start = "a"\nduration = "1h"', "2026-03-01T10:00Z,,"),
        ('start = "a"\nend = "if(c == \'done\', b, a)"', "2026-03-01T10:00Z,2026-03-01T11:00Z,done"),
    ],
)
def test_a_lifetime_from_expressions(dry, settings, line):
    result = dry(f"group_by = []\n[collect]\n{settings}\n[metrics]\nn = 1\n", f"a,b,c\n{line}\n")
    assert times(result) == [("03-01T10:00:00", "03-01T11:00:00")]


def test_each_kind_of_bad_line_is_told_once_and_the_rest_is_used(dry):
    bad = [
        *["soon,2026-03-01 11:00,bike,1"] * 5,
        ",2026-03-01 11:00,bike,1",
        "2026-03-01 12:00,2026-03-01 11:00,bike,1",
        "2026-03-01 10:00,2026-03-01 11:00,bike,two",
        "2026-03-01 10:00,2026-03-01 11:00,bike,1,1",
    ]
    result = dry(TRIPS, HEADER + TRIP + "\n".join(bad), code=3)
    assert len(result.rows) == 1
    for said in (
        "cannot be read: 5",
        'line 3: began "soon"',
        "and 2 more",
        "no time: 1",
        "by 3,600 s",
        'riders "two"',
    ):
        assert result.err.count(said) == 1, said
    assert result.err.endswith("read 10 documents: 9 unusable, 1 used\n")


@pytest.mark.parametrize(
    ("profile", "content", "code", "said"),
    [
        (TRIPS, HEADER.replace("ended", "endet") + TRIP, 2, 'no field "ended". Did you mean "endet"?'),
        (TRIPS, HEADER.replace("kind", "sort") + TRIP, 2, 'no field "kind"'),
        (TRIPS, HEADER.replace("riders", "rider") + TRIP, 0, 'no field "riders"'),
        (TRIPS, '{"begun": "2026-03-01"}', 2, 'Did you mean "begun"?'),
        (TRIPS, HEADER + TRIP.replace(",2\n", ",NaN\n"), 0, "lack an amount: 1"),
        (
            EVENTS.replace("'2'", "'out'").replace("code == 1", "code == 'in'"),
            f"id,at,code,gate,bytes\na,{TEN},in,g,\na,{TEN},Out,g,",
            0,
            'code "Out"',
        ),
        (TRIPS, HEADER, 3, "no documents"),
        (TRIPS, (HEADER + TRIP).replace("bike", "v\xe9lo").encode("latin-1"), 0, "not UTF-8: 1"),
        (TRIPS.replace('timezone = "UTC"', ""), HEADER + TRIP, 0, "read as UTC"),
        (
            TRIPS.replace("[metrics]", "where = \"kind == 'Bike'\"\n[metrics]"),
            HEADER + TRIP,
            3,
            "letter case",
        ),
        (EVENTS, f"id,at,code,gate,bytes\na,{TEN},1,g,\n", 0, "no event closes"),
        (EVENTS, f"id,at,code,gate,bytes\n,{TEN},1,g,\n", 3, "lack a part of the identity: 1"),
        ('start = "a"\nend = "b"\ngroup_by = []\n[metrics]\nn = 1', "", 2, "no [collect] table"),
    ],
)
def test_a_profile_that_does_not_fit_is_told(dry, profile, content, code, said):
    assert said in dry(profile, content, code=code).err


def test_the_stop_adds_its_fields_and_has_the_last_word_on_totals(dry):
    lines = [f"a,{TEN + HOUR},2,other,500", f"a,{TEN},1,g,0", f"a,{TEN + 60},3,g,20", f"b,{TEN},2,g,1"]
    result = dry(EVENTS, "id,at,code,gate,bytes\n" + "\n".join(lines))
    assert [(row["id"], row["gate"], row["bytes"]) for row in result.rows] == [("a", "g", 500)]
    assert result.err.endswith("4 events: 2 used, 1 neither opening nor closing, 1 with nothing to close\n")


@pytest.mark.parametrize(("table", "records"), [("metrics", 1), ("totals", 3)])
def test_equal_samples_merge_unless_they_are_added_up(dry, table, records):
    profile = 'identity = []\ngroup_by = []\n[collect]\ntime = "at"\ntime_unit = "s"\nlasts = "20m"\n'
    profile += f'[{table}]\nn = "n"\n'
    assert (
        len(dry(profile, "at,n\n" + "".join(f"{TEN + step * 1200},2\n" for step in range(3))).rows) == records
    )


def test_equal_lines_are_so_many_records_but_overlapping_files_repeat_them(collector):
    other = TRIP.replace("11:00", "12:00")
    files = collector.save(HEADER + TRIP * 2, "a"), collector.save(HEADER + TRIP + other, "b")
    assert "3 used, 1 repeated" in collector.write_profile(TRIPS).collect("--file", *files).err
    expected = [(TEN, TEN + HOUR), (TEN, TEN + HOUR), (TEN, TEN + 2 * HOUR)]
    assert collector.lifetimes() == expected

    collector.load("riders;kind;began;ended\n2;bike;01.03.2026 10:00;01.03.2026 11:00\n")
    assert collector.lifetimes() == expected
    assert "differ from a stored record" in collector.load(HEADER + TRIP.replace(",2\n", ",3\n"), code=3).err


def test_a_corrected_file_corrects_records_with_an_identity_but_an_older_account_does_not(collector):
    collector.write_profile(f'identity = ["kind"]\n{TRIPS}').load(HEADER + TRIP)
    collector.load(HEADER + TRIP.replace(",2\n", ",1\n"))
    older = collector.load(HEADER + TRIP.replace("11:00", "10:30") + TRIP.replace("2026-03-01 11:00", ""))
    assert "2 older than another account" in older.err
    assert "end before their stored record does" in older.err
    assert collector.lifetimes("riders") == [(TEN, TEN + HOUR, 1)]


def test_the_profile_says_what_each_column_is(collector):
    profile = """group_by = ["zip", "cpus", "share", "tier"]\nfilter = "test:false"
[collect]\nstart = "began"\nduration = "1h"\ntimezone = "UTC"
[fields]\ntier = "if(vip, 'gold', first(plan, 'none'))"\nwait = "start - asked"
gpus = "number(item(tres, 'gpu'))"
[metrics]\ncores = ["cpus", "share"]\ncards = "gpus"\n[at_start]\nwaited = "wait"\n"""
    line = "2026-03-01 10:00,01234,4,0.5,FALSE,,2026-03-01 09:30,gpu=2,"
    collector.write_profile(profile).load(
        f"began,zip,cpus,share,vip,plan,asked,tres,test\n{line}false\n{line}true\n"
    )
    window = ["--after", "2026-03-01 10:00", "--before", "2026-03-01 11:00", "--interval", "1h"]
    (row,) = collector.run("summarize", *window, "--dry-run").rows
    expected = {
        "zip": "01234",
        "cpus": "4",
        "share": "0.5",
        "tier": "none",
        "cores": 2,
        "cards": 2,
        "waited": 1800,
    }
    assert {name: row[name] for name in expected} == expected


def test_a_changed_profile_never_stores_a_record_twice(collector):
    collector.write_profile(TRIPS.replace('["kind"]', "[]")).load(HEADER + TRIP)
    assert '"kind" is new' in collector.write_profile(TRIPS).load(HEADER + TRIP).err
    collector.write_profile(TRIPS.replace("UTC", "Europe/Berlin"))
    assert "another timezone" in collector.load(HEADER + TRIP, code=1).err
    collector.write_profile(TRIPS.replace('"ended"', '["ended", "began"]'))
    collector.load(HEADER + TRIP, "--redefine")
    collector.load(HEADER + TRIP)
    assert collector.lifetimes("kind") == [(TEN, TEN + HOUR, "bike")]


def test_a_corrected_order_of_dates_never_stores_a_record_twice(collector):
    collector.write_profile(TRIPS).load(HEADER + TRIP)
    doubtful = HEADER + "03/04/2026 10:00,03/04/2026 11:00,bike,2\n"
    collector.load(doubtful, "--date-order=mdy")
    collector.load(HEADER + TRIP)
    assert "another order of dates" in collector.load(doubtful, "--date-order=dmy", code=1).err
    assert len(collector.lifetimes()) == 2


def test_indices_of_format_1_are_carried_on(collector):
    """The sample holds a finished session, an open one, and a logout whose login has not come."""
    sample = json.loads((Path(__file__).parent / "format-1.json").read_text())
    for name, index in [(collector.records, sample["records"]), (collector.notes, sample["notes"])]:
        collector.server.call("PUT", f"/{name}", {"mappings": index["mappings"]})
        collector.server.load(name, index["documents"])
    events = "time,action,session\n2026-03-01T12:00Z,out,open\n2026-03-01T10:00Z,in,orphan\n"
    collector.write_profile(sample["profile"]).load(events)
    assert collector.lifetimes("session") == [
        (TEN, TEN + HOUR, "done"),
        (TEN, TEN + 2 * HOUR, "open"),
        (TEN, TEN + 3 * HOUR, "orphan"),
    ]


def test_another_index_is_never_written_to(collector):
    foreign = collector.server.create({"start": {"type": "date"}})
    assert "was not made by" in collector.write_profile(TRIPS).load(HEADER + TRIP, "-o", foreign, code=1).err
    assert not collector.server.documents(foreign)
