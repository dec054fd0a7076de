"""A draft runs as it is, and its guesses are those that a person would make."""

import re
import tomllib

import pytest

from tests.profile.feeders import CHICAGO, DATE, iso, local, shipped
from tests.profile.support import Drafted, in_index, rolled_up
from tests.support.command import occupancy
from tests.support.glideins import HOUR, T0, glidein
from tests.support.oracle import stamp
from tests.support.proxy import always, assert_fired, engine_error

LIFETIME = ("start", "end", "duration", "time_unit", "duration_unit")


def draft(server, records, *flags, code=0):
    index = server.load(server.create(), records)
    return index, occupancy("profile", "draft", "-i", server.target(index), *flags, code=code)


@pytest.mark.parametrize(
    ("times", "lifetime"),
    [
        (
            lambda start: {"opened_at": stamp(start), "closed_at": stamp(start + 90)},
            {"start": "opened_at", "end": "closed_at"},
        ),
        (
            lambda start: {"answered": stamp(start), "billsec": 90},
            {"start": "answered", "duration": "billsec", "duration_unit": "s"},
        ),
        (
            lambda start: {"startTime": start * 1000, "endTime": (start + 90) * 1000},
            {"start": "startTime", "end": "endTime", "time_unit": "ms"},
        ),
        (
            lambda start: {"finished": stamp(start + 90), "took_ms": 90_000},
            {"end": "finished", "duration": "took_ms", "duration_unit": "ms"},
        ),
    ],
    ids=["two dates", "a duration", "epoch numbers", "an end and milliseconds"],
)
def test_the_lifetime_keys_and_amounts(server, tmp_path, times, lifetime):
    records = [
        times(T0 + 7 * n) | {"trunk": f"T{n % 3}", "session": f"s{n}", "bytes": 10, "channels": 2, "port": n}
        for n in range(300)
    ]
    index, result = draft(server, records)
    settings = tomllib.loads(result.out)
    assert {name: settings[name] for name in LIFETIME if name in settings} == lifetime
    assert settings["group_by"] == ["trunk"]
    assert (set(settings["totals"]), set(settings["metrics"])) == ({"bytes"}, {"concurrent", "channels"})
    assert "Expect about 24 rows per day" in " ".join(result.out.replace("#", "").split())

    (tmp_path / "draft.toml").write_text(result.out)
    totals = rolled_up(server, index, tmp_path / "draft.toml", T0, T0 + HOUR)[()]
    assert [totals[name] for name in ("bytes", "channels", "started")] == pytest.approx([3000, 54_000, 300])


def test_a_built_in_profile_is_named_and_extended(server):
    _, result = draft(server, [glidein(T0, T0 + 60, TotalMemory=1)], "--by=site")
    assert "The built-in profile glidein fits" in result.out
    assert [tomllib.loads(result.out)[name] for name in ("extends", "group_by")] == ["glidein", ["site"]]


def test_names_from_the_index_stay_text(server):
    record = {"start": stamp(T0), "end": stamp(T0 + 60), "count": "a", 'x"\n[peaks]\ny bytes': 1}
    settings = tomllib.loads(draft(server, [record], "--by=count")[1].out)
    assert settings["fields"] == {"record_count": "`count`"}
    assert list(settings["peaks"]) == ["peak_concurrent"]


@pytest.mark.parametrize(
    ("record", "flags", "code", "message"),
    [
        ({"created": stamp(T0), "size": 1}, [], 1, "no two fields look like"),
        ({"start": stamp(T0), "end": stamp(T0 + 1), "site": "A"}, ["--by=sites"], 2, 'Did you mean "site"'),
    ],
)
def test_what_cannot_be_drafted_is_explained(server, record, flags, code, message):
    _, result = draft(server, [record], *flags, code=code)
    assert message in result.err
    assert result.out == ""


def test_a_start_that_some_records_lack_gets_a_fallback_and_the_rest_are_counted(server):
    dialled = {"dialled": stamp(T0), "billsec": 60}
    _, result = draft(server, [dialled | {"answered": stamp(T0 + 5)}] * 8 + [dialled] * 2 + [{"billsec": 1}])
    assert tomllib.loads(result.out)["start"] == ["answered", "dialled"]
    assert "1 of the sampled records have no such lifetime" in result.out


def test_a_draft_needs_no_sequence_numbers(server, proxy):
    index = server.load(
        server.create(), [{"began": "2026-03-01T10:00:00", "ended": "2026-03-01T11:00:00"}] * 9
    )
    usual = occupancy("profile", "draft", "-a", server.url, "-i", index).out
    proxy.rule = always(
        lambda request: b"_seq_no" in request.body, engine_error(400, "query_shard_exception")
    )
    assert occupancy("profile", "draft", "-a", proxy.url, "-i", index).out == usual
    assert_fired(proxy.rule)


def hours(draft, metric="concurrent"):
    return draft.totals(T0 - 4 * HOUR, T0 + 4 * HOUR)[metric] / HOUR


