"""`collect slurm`, on replayed commands."""

import random
import re
import time

import pytest

from etl.sources.findings import Findings
from etl.sources.slurm import doubts
from etl.sources.slurm.capacity import offers
from etl.sources.slurm.collect import Collection, slices
from etl.sources.slurm.commands import Event, Slurm
from etl.sources.slurm.conversion import Conversion
from etl.sources.slurm.values import Tres
from etl.timetext import format_instant
from tests.sources.slurm.support import DAY, HOUR, T0, VERSIONS, captured, event, job, step, totals
from tests.support.command import occupancy


@pytest.fixture
def gather(slurm, monkeypatch):
    monkeypatch.setenv("PATH", slurm.env["PATH"])

    def run(after, before, length=DAY, now=T0 + 9 * DAY, waits=False):
        run.findings = Findings()
        conversion = Conversion(run.findings, with_waits=waits)
        spans = list(Collection(Slurm(120), slices(after, before, length, now), now, conversion).spans())
        assert len({span.id for span in spans}) == len(spans)
        return {span.id: span.document() for span in spans}

    return run


@pytest.fixture
def store(slurm, server):
    """Collects into one index, and returns its documents."""
    name = server.name("spans")

    def run(*arguments, code=0):
        run.result = occupancy(
            "collect", "slurm", "-o", server.target(name), *arguments, env=slurm.env, code=code
        )
        return server.documents(name)

    return run


@pytest.fixture
def hour():
    """A whole hour, ten to eleven hours ago."""
    return int(time.time()) // HOUR * HOUR - 10 * HOUR


@pytest.mark.parametrize(("version", "end"), [("22.05", 1798186560), ("24.11", 1798187100)])
def test_a_captured_cluster_equals_sreport(slurm, gather, version, end):
    events = [
        event(row["TimeStart"], row["TimeEnd"], row["NodeName"], row["TRES"])
        for row in captured(version, "sacctmgr-event.psv")
    ]
    jobs = [
        row | {"JobID": row["JobIDRaw"], "Submit": row["Start"]}
        for row in captured(version, "sreport-jobs.psv")
    ]
    slurm.set(events=events, sacct=jobs)
    found = totals(gather(end - HOUR, end, now=end).values())
    for row, name in zip(
        captured(version, "sreport-utilization.psv"), ["Cpus", "Memory", "GPUs"], strict=True
    ):
        assert found[f"offered.{name}"] == int(row["Reported"]) - int(row["Down"])
        assert found[f"claimed.total.{name}"] == pytest.approx(int(row["Allocated"]))


@pytest.mark.parametrize("version", VERSIONS)
def test_each_run_of_a_requeued_job_is_a_span(slurm, gather, version):
    rows = captured(version, "sacct-D-after-node-fail.psv")
    slurm.set(sacct=rows)
    start = int(rows[0]["Start"])
    failed, running = gather(start, start + HOUR, now=start + HOUR).values()
    assert (failed["claimed.evicted.Cpus"], running["claimed.running.Cpus"]) == (2, 2)
    assert failed["end"] <= running["start"]


def test_windows_and_slices_do_not_change_the_spans(slurm, gather):
    slurm.set(
        events=[event(T0 + 60), event(T0 + HOUR - 10, T0 + 2 * HOUR + 10, "node1", "cpu=4,gres/gpu=2")],
        sacct=[
            job(1, T0 + 100, 3 * HOUR, cpus=4, TotalCPU="01:00:00"),
            step("1.0", T0 + 100, 600, cpu=1200, mem="900M"),
            step("1.1", T0 + 3 * HOUR, 100, cpu=2400),
            job(2, T0 + HOUR, 0),
            job(3, T0 + 100, HOUR - 100),
            job(4, T0 + 2 * HOUR + 5, 60, Submit=T0),
        ],
    )
    whole = gather(T0, T0 + 4 * HOUR)
    assert gather(T0, T0 + 4 * HOUR, HOUR) == whole
    assert gather(T0 + 5000, T0 + 4 * HOUR) | gather(T0 + 7, T0 + 3000) == whole
    found = totals(whole.values())
    assert found["used.Cpus"] == pytest.approx(3600)
    assert found["claimed.total.Cpus"] == 4 * 3 * HOUR + HOUR - 100 + 60
    assert found["offered.Cpus"] == 16 * (4 * HOUR - 60) - 4 * (HOUR + 20)
    assert {span["job"] for span in gather(T0 + HOUR + 1, T0 + 2 * HOUR).values() if "job" in span} == {
        "1",
        "2",
        "3",
    }


