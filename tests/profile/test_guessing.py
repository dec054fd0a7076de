"""Each kind of document gets the right reading, or a question. Files need no cluster."""

import random
import tomllib

import pytest

from etl.drafting.answers import Answers
from etl.drafting.draft import Request, draft_for_files
from etl.errors import OccupancyError, UsageError
from tests.profile.feeders import FEEDERS, LIVES, Life, iso, local, shipped
from tests.profile.support import in_file
from tests.support.glideins import HOUR, T0

DAY = 24 * HOUR
MONTHS_LATER = T0 + 200 * DAY
_rng = random.Random(1)
MANY = [Life(n, T0 + _rng.randrange(20 * DAY), _rng.randrange(60, 2 * HOUR)) for n in range(1500)]


@pytest.fixture
def draft(tmp_path):
    """Return the settings, with those of `[collect]` among them, and with the guesses as one text."""

    def of(tell, lives=LIVES, now=MONTHS_LATER, name="documents.jsonl", **answers):
        told = [tell(life) for life in lives]
        documents = [one for some in told for one in ([some] if isinstance(some, dict) else some)]
        _, path = in_file(tmp_path / name, documents)
        settings = tomllib.loads(draft_for_files([path], Request(Answers(**answers), None, now)))
        return settings | settings["collect"] | {"guessed": "; ".join(settings.get("guessed", ()))}

    return of


def events(life, opening="login", closing="logout", **shared):
    return [{"time": iso(t), "action": a, **shared} for t, a in ((life.start, opening), (life.end, closing))]


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("connection.start", "connection.end"),
        ("STARTTIME", "STOPTIME"),
        ("acctstarttime", "acctstoptime"),
        ("Time In", "Time Out"),
        ("check_in", "check_out"),
        ("checked_out", "checked_in"),
        ("arrival", "departure"),
        ("dep_time", "arr_time"),
        ("first_seen", "last_seen"),
        ("valid_from", "valid_until"),
        ("created", "resolutiondate"),
        ("status.startTime", "status.completionTime"),
    ],
)
def test_a_named_pair_is_found_among_other_times(draft, start, end):
    def tell(life):
        others = {"@timestamp": iso(life.end + 9), "event": shipped(life.end), "updated": iso(life.end + 99)}
        return {start: iso(life.start), end: iso(life.end), "scheduled_end": iso(life.end + 60), **others}

    found = draft(tell)
    assert (found["start"].strip("`"), found["end"].strip("`"), found["guessed"]) == (start, end, "")


@pytest.mark.parametrize(
    ("name", "value", "duration", "unit"),
    [
        ("duration_ms", 250, "duration_ms", "ms"),
        ("durationInNanos", 250, "durationInNanos", "ns"),
        ("Duration (s)", 250, "`Duration (s)`", "s"),
        ("elapsed_minutes", 2, "elapsed_minutes * 60", "s"),
        ("duration", "00:04:10", "duration", "s"),
        ("duration", "PT4M10S", "duration", "s"),
    ],
)
def test_a_unit_is_taken_from_a_name_or_a_spelling(draft, name, value, duration, unit):
    found = draft(lambda life: {"start": iso(life.start), name: value})
    assert (found["duration"], found["duration_unit"], found["guessed"]) == (duration, unit, "")


