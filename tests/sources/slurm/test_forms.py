"""The shapes in which sites have kept sacct's output."""

import gzip

import pytest

from etl.sources.slurm import doubts
from etl.sources.slurm.record import Layout
from tests.sources.slurm.support import CAPTURES, VERSIONS, convert
from tests.support.command import occupancy

COLUMNS = "JobID,Account,State,Start,End,AllocCPUS"
HEADER = COLUMNS.replace(",", "|") + "\n"
RAN = "1|physics|COMPLETED|2026-03-21T10:00:00|2026-03-21T11:00:00|4\n"
NEVER_STARTED = "2|physics|CANCELLED|None|2026-03-21T11:00:00|4\n"


def claims(found):
    """What every form tells, of the runs that had ended and took some time."""
    spans = [span for span in found.spans if span["state"] != "RUNNING" and span["start"] != span["end"]]
    names = ("job", "start", "end", "state", "account", "user")
    return sorted(tuple(span.get(name) for name in names) for span in spans)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_same_jobs_as_text_json_and_fixed_width(version):
    text, fixed = (
        (CAPTURES / version / f"same-jobs.{suffix}").read_text(errors="replace")
        for suffix in ("psv", "fixed")
    )
    plain = convert(text)
    as_json = convert(gzip.decompress((CAPTURES / version / "same-jobs.json.gz").read_bytes()).decode())
    assert len(claims(plain)) > 10
    assert claims(as_json) == claims(convert(fixed)) == claims(plain)
    for name in ("Cpus", "Memory", "GPUs"):
        assert as_json.hours(f"claimed.finished.{name}") == pytest.approx(
            plain.hours(f"claimed.finished.{name}")
        )
    # The text cuts each sampled CPU time to whole seconds.
    assert 0 <= round((as_json.hours("used.Cpus") - plain.hours("used.Cpus")) * 3600) < 5
    assert doubts.cut_off("AllocTRES") in convert(fixed).doubts


@pytest.mark.parametrize(
    ("text", "form"),
    [
        (RAN, {"columns": COLUMNS}),
        (RAN.replace("\n", "|\n"), {"columns": COLUMNS.lower()}),
        (RAN.replace("|", "\t"), {"columns": COLUMNS}),
        (RAN.replace("|", "^|^"), {"columns": COLUMNS, "delimiter": "^|^"}),
        ((HEADER + RAN).replace("|", "@@"), {}),
        (HEADER + RAN, {"columns": COLUMNS}),
        (
            "1               physics  COMPLETED 2026-03-21T10:00:00 2026-03-21T11:00:00          4 \n",
            {"columns": COLUMNS},
        ),
    ],
    ids=["no header", "--parsable", "tabs", "a delimiter", "one in a header", "a header after all", "fixed"],
)
def test_no_header_or_another_delimiter(text, form):
    assert convert(text, **form).spans == convert(HEADER + RAN).spans != []


def test_a_new_header_starts_a_new_layout():
    other = "State;JobID;AllocCPUS;End;Start\nCOMPLETED;3;8;2026-03-21T11:00:00;2026-03-21T10:00:00\n"
    found = convert(HEADER + RAN + other)
    assert (found.hours(), found.unreadable) == (12, 0)


def test_unreadable_lines_are_each_tried_only_a_few_times(monkeypatch):
    tries, read = [], Layout.read
    monkeypatch.setattr(Layout, "read", lambda *arguments: tries.append(1) or read(*arguments))
    lines = "".join(f"{n}|name|COMPLETED|03/04/2026 10:00|03/04/2026 11:00|4\n" for n in range(300))
    assert convert("JobID|JobName|State|Start|End|NCPUS\n" + lines).unreadable == 300
    assert len(tries) < 3 * 300


def test_several_files_gzip_and_a_closing_line_that_accounts_for_every_job(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress((HEADER + RAN).encode()))
    (tmp_path / "b").write_text(HEADER + NEVER_STARTED + RAN.replace("1|", "3|", 1))
    result = occupancy("collect", "slurm", "-y", "--file", tmp_path / "a.gz", tmp_path / "b")
    assert [row["job"] for row in result.rows] == ["1", "3"]
    assert result.err.endswith("read 3 jobs: 2 ran, 1 never started\n")
    assert result.err.count("files that name no cluster: 2") == 1


def test_a_damaged_file_costs_no_other(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress((HEADER + RAN).encode())[:-12])
    (tmp_path / "b").write_text(HEADER + RAN)
    result = occupancy("collect", "slurm", "-y", "--file", tmp_path / "a.gz", tmp_path / "b", code=3)
    assert len(result.rows) == 1
    assert "cut short" in result.err


def test_a_step_whose_submit_is_no_time_in_a_file_with_a_zone():
    job = "1|COMPLETED|2026-03-02T10:00:00|2026-03-02T10:00:00|2026-03-02T11:00:00|4\n"
    step = "1.0|COMPLETED|0001-03-02T10:00:00|2026-03-02T10:00:00|2026-03-02T09:00:00|4\n"
    assert convert("JobID|State|Submit|Start|End|NCPUS\n" + job + step, zone="Europe/Berlin").hours() == 4
