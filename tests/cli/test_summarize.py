"""Arguments, messages, logs and metrics."""

import json
import os
import pty
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from etl.options import build
from etl.rollup.options import SummarizeOptions
from etl.rollup.suggesting import suggestion
from etl.sandbox.engine import free_port
from etl.window import Window
from tests.support import oracle
from tests.support.command import COMMAND, environment, occupancy
from tests.support.glideins import T0, Job, figures, random_pool
from tests.support.oracle import stamp


@pytest.fixture
def job(server):
    return Job.over(server, random_pool(1))


@pytest.fixture
def nowhere():
    return f"127.0.0.1:{free_port()}"


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["--after", "03/04/2026"], 2, "day or the month"),
        (["--after", "2026-03-01", "10:00"], 2, "quotes"),
        (["--interval", "20"], 2, "no unit"),
        (["--dry-rn"], 2, "--dry-run"),
        (["--profile", "missing.toml"], 2, "No such file"),
        (["-o", "Summaries"], 2, "lower case"),
        (["-o", "a*"], 2, "one index"),
        (["-i", ""], 2, "index name"),
        (["-y", "--plan"], 2, "not both"),
        (["--deadline", "0s"], 2, "more than 0s"),
        (["--page-size", "0"], 2, "--page-size"),
        (["--user", "ops"], 2, "go together"),
        (["--token", "abcd", "--api-key", "efgh"], 2, "different ways"),
        (["--token", "ab\r\nx-admin: 1"], 2, "line break"),
        (["--token-file", "missing"], 2, "No such file"),
        ([], 1, "cannot reach http://127.0.0.1"),
    ],
)
def test_bad_input_gets_one_message(nowhere, flags, code, message):
    result = occupancy("summarize", "-q", "-a", nowhere, *flags, code=code)
    assert result.err.startswith("error: ")
    assert result.err.count("error: ") == 1
    assert message in result.err
    assert result.out == ""


@pytest.mark.parametrize("suffix", ["", "*"])
def test_a_missing_index_is_named(server, job, suffix):
    job.source = server.name("missing") + suffix
    assert f'has no index "{job.source}"' in job.run(code=1).err
    assert not server.exists(job.output)


def test_options_come_from_the_environment_and_flags_win(server, job):
    settings = {
        "ADDRESS": server.url.removeprefix("http://"),
        "INPUT_INDEX": job.source,
        "OUTPUT_INDEX": job.output,
    }
    settings |= {"AFTER": stamp(job.after), "BEFORE": stamp(job.before), "INTERVAL": "1h"}
    result = occupancy(
        "summarize", "--interval=20m", env={f"OCCUPANCY_{name}": v for name, v in settings.items()}
    )
    assert f"/{job.source} -> " in result.err
    assert result.out == ""
    job.assert_matches_oracle()


def test_the_closing_line_quiet_and_json_logs(job):
    rows = len(job.expected())
    closing = figures(job.run())
    assert list(closing) == "bins records skipped rows written unchanged deleted held seconds".split()  # noqa: SIM905
    assert (closing["bins"], closing["written"]) == (12, rows)
    assert job.run("-q").err == ""
    lines = [json.loads(line) for line in job.run("--log-format", "JSON", "-v").err.splitlines()]
    assert {line["level"] for line in lines} == {"info", "debug"}
    assert lines[-1]["unchanged"] == rows
    failure = job.run("--log-format=json", "--after=20", code=2)
    assert json.loads(failure.err)["level"] == "error"


def test_the_metrics_file_keeps_the_last_success_through_a_failure(server, job, tmp_path):
    path = tmp_path / "occupancy.prom"

    def read():
        families = text_string_to_metric_families(path.read_text())
        return {family.name.removeprefix("occupancy_last_"): family.samples[0].value for family in families}

    job.run("--metrics-file", path)
    good = read()
    assert (good["run_exit_code"], good["run_written"]) == (0, len(job.expected()))
    assert good["success_timestamp_seconds"] == good["run_timestamp_seconds"] > T0
    assert "warning: cannot write" in job.run("--metrics-file", tmp_path / "missing" / "x.prom").err

    job.source = server.name("missing")
    job.run("--metrics-file", path, code=1)
    bad = read()
    assert bad["run_exit_code"] == 1
    assert (
        bad["success_timestamp_seconds"] == good["success_timestamp_seconds"] < bad["run_timestamp_seconds"]
    )
    assert list(tmp_path.iterdir()) == [path]


def test_a_reader_that_stops_early_ends_the_run_quietly(job):
    job.interval = 60
    process = job.start("-y", "-q")
    assert json.loads(process.stdout.readline())["timestamp"] == stamp(T0)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_full_disk_under_a_dry_run_is_an_error(job):
    with open("/dev/full", "w") as full:
        command = [*COMMAND, "summarize", "-y", "-q", *job.arguments()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, env=environment())
    assert done.returncode == 1
    assert done.stderr.startswith("error: [Errno 28]")
    assert "Traceback" not in done.stderr


def test_progress_is_plain_lines_in_a_log_and_a_bar_on_a_terminal(job):
    assert "Done up to 2026-03-01T11:00:00: 3 of 12 bins (25%), ETA " in job.run("--chunk-bins=3").err

    screen, terminal = pty.openpty()
    command = [*COMMAND, "summarize", *job.arguments(), "--chunk-bins=1"]
    process = subprocess.Popen(command, stderr=terminal, env=environment({"TERM": "xterm"}))
    os.close(terminal)
    shown = b""
    try:
        while block := os.read(screen, 65536):
            shown += block
    except OSError:
        os.close(screen)
    assert process.wait() == 0
    assert all(part in shown.decode() for part in ("100%", "ETA", "done: bins=12"))
    assert b"Done up to" not in shown
    oracle.assert_equal(job.stored().values(), job.expected())


def test_a_suggested_command_has_no_secret_and_quotes_the_rest():
    given = {"after": "9d", "password": "hunter2", "output_client_secret": "hunter2", "catch_up": True}
    given |= {
        "input_index": "ops:hunter2@es/a*",
        "output_index": "https://ops:hunter2@a,https://ops:hunter2@b/c",
    }
    options = build(SummarizeOptions, given | {"origin": "a@b; c", "stored_scripts": True, "force": True})
    assert suggestion("summarize", options, Window(T0, T0 + 1200, 1200)) == (
        "occupancy summarize --input-index 'es/a*' --output-index https://a,https://b/c --origin 'a@b; c' "
        '--stored-scripts --password "$OCCUPANCY_PASSWORD" '
        '--output-client-secret "$OCCUPANCY_OUTPUT_CLIENT_SECRET" '
        "--after 2026-03-01T10:00:00 --before 2026-03-01T10:20:00"
    )