@pytest.mark.parametrize("seed", range(20))
def test_capacity_equals_a_count_of_each_second(seed):
    pick = random.Random(seed)
    growth = pick.randrange(1, 2 * HOUR)
    events = [Event("lab", "", -5, growth, Tres(cpus=40)), Event("lab", "", growth, None, Tres(cpus=48))]
    for _ in range(12):
        start = pick.randrange(-100, 2 * HOUR)
        end = pick.choice([None, start + 200, start + pick.randrange(101, HOUR)])
        events.append(Event("lab", f"node{pick.randrange(5)}", start, end, Tres(cpus=8)))
    pick.shuffle(events)
    spans = list(offers(events, 0, 2 * HOUR, None))
    levels = [span.amounts["offered.Cpus"] for span in spans for _ in range(span.start, span.end)]
    assert levels == [
        (40 if second < growth else 48)
        - 8 * len({e.node for e in events if e.node and e.start <= second < (e.end or 1e9)})
        for second in range(2 * HOUR)
    ]


def test_a_suspended_job_keeps_its_memory_and_gpus_but_not_its_cpus(slurm, gather):
    slurm.set(sacct=[job(1, ElapsedRaw=400, Suspended="00:03:20", AllocTRES="cpu=3,mem=10M,gres/gpu=1")])
    found = totals(gather(T0, T0 + HOUR).values())
    assert [found[f"claimed.total.{name}"] for name in ("Cpus", "Memory", "GPUs")] == [1200, 6000, 600]


def test_runs_that_share_an_id_or_a_start_stay_apart(slurm, gather):
    slurm.set(sacct=[job(1, T0, 0, "REQUEUED"), job(1, T0, 60), job(1, T0 + 400 * DAY, 30)])
    spans = gather(T0, T0 + 401 * DAY, 100 * DAY, now=T0 + 500 * DAY)
    assert (len(spans), totals(spans.values())["claimed.total.Cpus"]) == (3, 90)


def test_a_runaway_job_counts_only_up_to_its_limit(slurm, hour):
    slurm.set(sacct=[job(7, hour - 5 * DAY, 5 * DAY, "RUNNING", Timelimit="02:00:00")])
    result = occupancy("collect", "slurm", "-y", env=slurm.env)
    assert totals(result.rows)["claimed.total.Cpus"] == 2 * HOUR
    assert "runawayjobs" in result.err
    assert "shows no capacity" in result.err


def test_collecting_twice_changes_nothing_and_a_dry_run_prints_the_same(slurm, store, hour):
    slurm.set(events=[event(hour)], sacct=[job(1, hour + 5), step("1.batch", hour + 5, cpu=60)])
    window = [
        "--after",
        time.strftime("%F %T", time.gmtime(hour)),
        "--before",
        time.strftime("%F %T", time.gmtime(hour + 99)),
    ]
    first = store(*window)
    assert len(first) == 3
    assert store(*window) == first
    printed = occupancy("collect", "slurm", "-y", *window, env=slurm.env).rows
    assert {row.pop("_id"): row for row in printed if row.pop("_index") == "occupancy_spans"} == first


LATER = {
    "ends": (lambda t: [job(1, t, 900, cpus=4)], {"finished": 3600}),
    "is requeued": (
        lambda t: [job(1, t, 700, "REQUEUED", 4), job(1, t + 900, 100, cpus=4)],
        {"evicted": 2800, "finished": 400},
    ),
    "shrinks": (
        lambda t: [job(1, t, 700, "RESIZING", 4), job(1, t, 1000, "FAILED", 1, Submit=t + 700)],
        {"finished": 2800, "failed": 300},
    ),
    "is suspended": (lambda t: [job(1, t, 900, cpus=4, ElapsedRaw=650)], {"finished": 2600}),
    "gets a later start": (lambda t: [job(1, t + 120, 900, cpus=4, Submit=t)], {"finished": 3600}),
    "is closed as a runaway": (lambda t: [job(1, t, 0, cpus=4)], {}),
    "is purged": (lambda t: [], {"running": 2400}),
}