def test_thousands_of_unused_fields_hide_nothing(server, tmp_path):
    mapping = {f"a{n // 50}.f{n}": {"type": "keyword"} for n in range(2600)}
    record = {"vpn": {"start": iso(T0), "end": iso(T0 + HOUR)}, "event": shipped(T0)}
    source = in_index(server, [record] * 3, mapping, **{"mapping.total_fields.limit": 3000})
    draft = Drafted(server, tmp_path, source)
    assert (draft.asks, hours(draft)) == (False, pytest.approx(3))


def test_an_event_lies_at_its_timestamp_and_not_where_it_was_shipped(server, tmp_path):
    record = {"@timestamp": iso(T0), "event": {"duration": 600 * 10**9, **shipped(T0)}}
    draft = Drafted(server, tmp_path, in_index(server, [record]))
    assert (draft.asks, hours(draft)) == (False, pytest.approx(1 / 6))
    assert [row["timestamp"] for row in server.documents(draft.output).values()] == [stamp(T0)]


def test_a_sample_holds_for_its_period(server, tmp_path):
    sample = {
        "metricset": {"period": 1_200_000},
        "event": {"duration": 8 * 10**6},
        "system": {"cpu": {"cores": 2}},
    }
    source = in_index(server, [sample | {"@timestamp": iso(T0 + 1200 * n)} for n in range(3)])
    draft = Drafted(server, tmp_path, source)
    assert (draft.asks, hours(draft, "claimed.Cpus")) == (False, pytest.approx(2))


@pytest.mark.parametrize(
    ("times", "mapping", "flags", "asks"),
    [
        ({"period": {"gte": iso(T0), "lte": iso(T0 + HOUR)}}, {"period": {"type": "date_range"}}, [], False),
        ({"start": local(T0), "duration": "01:00:00"}, None, [f"--timezone={CHICAGO}"], False),
        ({"start": local(T0).replace(" ", "T"), "seconds": 3600}, None, [f"--timezone={CHICAGO}"], False),
        ({"start": str(T0), "end": str(T0 + HOUR)}, None, [], False),
        ({"time": iso(T0)}, None, ["--start=time", "--duration=1h"], False),
        ({"start": T0, "end": T0 + HOUR}, {"start": DATE, "end": DATE}, [], True),
        (
            {"@timestamp": iso(T0 + HOUR), "first_switched": 500_000, "last_switched": 4_100_000},
            {"first_switched": DATE, "last_switched": DATE},
            [],
            True,
        ),
    ],
    ids=[
        "a range",
        "text",
        "a local date",
        "numbers as text",
        "a constant",
        "seconds in a date",
        "uptime in a date",
    ],
)
def test_times_that_a_rollup_cannot_read_as_they_are(server, tmp_path, times, mapping, flags, asks):
    draft = Drafted(server, tmp_path, in_index(server, [times | {"bytes": "5"}], mapping), *flags)
    totals = draft.totals(T0, T0 + HOUR)
    assert (draft.asks, totals["concurrent"], totals["bytes"]) == (
        asks,
        pytest.approx(HOUR),
        pytest.approx(5),
    )


def test_events_are_paired_in_an_index_that_is_far_larger_than_the_sample(server, tmp_path):
    documents = [
        {
            "@timestamp": iso(T0 + n + 600 * place),
            "action": action,
            "session": f"s{n}",
            "log_id": f"{n}{action}",
        }
        for n in range(5000)
        for place, action in enumerate(["connected", "disconnected"])
    ]
    draft = Drafted(server, tmp_path, in_index(server, documents, shards=2))
    assert (draft.asks, draft.settings["identity"]) == (False, ["session"])


def test_every_run_repeats_a_guess_until_its_line_is_deleted(server, tmp_path):
    draft = Drafted(server, tmp_path, in_index(server, [{"start": iso(T0), "duration": 250}]))
    assert "--duration-unit" in draft.err
    run = [
        "summarize",
        "-y",
        "-a",
        server.url,
        f"--profile={draft.path}",
        "--after",
        stamp(T0),
        "--before",
        stamp(T0 + HOUR),
    ]
    assert '"duration" is in seconds' in occupancy(*run).err
    draft.path.write_text(re.sub(r"(?m)^guessed.*\n", "", draft.text))
    assert "warning" not in occupancy(*run).err


def test_files_need_no_cluster_and_may_come_on_standard_input(tmp_path):
    text = f"Calls in March\n\nStart;End;Trunk\n{iso(T0)};{iso(T0 + 60)};north\n"
    (tmp_path / "a.csv").write_text(text)
    for files, stdin in [([tmp_path / "a.csv"] * 2, None), (["-"], text)]:
        drafted = occupancy("profile", "draft", "--file", *files, stdin=stdin)
        assert tomllib.loads(drafted.out)["collect"] == {"start": "Start", "end": "End"}
    assert "--file" in occupancy("profile", "draft", code=2).err


def test_tickets_that_have_been_open_for_months_count(server, tmp_path):
    times = {"created_at": iso(T0 - 2000 * HOUR), "updated_at": iso(T0 - 1999 * HOUR)}
    closed = times | {"closed_at": iso(T0 - 1990 * HOUR), "status": "closed"}
    draft = Drafted(server, tmp_path, in_index(server, [closed] * 6 + [times | {"status": "open"}] * 2))
    assert (draft.asks, hours(draft)) == (False, pytest.approx(2 * 8))
