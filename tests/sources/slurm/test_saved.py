"""`collect slurm --file`"""

import csv
import io

import pytest

from etl.sources.findings import Findings
from etl.sources.slurm.form import Form
from etl.sources.slurm.saved_text import LONGEST_LINE, SavedText
from tests.sources.slurm.support import CAPTURES, VERSIONS, captured, convert, totals
from tests.support.command import occupancy

HEADER = "JobID|JobName|Partition|State|Start|End|NCPUS|AllocTRES|Comment"
LINES = [
    "1|first|main|COMPLETED|2026-03-21T10:00:00|2026-03-21T11:00:00|4|cpu=4,mem=8G|",
    "2_1|second|gpu|CANCELLED by 7|2026-03-21T10:30:00|2026-03-21T10:45:00|2|cpu=2,gres/gpu=1|note",
]
CLEAN = "\n".join([HEADER, *LINES, ""])


def read(text, **options):
    found = convert(text, **options)
    return found.spans, found.unreadable


def load(tmp_path, text, *arguments, code=0):
    (tmp_path / "saved").write_bytes(text.encode() if isinstance(text, str) else text)
    return occupancy("collect", "slurm", "-y", "--file", tmp_path / "saved", *arguments, code=code)


def through_spreadsheet(**dialect):
    output = io.StringIO()
    csv.writer(output, lineterminator="\n", **dialect).writerows(line.split("|") for line in [HEADER, *LINES])
    return output.getvalue()


def test_a_span_in_full():
    assert read(CLEAN)[0][1] == {
        "source": "slurm",
        "pool": "lab",
        "site": "lab",
        "partition": "gpu",
        "slot_type": "GPU",
        "start": "2026-03-21T10:30:00Z",
        "end": "2026-03-21T10:45:00Z",
        "job": "2_1",
        "state": "CANCELLED",
        "claimed.removed.Cpus": 2,
        "claimed.total.Cpus": 2,
        "claimed.removed.GPUs": 1,
        "claimed.total.GPUs": 1,
    }


@pytest.mark.parametrize(
    ("state", "status"),
    [
        *(("COMPLETED", "finished"), ("RESIZING", "finished"), ("CANCELLED+", "removed")),
        *((state, "evicted") for state in ("PREEMPTED", "REQUEUED", "NODE_FAIL")),
        *((state, "failed") for state in ("FAILED", "TIMEOUT", "OUT_OF_MEMORY", "DEADLINE", "BOOT_FAIL")),
    ],
)
def test_statuses(state, status):
    assert read(CLEAN.replace("COMPLETED", state))[0][0][f"claimed.{status}.Cpus"] == 4