@pytest.mark.parametrize("change", LATER)
def test_a_running_span_is_settled_even_outside_the_window(slurm, store, hour, change):
    rows, expected = LATER[change]
    slurm.set(events=[event(hour)], sacct=[job(1, hour, 600, "RUNNING", 4)])
    assert totals(store("--after", "12h").values())["claimed.running.Cpus"] == 2400
    slurm.set(sacct=rows(hour))
    found = totals(store("--after", "1h").values())
    claims = {
        name.split(".")[1]: amount
        for name, amount in found.items()
        if name.startswith("claimed") and name.endswith("Cpus") and amount
    }
    assert claims.pop("total", 0) == pytest.approx(sum(expected.values()))
    assert claims == pytest.approx(expected)


def test_downtime_that_is_recorded_or_restated_later_corrects_the_capacity(slurm, store, hour):
    def offered(*downtime):
        slurm.set(events=[event(hour), *(event(hour + a, hour + b, "node1", "cpu=4") for a, b in downtime)])
        return totals(store("--after", "12h").values(), hour, hour + 2 * HOUR)["offered.Cpus"]

    assert offered() == 16 * 2 * HOUR
    assert offered((100, 4000)) == 16 * 2 * HOUR - 4 * 3900
    assert offered((50, 200)) == 16 * 2 * HOUR - 4 * 150
    # Spans outlive events that Slurm has purged.
    slurm.set(events=[event(hour + 2 * HOUR)])
    assert (
        totals(store("--after", "12h").values(), hour, hour + 2 * HOUR)["offered.Cpus"]
        == 16 * 2 * HOUR - 4 * 150
    )


def test_a_hole_since_the_last_collection_needs_a_person(slurm, store, hour):
    slurm.set(events=[event(hour)])
    end = time.strftime("%FT%T", time.gmtime(hour + HOUR))
    store("--after", "12h", "--before", end)
    store("--after", "1h", code=3)
    assert f"--after {end}" in store.result.err
    assert totals(store("--after", end).values(), hour, hour + 10 * HOUR)["offered.Cpus"] == 16 * 10 * HOUR


def test_a_backfill_that_fails_midway_has_no_capacity_without_jobs_and_is_noticed(slurm, store, hour):
    slurm.set(events=[event(hour)], sacct=[job(n, hour + n * HOUR + 5) for n in range(1, 5)])
    store("--after", "1h")
    slurm.set(failures=[{"program": "sacct", "argument": format_instant(hour + 3 * HOUR), "says": "lost"}])
    stored = store("--after", format_instant(hour), "--slice", "1h", code=1).values()
    so_far = totals(stored, hour, hour + 8 * HOUR)
    assert (so_far["offered.Cpus"], so_far["claimed.total.Cpus"]) == (16 * 2 * HOUR, 600)
    slurm.set(failures=[])
    store("--after", "1h", code=3)
    (repair,) = re.findall(r"run this once with (.*)", store.result.err)
    store(*repair.split())
    whole = totals(store("--after", "1h").values(), hour, hour + 8 * HOUR)
    assert (whole["offered.Cpus"], whole["claimed.total.Cpus"]) == (16 * 8 * HOUR, 2400)


def test_sacct_is_never_asked_for_more_than_a_slice(slurm, gather):
    gather(T0, T0 + 2 * DAY)
    asked = [[call[call.index(edge) + 1] for edge in ("-S", "-E")] for call in slurm.calls("sacct")]
    assert asked == [[format_instant(T0 + n * DAY) for n in days] for days in ((0, 1), (1, 2))]


def test_private_events_cost_only_the_capacity(slurm, hour):
    refusal = {
        "program": "sacctmgr",
        "argument": "event",
        "says": "sacctmgr: error: Access/permission denied",
    }
    slurm.set(events=[event(hour)], sacct=[job(1, hour)], failures=[refusal])
    result = occupancy("collect", "slurm", "-y", env=slurm.env)
    assert [row["job"] for row in result.rows] == ["1"]
    assert result.err.count("PrivateData=events") == 1


