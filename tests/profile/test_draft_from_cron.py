"""A draft stays exact from cron, and raises no alarm, while records are updated in place or arrive late."""

import random
import tomllib

import pytest

from tests.profile.feeders import iso
from tests.support.cron import HOUR, MIDNIGHT, Cron

TICKS = [6 * HOUR, 8 * HOUR, 10 * HOUR, 16 * HOUR]
_rng = random.Random(5)
LIVES = [(n, _rng.randrange(9 * HOUR), 60 * _rng.randrange(10, 200)) for n in range(60)]


def at(seconds):
    return iso(MIDNIGHT + seconds)


def session(n, start, end, now):
    """It is seen again until it is over, and its bytes grow unevenly."""
    seen = min(end, now)
    state = "active" if now < end else "closed"
    return {
        "first_seen": at(start),
        "last_seen": at(seen),
        "state": state,
        "bytes": (seen - start) ** 0.5 + 0.5,
    }


def ticket(n, start, end, now):
    """It changes hands, and its closing is delivered an hour late."""
    is_closed = end + HOUR <= now
    hands = {"status": "closed" if is_closed else "open", "team": "ab"[(n + now // HOUR // 2) % 2]}
    return {"created_at": at(start), "closed_at": at(end) if is_closed else None, **hands}


def call(n, start, end, now):
    """It is delivered when it is over, and some calls are hours late."""
    is_delivered = end + n % 4 * HOUR <= now
    return (
        {"start": at(start), "seconds": end - start, "trunk": "ab"[n % 2], "bytes": 9}
        if is_delivered
        else None
    )


def booking(n, start, end, now):
    """It is booked for longer than it is used, and is cut short an hour later."""
    booked = end if end + HOUR <= now else end + 2 * HOUR
    return {"start": at(start), "end": at(booked), "room": "ab"[n % 2], "guests": 2}


def flow(n, start, end, now):
    """Each report is a document of its own."""
    times = [time for time in [*range(start + 1200, end, 1200), end] if time <= now]
    return [
        {"flow_id": f"f{n}", "start": at(start), "end": at(time), "bytes": (time - start) ** 2}
        for time in times
    ]


def login(n, start, end, now):
    """Some events come three hours late."""
    told = [(start, "login", 3 * HOUR * (n % 7 == 0)), (end, "logout", 3 * HOUR * (n % 5 == 0))]
    return [
        {"time": at(time), "action": action, "session": f"s{n}", "gateway": "ab"[n % 2]}
        if time + late <= now
        else None
        for time, action, late in told
    ]


@pytest.mark.parametrize("tell", [session, ticket, call, booking, flow, login])
def test_the_last_run_has_the_whole_truth(server, tmp_path, tell):
    cron = Cron(server, tmp_path / "draft.toml", after="1d")
    source = cron.source = cron.index()
    for cron.now in TICKS:
        told = {
            n: tell(n, start, start + seconds, cron.now) for n, start, seconds in LIVES if start <= cron.now
        }
        lists = {n: found if isinstance(found, list) else [found] for n, found in told.items()}
        cron.add({f"{n}-{place}": one for n in lists for place, one in enumerate(lists[n]) if one})
        if cron.now == TICKS[0]:
            cron.profile.write_text(cron.command("profile", "draft", "-i", source).out)
        if "collect" in (settings := tomllib.loads(cron.profile.read_text())):
            cron.source = server.name_as(f"{source}_records")
            server.name_as(f"{cron.source}_notes")
            cron.command("collect", "records", f"--profile={cron.profile}", "-o", cron.source, "--after=1d")
        cron.run("summarize")
    assert "guessed" not in settings
    assert cron.hours("concurrent") == pytest.approx(sum(seconds for _, _, seconds in LIVES) / HOUR)
    assert cron.total("started") == len(LIVES)
    if "bytes" in settings.get("totals", ()):
        last = [found[-1]["bytes"] for found in lists.values()]
        assert cron.total("bytes") == pytest.approx(sum(last))