VARIANTS = {
    "header case": CLEAN.replace(HEADER, HEADER.upper()),
    "header with spaces": CLEAN.replace("JobID", "Job ID").replace("NCPUS", "alloc_cpus"),
    "column order": "\n".join("|".join(reversed(line.split("|"))) for line in [HEADER, *LINES]),
    "title and empty rows": "$ sacct -P\nMarch, all users\n\n" + CLEAN.replace("\n", "\n\n||||||||\n"),
    "--parsable": CLEAN.replace("\n", "|\n"),
    "joined files": f"{HEADER}\n{LINES[0]}\n\ufeff{HEADER}\n{LINES[1]}\n",
    "padded cells": CLEAN.replace("|", " | "),
    "commas": through_spreadsheet(),
    "semicolons": through_spreadsheet(delimiter=";"),
    "tabs": through_spreadsheet(delimiter="\t"),
    "all quoted": through_spreadsheet(delimiter="|", quoting=csv.QUOTE_ALL),
    "US dates": CLEAN.replace("2026-03-21T", "3/21/2026 "),
    "dotted dates": CLEAN.replace("2026-03-21T", "21.03.2026 "),
    "offsets": CLEAN.replace("T10:00:00", "T12:00:00+02:00"),
    "epoch": CLEAN.replace("2026-03-21T10:00:00", "1774087200"),
    "state case": CLEAN.replace("COMPLETED", "Completed"),
    "pipes": CLEAN.replace("first", "a|b||c").replace("note", "x|y|"),
    "line breaks": CLEAN.replace("first", "two\n\nlines|☃").replace("second", "\n"),
    "quoted line break": through_spreadsheet().replace("first", '"two\nlines"'),
    "a quote in a name": CLEAN.replace("first", '"first'),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_gives_the_same_spans(name):
    assert read(VARIANTS[name]) == (read(CLEAN)[0], 0)


def test_windows_files_stray_bytes_and_standard_input(tmp_path):
    expected = load(tmp_path, CLEAN).rows
    windows = b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode().replace(b"first", b"gr\xf6\xdfe")
    assert len(expected) == 2
    assert load(tmp_path, windows).rows == expected
    assert occupancy("collect", "slurm", "-y", "--file", "-", stdin=CLEAN).rows == expected


@pytest.mark.parametrize("version", VERSIONS)
def test_captured_names_are_one_field_of_one_record(version):
    with (CAPTURES / version / "sacct-D.psv").open(encoding="utf-8") as file:
        saved = SavedText([file], "saved", Form(), findings := Findings())
        jobs = {run.job.id.job: run for _, run in saved.runs()}
    assert not findings.doubts
    assert [jobs[id].job.name for id in ("8", "20", "21")] == ["a|b größe 作业", "snow☃man", "two\nlines"]
    assert (jobs["8"].job.comment, jobs["8"].job.account, len(jobs["21"].steps)) == ("x|y", "biology", 1)


@pytest.mark.parametrize("version", VERSIONS)
def test_captured_jobs_add_up_to_what_sreport_allocated(version):
    spans, problems = read((CAPTURES / version / "sreport-jobs.psv").read_text())
    expected = {
        row["TRES Name"]: int(row["Allocated"]) for row in captured(version, "sreport-utilization.psv")
    }
    found = totals(spans)
    assert problems == 0
    assert [found[f"claimed.total.{name}"] for name in ("Cpus", "Memory", "GPUs")] == pytest.approx(
        [expected[name] for name in ("cpu", "mem", "gres/gpu")]
    )


def test_used_and_running_from_a_capture():
    spans = {
        span["job"]: span
        for span in read((CAPTURES / "22.05/sacct-D-epoch-noconvert.psv").read_text("utf-8"))[0]
    }
    assert spans["7"]["used.Cpus"] == pytest.approx(2.582 / 14)
    assert spans["7"]["used.Memory"] == 142974976 / 2**20
    # The file says how long the job had run when it was saved, whenever it is loaded.
    assert totals([spans["4"]])["claimed.running.Cpus"] == 2 * 322
    assert not spans.keys() & {"11", "15", "18+0"}


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (LINES[0][:30], "it has 5 of the header's 9 fields"),
        ("slurmdbd: lost connection", "it has 1 of the header's 9 fields"),
        (LINES[0].replace("|4|", "|four|"), 'NCPUS "four" is not a whole number'),
        (LINES[0].replace("T11:", "T09:"), "job 1 ends before it starts"),
        (LINES[0].replace("2026-03-21T11:00:00", "Unknown"), "job 1 has neither an End nor an Elapsed"),
        (LINES[0].replace("1|first", "9.0|first"), "step 9.0 does not follow its job's line"),
        (LINES[0].replace("first", "|" * 5000), "it has 5,009 fields"),
        ("x" * (LONGEST_LINE + 5), "it is longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_reported_by_number_and_the_rest_load(tmp_path, line, says):
    result = load(tmp_path, "\n".join([HEADER, LINES[0], "", line, LINES[1]]), code=3)
    assert f"line 4: {says}" in result.err
    assert "lines that could not be read: 1\n" in result.err
    assert [row["job"] for row in result.rows] == ["1", "2_1"]


@pytest.mark.parametrize(
    ("name", "then", "problems"),
    [
        ("two\nor|three\nlines", "1.batch|FAILED|0|0|1|batch\n", 0),
        ('"two\nlines"', "", 0),
        ("two\nlines", "", 1),
        ("one\n1.batch|FAILED|x|0|1|batch", "1.0|FAILED|0|0|1|step\n", 1),
    ],
)
def test_a_name_that_breaks_in_the_last_column(name, then, problems):
    line = "{}|FAILED|1700000000|1700000009|1|{}\n".format
    spans, found = read("JobID|State|Start|End|NCPUS|JobName\n" + line(1, name) + then + line(2, "next"))
    assert ([span["job"] for span in spans], found) == (["1", "2"], problems)


def test_a_clusters_name_is_one_pool_in_any_case(tmp_path):
    text = CLEAN.replace("Comment", "Cluster").replace("8G|", "8G|lab").replace("note", "LAB")
    assert [row["pool"] for row in load(tmp_path, text).rows] == ["lab", "lab"]


def test_a_pipe_that_could_shift_a_key_is_not_guessed():
    text = "JobID|State|Start|End|NCPUS|JobName|Account|Comment\n1|FAILED|1700000000|1700000009|1|a|b|c|d\n"
    assert read(text) == ([], 1)


@pytest.mark.parametrize(
    ("text", "arguments", "says"),
    [
        (CLEAN.replace("Start", "Begin").replace("State", "S"), [], "has no column State, Start."),
        ("\n".join(LINES), [], "has no header line"),
        ("", [], "has no header line"),
        (CLEAN.encode("utf-16"), [], "UTF-8"),
        (CLEAN, ["--timezone", "EST"], '"EST" is not the full name of a time zone'),
        (CLEAN, ["--after", "2026-03-02", "--before", "2026-03-01"], "is empty"),
        (CLEAN, ["--file", "/nonexistent/x"], "cannot read --file"),
    ],
    ids=range(7),
)
def test_refusals(tmp_path, text, arguments, says):
    result = load(tmp_path, text, *arguments, code=2)
    assert says in result.err
    assert not result.out


@pytest.mark.parametrize("zone", ["America/New_York", "america/new york", "-04:00", "UTC-4"])
def test_timezone(tmp_path, zone):
    assert load(tmp_path, CLEAN, f"--timezone={zone}").rows[0]["start"] == "2026-03-21T14:00:00Z"


def test_window_cluster_and_site(tmp_path):
    (row,) = load(tmp_path, CLEAN, "--before", "2026-03-21 10:15", "--cluster", "Lab", "--site", "north").rows
    assert (row["job"], row["pool"], row["site"]) == ("1", "lab", "north")
    assert "Name it with --cluster" in load(tmp_path, CLEAN).err