@pytest.mark.parametrize(
    ("tell", "guess", "answers"),
    [
        (
            lambda life: {"start": iso(life.start), "duration": 250},
            "in seconds",
            {"duration_unit": "Milliseconds"},
        ),
        (lambda life: {"time": iso(life.end), "took_ms": 250}, 'starts at "time"', {"end": "time"}),
        (
            lambda life: {"event": shipped(life.start)},
            'starts at "event.created"',
            {"start": "event.created", "duration": "20m"},
        ),
        (
            lambda life: {
                "opened": iso(life.start),
                "resolved": iso(life.end),
                "solved": iso(life.end + DAY),
            },
            'starts at "opened"',
            {"end": "solved"},
        ),
        (
            lambda life: {
                "time": iso(life.end),
                "flow_start": 10**9,
                "flow_end": 10**9 + 1000 * life.seconds,
            },
            "counts from 1970",
            {"end": "time", "duration": "flow_end - flow_start", "duration_unit": "ms"},
        ),
        (lambda life: {"start": local(life.start), "end": local(life.end)}, "in UTC", {"timezone": "+02:00"}),
        (
            lambda life: {"start": iso(life.start), "end": iso(life.end) if life.n % 9 else None},
            "lost it",
            {"running": "none"},
        ),
        (
            lambda life: [
                {"job_id": life.n, "task": task, "start": iso(life.start), "end": iso(life.end + task)}
                for task in range(3)
            ],
            "each document is a record",
            {"identity": [""]},
        ),
        (
            lambda life: [
                {"time": iso(life.start + n), "pod": f"p{life.n}", "start": iso(life.start)}
                for n in (60, 120)
            ],
            "each document is a record",
            {"start": "start", "end": "time", "identity": ["pod"]},
        ),
        (
            lambda life: events(life, "OUT", "IN", user=f"u{life.n}"),
            "begins where action == 'OUT'",
            {"opens": "action == 'OUT'", "closes": "action == 'IN'"},
        ),
        (lambda life: events(life, user=f"u{life.n % 20}"), 'share "user"', {"identity": ["user"]}),
        (lambda life: events(life, session=life.n)[: 1 + (life.n > 0)], "lasts 1d", {"running": "8h"}),
        (
            lambda life: [{"time": iso(T0 + 300 * n), "vm": f"v{life.n}", "vcpus": 2} for n in range(9)],
            'samples of each "vm", which hold for 5m',
            {"lasts": "5m"},
        ),
    ],
    ids=[
        *(
            "a bare duration",
            "a start or an end",
            "only a shipper's times",
            "two ends",
            "uptime",
            "local time",
        ),
        *(
            "lost ends",
            "an array of jobs",
            "snapshots",
            "out and in",
            "two sessions at once",
            "a lost logout",
        ),
        "samples",
    ],
)
def test_what_the_documents_leave_open_is_asked_until_it_is_answered(draft, tell, guess, answers):
    assert guess in draft(tell)["guessed"]
    assert draft(tell, **answers)["guessed"] == ""


def test_two_times_that_agree_with_a_duration_give_its_unit(draft):
    found = draft(
        lambda life: {"start": iso(life.start), "logged": iso(life.end), "duration": life.seconds * 1000}
    )
    assert (found["duration_unit"], found["guessed"]) == ("ms", "")


def test_the_pairs_and_repeats_of_a_sample_are_looked_up(draft):
    found = draft(lambda life: events(life, sid=f"s{life.n}", user=f"u{life.n % 9}"), MANY)
    assert (found["identity"], found["group_by"], found["guessed"]) == (["sid"], ["user"], "")
    found = draft(FEEDERS["packetbeat_flows"].tell, MANY)
    assert (found["identity"], found["guessed"]) == (["flow.id"], "")


def reports(life, **fields):
    return [
        {"start": iso(life.start), "end": iso(life.start + 60 * part), "bytes": 100 * part, **fields}
        for part in (1, 2, 3)
    ]


def test_repeats_are_merged_or_asked_about_whatever_ids_they_have(draft):
    reused = draft(lambda life: reports(life, session_id=life.n % 9))
    assert (reused["identity"], reused["guessed"]) == (["session_id"], "")
    for tell in (
        lambda life: [one | {"id": f"{life.n}-{one['bytes']}"} for one in reports(life, flow_id=life.n)],
        lambda life: reports(life, source=f"10.0.0.{life.n % 9}", source_port=life.n),
    ):
        assert "each document is a record" in draft(tell, MANY)["guessed"]


def test_the_jobs_of_one_run_are_no_repeats(draft):
    def tell(life):
        return [
            job | {"id": 9 * life.n + n, "name": "abc"[n]}
            for n, job in enumerate(reports(life, run_id=life.n))
        ]

    assert [draft(tell)[name] for name in ("identity", "guessed")] == [["id"], ""]


@pytest.mark.parametrize(
    "others",
    [
        {"sprint": {"startDate": iso(T0 - DAY), "endDate": iso(T0 + 13 * DAY)}},
        {"@timestamp": iso(T0), "event": {"duration": 8 * 10**6}},
    ],
)
def test_a_second_lifetime_that_has_nothing_to_do_with_the_first_is_asked_about(draft, others):
    assert draft(lambda life: {"created": iso(life.start), "resolved": iso(life.end), **others})["guessed"]


