"""Small files that could give a wrong number in silence. Each stands for a kind of fault."""

import itertools
from datetime import datetime

import pytest

from etl.sources.slurm import doubts
from tests.sources.slurm.support import CAPTURES, CASES, HOUR, convert, totals
from tests.support.command import occupancy


def case(name, **form):
    return convert((CASES / name).read_text(), **form)


def edited(name, old, new, **form):
    text = (CASES / name).read_text()
    assert old in text
    return convert(text.replace(old, new), **form)


@pytest.mark.parametrize("names", list(itertools.permutations(["newer.sacct", "older.sacct"])))
@pytest.mark.parametrize("at_once", [True, False])
def test_an_older_account_never_replaces_a_newer_one(server, names, at_once):
    index, paths = server.name("spans"), [CASES / name for name in names]
    for files in [paths] if at_once else [[path] for path in paths]:
        occupancy("collect", "slurm", "-o", server.target(index), "--file", *files)
    stored = totals(server.documents(index).values())
    assert (stored["claimed.total.Cpus"], stored["claimed.finished.Cpus"]) == (40 * HOUR, 40 * HOUR)


def test_a_runaway_job_counts_up_to_its_limit():
    found = case("runaway.sacct")
    assert (found.hours(), found.doubts) == (1536, {doubts.RUNAWAY: 1})


def test_an_elapsed_that_disagrees_suggests_the_zone():
    found = case("elapsed-disagrees.sacct")
    assert (found.hours(), found.doubts) == (12, {doubts.CLOCK_CHANGE: 1})
    found = case("elapsed-disagrees.sacct", zone="Europe/Berlin")
    assert (found.hours(), found.doubts) == (12, {})
    assert edited("elapsed-disagrees.sacct", "03:00:00", "09:00:00").doubts == {doubts.ELAPSED_DISAGREES: 1}


def test_an_impossible_cpu_time_is_unknown():
    found = case("impossible-cpu.sacct")
    assert found.doubts == {doubts.IMPOSSIBLE_CPU_TIME: 1}
    assert "used.Cpus" not in found.spans[0]


@pytest.mark.parametrize("gres", ["gpu:2", "gpu:a100:2", "gpu:v100:1,gpu:a100:1"])
def test_gpus_from_the_column_of_older_versions(gres):
    assert edited("gres.sacct", "gpu:2", gres).hours("claimed.total.GPUs") == 2


def test_one_tasks_memory_is_not_taken_for_the_jobs():
    found = case("no-ntasks.sacct")
    assert found.doubts == {doubts.ONE_TASKS_MEMORY: 1}
    assert "used.Memory" not in found.spans[0]


def test_commas_inside_a_cell_of_a_file_with_commas():
    (span,) = case("comma-delimiter.csv").spans
    assert (span["claimed.total.GPUs"], span["claimed.total.Memory"]) == (2, 8192)


def test_fixed_width():
    assert case("fixed-width.sacct").hours() == 4


def test_one_date_settles_the_order_for_the_whole_file():
    starts = [span["start"][:10] for span in case("spreadsheet-dates.csv").spans]
    assert starts == ["2026-03-02", "2026-03-14"]
    assert edited("spreadsheet-dates.csv", "14.03", "04.03").unreadable == 2
    found = edited("spreadsheet-dates.csv", "14.03", "04.03", date_order="mdy")
    assert [span["start"][:10] for span in found.spans] == ["2026-02-03", "2026-04-03"]


@pytest.fixture
def figures(slurm, jobinfo):
    def of(path, id):
        header, *lines = (line.split("|") for line in path.read_text().splitlines())
        rows = [dict(zip(header, line, strict=True)) for line in lines]
        slurm.set(sacct=[as_sacct_is_asked(row) for row in rows])
        return jobinfo("--json", id).rows[0], jobinfo(id).out

    return of


def as_sacct_is_asked(row):
    seconds = {name: epoch(row[name]) for name in ("Submit", "Start", "End")}
    return row | seconds | {"JobIDRaw": row["JobID"], "ElapsedRaw": seconds["End"] - seconds["Start"]}


def epoch(text):
    return int(datetime.fromisoformat(f"{text}Z").timestamp())


def test_steps_on_different_nodes_run_at_once(figures):
    assert case("mpirun.sacct").spans[0]["used.Memory"] == 80 * 1024
    job, text = figures(CASES / "mpirun.sacct", 70)
    assert job["memory_used_bytes"] == 80 * 2**30
    assert "--cpus-per-task" not in text


def test_a_step_that_ran_out_of_memory_is_named_and_gets_more(figures):
    job, text = figures(CASES / "step-out-of-memory.sacct", 71)
    assert "Step 0 ran out of memory" in text
    assert job["suggestion"]["mem"] == "16G"
    assert "unused-memory" not in [hint["code"] for hint in job["hints"]]


def test_both_shapes_as_a_real_cluster_gives_them(figures):
    path = CAPTURES / "24.11/sacct-steps.psv"
    assert figures(path, 1)[0]["memory_used_bytes"] == 230838272 + 218914816
    job, text = figures(path, 34)
    assert "killed step 0" in text
    assert not (job["suggestion"] or {}).get("mem")


def test_an_impossible_cpu_time_has_no_efficiency(figures):
    job, text = figures(CASES / "impossible-cpu.sacct", 72)
    assert job["cpu_efficiency_percent"] is None
    assert "cannot have used 96 CPUs" in text
