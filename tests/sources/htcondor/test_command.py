"""`occupancy collect htcondor`, from saved output to a real engine."""

import socket

import pytest

from tests.sources.htcondor.pipeline import assert_within_offer, summarize_and_report
from tests.sources.htcondor.support import (
    CAPTURES,
    EVERY_FATE,
    assert_agrees_with_log,
    captured,
    changed,
    claims,
    cpu_seconds,
    length,
    offers,
    status,
)
from tests.support.command import occupancy

EPOCHS, HISTORY, MACHINES = (
    CAPTURES / f"{name}.json" for name in ("history-epochs", "history", "status-busy")
)
NO_CONFIGURATION = {"CONDOR_CONFIG": "ONLY_ENV"}


def dry_run(*arguments, **more):
    return occupancy("collect", "htcondor", "-y", *arguments, **more)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_from_files_to_a_report(load, server, index):
    load(EPOCHS, MACHINES)
    rows, totals = summarize_and_report(server, index)
    assert sum(totals.values()) == pytest.approx(98)
    assert_agrees_with_log(totals, CAPTURES / "events.log")
    assert_within_offer(rows)


def test_collecting_again_or_from_older_output_writes_nothing(load, server, index, save):
    load(EPOCHS, MACHINES)
    versions = server.versions(index)
    assert len(versions) == 11
    load(EPOCHS, MACHINES)
    running = changed(captured("history-epochs")[0], EpochWriteDate=...)
    load(HISTORY, CAPTURES / "status-idle.json", CAPTURES / "queue-after-evict.json", save([running]))
    assert server.versions(index) == versions


def test_a_machine_that_is_gone_still_gives_its_runs_their_site(load, save):
    load(MACHINES)
    spans = load(save([changed(ad, MachineAttrGLIDEIN_Site0=...) for ad in captured("history-epochs")]))
    assert {(span["site"], span["slot_type"]) for span in spans} == {("LabSite", "GPU")}
    assert length(*offers(spans)) == 55


def test_a_running_span_is_replaced_when_it_ends(load, save):
    ended = captured("history-epochs")[0]
    running = changed(ended, EpochWriteDate=..., ServerTime=ended["EpochWriteDate"] - 2)
    assert cpu_seconds(load(save([running]))) == {"running": 3}
    assert cpu_seconds(load(save([ended]))) == {"finished": 5}


def test_a_run_that_no_file_tells_of_for_a_day_has_ended(load, save):
    running = captured("reruns-queue")[0]
    (slot,) = captured("status-idle")

    def after(hours):
        return save([changed(slot, Name="other", LastHeardFrom=running["ServerTime"] + 3600 * hours)])

    (seen,) = load(save([running]))
    assert claims(load(after(23))) == [seen]
    (lost,) = claims(load(after(25)))
    assert (status(lost), lost["record"], lost["end"]) == ("evicted", "lost", seen["end"])
    (back,) = claims(load(save([changed(running, ServerTime=running["ServerTime"] + 100_000)])))
    assert status(back) == "running"


def test_a_run_that_started_after_before_is_left_running(load):
    running = captured("reruns-queue")[0]
    (seen,) = load([running])
    later = changed(running, ServerTime=running["ServerTime"] + 100_000)
    assert load([later], options=("--before", seen["start"])) == [seen]


def test_pools_are_kept_apart_by_name(load):
    load(EPOCHS)
    spans = load(EPOCHS, options=("--pool-name", "campus"))
    assert sorted(span["pool"] for span in spans) == ["campus"] * 10 + ["htcondor"] * 10


def test_one_bad_file_stores_nothing(load, save):
    assert load(EPOCHS, save('[{"ClusterId": '), code=2) is None


def test_standard_input_and_after():
    rows = dry_run("--file", "-", "--after", "2026-12-25 08:19:10", stdin=EPOCHS.read_text()).rows
    assert [row["job"].split("#")[1] for row in rows] == ["8.0", "9.0"]


def test_before():
    rows = dry_run("--file", EPOCHS, "--before", "2026-12-25 08:18:21").rows
    assert [row["job"].split("#")[1] for row in rows] == ["1.0"]


def test_warnings_name_what_is_missing(save):
    nameless = changed(captured("history")[0], GlobalJobId=..., ClusterId=...)
    result = dry_run("--file", HISTORY, "--file", save([nameless]), code=3)
    assert len(result.rows) == 7
    assert "load condor_history -epochs -json too" in result.err
    assert "ads skipped for want of a usable GlobalJobId: 1" in result.err
    assert "read 9 jobs: 7 ran, 1 " in result.err


def test_several_files_after_one_option_and_gzip():
    result = dry_run("--file", EVERY_FATE / "history.gz", EVERY_FATE / "epoch_history.gz")
    assert "would store 14 spans" in result.err
    assert "read 12 jobs: 10 ran, 1 never started, 1 took no slot" in result.err


def test_files_need_no_bindings_and_a_pool_says_how_to_get_them(tmp_path, closed_port):
    for name in ("htcondor2", "classad2"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    without = {"PYTHONPATH": str(tmp_path)}
    assert len(dry_run("--file", EPOCHS, env=without).rows) == 10
    assert '".[htcondor]"' in dry_run("--file", EVERY_FATE / "history.gz", env=without, code=1).err
    assert '".[htcondor]"' in dry_run("--collector", f"127.0.0.1:{closed_port}", env=without, code=1).err


def test_no_collector_answers(server, index, closed_port):
    arguments = ("-o", server.target(index), "--collector", f"127.0.0.1:{closed_port}")
    result = occupancy("collect", "htcondor", *arguments, env=NO_CONFIGURATION, code=1)
    assert f"the collector 127.0.0.1:{closed_port} did not answer" in result.err
    assert not server.exists(index)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "no collector is known"),
        (("--collector", "http://"), "no URL"),
        (("--file", CAPTURES / "absent.json"), "No such file"),
        (("--file", EPOCHS, "--site-attribute", "a || b"), "not the name of an attribute"),
        (("--file", EPOCHS, "--pool-name", " "), "--pool-name must have"),
        (("--file", EPOCHS, "--after", "2999-01-01"), "in the future"),
        (("--file", EPOCHS, "--after", "1d", "--before", "2d"), "not later than --after"),
    ],
)
def test_bad_usage(arguments, cause):
    assert cause in dry_run(*arguments, env=NO_CONFIGURATION, code=2).err