def test_an_identity_may_take_two_fields(draft):
    found = draft(lambda life: events(life, user=f"u{life.n % 8}", hostname=f"h{life.n // 8}"))
    assert (sorted(found["identity"]), found["guessed"]) == (["hostname", "user"], "")


@pytest.mark.parametrize(
    ("no_end", "now", "running", "still_open"),
    [
        ({"state": "running"}, T0 + 2 * HOUR, "3h", None),
        ({"state": "cancelled"}, MONTHS_LATER, None, None),
        ({"end": "2099-01-01T00:00:00+01:00"}, MONTHS_LATER, "forever", "2098-12-30"),
        ({"end": "9999-12-31T23:59:59Z"}, MONTHS_LATER, "forever", "9999-12-30"),
    ],
)
def test_records_with_no_end(draft, no_end, now, running, still_open):
    def tell(life):
        return {"start": iso(life.start)} | ({"end": iso(life.end + 900)} if life.n % 4 else no_end)

    found = draft(tell, now=now)
    assert (found.get("running"), found.get("still_open"), found["guessed"]) == (running, still_open, "")


@pytest.mark.parametrize(
    ("form", "order"), [("%d/%m/%Y %H:%M", "dmy"), ("%m/%d/%y %I:%M %p", "mdy"), ("%d.%m.%Y %H:%M", None)]
)
def test_a_file_shows_the_order_of_its_dates(draft, form, order):
    def tell(life):
        return {"Start Time": local(life.start, form), "End Time": local(life.end, form), "Bytes": "1,234.5"}

    found = draft(tell, MANY[:50], name="calls.csv", timezone="America/Chicago")
    assert (found.get("date_order"), found["guessed"], found["totals"]) == (order, "", {"Bytes": "Bytes"})
    assert (found["input"], found["start"]) == ("calls_records", "`Start Time`")


def on_days(life, **columns):
    forms = {"date": "%m/%d/%Y", "time": "%I:%M %p"}
    return {
        name: local(getattr(life, edge), forms[part])
        for name, (edge, part) in ((name, what.split()) for name, what in columns.items())
    }


@pytest.mark.parametrize(
    ("columns", "start", "end"),
    [
        (
            {
                "StartDate": "start date",
                "StartTime": "start time",
                "EndDate": "end date",
                "EndTime": "end time",
            },
            "StartDate + StartTime",
            "EndDate + EndTime",
        ),
        (
            {"date": "start date", "time_in": "start time", "time_out": "end time"},
            "date + time_in",
            "date + time_out",
        ),
        ({"Day": "start date", "From": "start time", "Until": "end time"}, "Day + From", "Day + Until"),
    ],
)
def test_a_time_of_day_is_joined_to_its_date(draft, columns, start, end):
    found = draft(lambda life: on_days(life, **columns), MANY[:99], name="a.csv", timezone="UTC")
    assert [found[name] for name in ("start", "end", "date_order", "guessed")] == [start, end, "mdy", ""]


def test_times_that_are_only_digits(draft):
    def tell(life):
        return {"start": local(life.start, "%Y%m%d%H%M%S"), "end": local(life.end, "%Y%m%d%H%M%S")}

    found = draft(tell, name="a.csv", timezone="UTC")
    assert (found["start"], found.get("time_unit"), found["guessed"]) == ("start", None, "")


def test_rounded_times_are_asked_about(draft):
    def trip(life):
        times = {"start": iso(round(life.start / 900) * 900), "end": iso(round(life.end / 900) * 900)}
        return times | {"trip_seconds": life.seconds}

    def stay(least):
        return lambda life: {"from": f"2026-03-{10 + life.n % 5}", "to": f"2026-03-{10 + least + life.n % 5}"}

    def leave(life):
        return stay(life.n % 3)(life)

    assert draft(trip)["guessed"]
    assert 'as the day of "to" begins' in draft(leave, timezone="UTC")["guessed"]
    assert not draft(leave, timezone="UTC", start="from", end="to + 86400")["guessed"]
    assert not draft(stay(1), timezone="UTC")["guessed"]


