"""A draft runs as it is, and its guesses are those that a person would make."""

import tomllib

import pytest

from tests.profile.support import rolled_up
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