def test_a_live_collection_passes_the_same_checks_as_a_file(slurm, gather):
    slurm.set(
        sacct=[
            *(job(1, T0 + 9), step("1.0", T0 + 9, cpu=90_000)),
            job(2, T0, ElapsedRaw=900),
            job(3, T0, NCPUS=0, AllocTRES=""),
            job(4, T0, state="CANCELLED", NodeList="None assigned"),
        ]
    )
    gather(T0, T0 + HOUR)
    kinds = (doubts.IMPOSSIBLE_CPU_TIME, doubts.ELAPSED_DISAGREES, doubts.LEFT_OUT)
    assert gather.findings.doubts == dict.fromkeys(kinds, 1)
    assert gather.findings.jobs == {"ran": 2, "could not be used": 1, "never started": 1}


def pending(id, submit, **more):
    unknown = {"Start": "Unknown", "End": "Unknown", "AllocTRES": "", "NodeList": "None assigned"}
    return job(id, submit, 0, "PENDING", Eligible=submit, ReqTRES="cpu=1,mem=1G") | unknown | more


def test_waits_are_the_same_in_any_slices_and_only_on_request(slurm, gather):
    late = job(1, T0 + 2 * HOUR + 5, Submit=T0, Eligible=T0 + 5)
    slurm.set(sacct=[late, pending("2_[1-3]", T0 + HOUR), pending(3, T0, Eligible="Unknown")])
    whole = gather(T0, T0 + 3 * HOUR, now=T0 + 4 * HOUR, waits=True)
    assert gather(T0, T0 + 3 * HOUR, HOUR, now=T0 + 4 * HOUR, waits=True) == whole
    assert gather.findings.jobs == {"ran": 1, "still waiting": 4}
    assert totals(whole.values())["waiting.Cpus"] == 2 * HOUR + 3 * 3 * HOUR
    assert [span["job"] for span in gather(T0, T0 + 3 * HOUR).values()] == ["1"]


def test_a_pending_wait_is_settled_even_outside_the_window(slurm, store, hour):
    slurm.set(events=[event(hour)], sacct=[pending("7_[1-3]", hour), pending(8, hour)])
    store("--waiting", "--after", "12h")
    slurm.set(
        sacct=[
            job("7_1", hour + 60, Submit=hour, Eligible=hour),
            pending("7_[2-3]", hour, State="CANCELLED by 7", End=hour + 90),
            pending(8, hour, Eligible="Unknown", End="Unknown"),
        ]
    )
    waits = [span for span in store("--waiting", "--after", "1h").values() if "wait" in span]
    assert {span["job"]: (span["wait"], totals([span])["waiting.Cpus"]) for span in waits} == {
        "7_1": ("started", 60),
        "7_2": ("withdrawn", 90),
        "7_3": ("withdrawn", 90),
    }


DOWN = "import sys; sys.exit('sacct: error: Problem talking to the database: Connection refused')"


@pytest.mark.parametrize(
    ("source", "arguments", "says"),
    [
        (None, [], "cannot run sacct: No such file"),
        (DOWN, [], "Check that slurmdbd is running"),
        ("import sys; sys.exit('Slurm accounting storage is disabled')", [], "AccountingStorageType"),
        ("import time; time.sleep(600)", ["--timeout", "3s"], "did not answer within 3s"),
        ("import sys; print('1' + sys.argv[-3].split('=')[1])", [], "ends within a record"),
    ],
    ids=["missing", "slurmdbd down", "no accounting", "hung", "cut short"],
)
def test_a_failing_sacct(slurm, source, arguments, says):
    slurm.replace("sacct", source) if source else (slurm.folder / "sacct").unlink()
    assert says in occupancy("collect", "slurm", "-y", *arguments, env=slurm.env, code=1).err


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--slice", "20m"], "whole number of hours"),
        (["--slice", "1h", "--after", "1990-01-01"], "the limit is 100,000"),
        (["--after", "2099-01-01", "--before", "2099-02-01"], "in the future"),
        (["--timezone", "Europe/Berlin"], "is for --file"),
        (["--date-order", "dmy"], "--date-order is for --file"),
        (["jobs.txt"], "A file goes after --file"),
        (["--cluster", "other; id"], 'no cluster "other; id"'),
    ],
)
def test_refusals(slurm, arguments, says):
    assert says in occupancy("collect", "slurm", "-y", *arguments, env=slurm.env, code=2).err
    assert not slurm.calls("sacct")