@pytest.mark.parametrize(("hours", "guess"), [(1.5, '"start_date" stands for midnight'), (48, "")])
def test_a_day_with_a_duration(draft, hours, guess):
    found = draft(lambda life: {"start_date": "2026-03-14", "duration_hours": hours}, timezone="UTC")
    assert found["guessed"] == guess


def test_a_duration_of_hours_or_minutes_is_explained(draft):
    with pytest.raises(OccupancyError, match="such as 4:10, which may be hours or minutes"):
        draft(lambda life: {"start": iso(life.start), "duration": "4:10"})


def test_the_requests_of_a_pod_are_a_level_unless_it_has_several(draft):
    def pod(*cpus):
        containers = [{"requests": {"cpu": cpu}} for cpu in cpus]
        return lambda life: {"start": iso(life.start), "end": iso(life.end), "containers": containers}

    assert list(draft(pod("500m"))["fields"].values()) == ["number(`containers.requests.cpu`)"]
    assert list(draft(pod("500m"))["metrics"]) == ["concurrent", "claimed.Cpus"]
    assert list(draft(pod("500m", "1"))["metrics"]) == ["concurrent"]


def test_an_id_that_a_few_records_share_is_no_identity(draft):
    def tell(life):
        tasks = range(1 + (life.n % 3000 == 0))
        return [{"job_id": life.n, "task": n, "start": life.start, "end": life.end + n} for n in tasks]

    found = draft(tell, [Life(n, T0 + n, 60) for n in range(6000)])
    assert (found.get("identity"), found["guessed"]) == (None, "each document is a record")


def test_documents_with_no_times_at_all_are_passed_over(draft):
    def tell(life):
        return {"start": iso(life.start), "end": iso(life.end)} if life.n % 9 else {"state": "skipped"}

    assert draft(tell)["where"] == "start or end"


def test_events_with_more_than_one_beginning_or_ending(draft):
    def task(life):
        queued = {"time": iso(life.start - 5), "action": "received", "task_id": life.n}
        return [queued, *events(life, "started", "finished" if life.n % 6 else "failed", task_id=life.n)]

    def container(life):
        whole = Life(life.n, life.start - 9, life.seconds + 99)
        return events(life, "start", "die", id=life.n) + events(whole, "create", "destroy", id=life.n)

    found = draft(task, running="1d")
    assert found["closes"] == "action == 'finished' or action == 'failed'"
    assert "'failed'" in found["guessed"]
    assert "'create' or action == 'start'" in draft(container, identity=["id"])["guessed"]


def test_values_and_names_stay_text(draft):
    opening = "log in' or 1\n[peaks]"
    found = draft(lambda life: events(life, opening, "log out", **{'session "id': life.n}))
    assert (found["opens"], found["identity"]) == ("action == 'log in'' or 1\n[peaks]'", ['session "id'])


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"start": "begn"}, 'Did you mean "began"'),
        ({"start": "ended", "end": "began"}, "end before they start"),
        ({"start": "site", "end": "ended"}, "no lifetime with --start site"),
        ({"start": "began", "end": "ended", "duration": "1h"}, "only two"),
        ({"duration": "20m"}, "other half"),
        ({"duration_unit": "weeks"}, "is unknown"),
        ({"opens": "site == 'A'"}, "go together"),
        ({"opens": "site = 'A'", "closes": "1"}, "write == to compare"),
        ({"opens": "site > 1", "closes": "1", "lasts": "1h"}, "one kind"),
        ({"time": "site", "lasts": "1h"}, "holds no times"),
        ({"identity": ["sight"]}, 'has "sight"'),
        ({"timezone": "Paris"}, "Europe/Paris"),
        ({"running": "always"}, '--running "always"'),
        ({"lasts": "5"}, '--lasts "5" has no unit'),
    ],
)
def test_a_wrong_answer_is_explained(draft, answers, cause):
    with pytest.raises(UsageError, match=cause):
        draft(lambda life: {"began": iso(life.start), "ended": iso(life.end), "site": "A"}, **answers)


def test_times_of_no_calendar_are_refused(draft):
    with pytest.raises(OccupancyError, match="no number since 1970: first_switched, last_switched"):
        draft(lambda life: {"first_switched": 5000, "last_switched": 5000 + life.seconds})
