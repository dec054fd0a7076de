"""`import occupancy`"""

import signal
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest

import occupancy
from tests.support import oracle
from tests.support.glideins import HOUR, T0, Job, glidein, random_pool


def keywords(job):
    window = {"after": datetime.fromtimestamp(job.after, UTC), "before": oracle.stamp(job.before)}
    return {"address": job.server.url, "input_index": job.source, **window}


def test_rows_summarize_and_report_agree_and_keep_quiet(server, capfd):
    job = Job.over(server, random_pool(1))
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    rows = occupancy.rows(**keywords(job))
    summary = occupancy.summarize(**keywords(job), output_index=job.output)
    lines = occupancy.report(job.output, address=server.url, during=date(2026, 3, 1), by="site")

    oracle.assert_equal(rows, job.expected())
    assert {row.pop("_id"): row for row in rows} == job.stored()
    assert (summary.bins, summary.written, summary.held) == (12, len(rows), 0)
    hours = sum(row["offered.Cpus"] for row in rows) / 3
    assert sum(line["offered.Cpus"] for line in lines) == pytest.approx(hours)
    assert {type(line) for line in [*rows, *lines]} == {dict}
    assert lines.warnings
    assert capfd.readouterr() == ("", "")
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers


def test_a_held_bin_raises_with_the_call_that_overrides_it(server):
    job = Job.over(server, [glidein(T0, T0 + HOUR), glidein(T0, T0 + 60)])
    job.run()
    job.replace_source(job.records[:1])
    with pytest.raises(occupancy.NeedsAttentionError, match="force=True") as raised:
        occupancy.summarize(**keywords(job), output_index=job.output)
    assert raised.value.summary.held == 1
    occupancy.summarize(**keywords(job), output_index=job.output, force=True)
    job.assert_matches_oracle()


def test_failures_are_our_errors(server):
    with pytest.raises(occupancy.UsageError, match="no unit"):
        occupancy.rows(address=server.url, interval="20")
    with pytest.raises(occupancy.OccupancyError, match="has no index"):
        occupancy.report(server.name("missing"), address=server.url)


def test_a_program_that_sets_up_no_logging_sees_no_warning(server):
    job = Job.over(server, [glidein(T0, T0 + 60)])
    job.run()
    program = f"import occupancy; assert occupancy.report({server.target(job.output)!r}).warnings"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
