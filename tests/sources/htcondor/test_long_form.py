"""History files and -long output."""

import gzip

import pytest

from etl.errors import UsageError
from etl.sources.htcondor.doubts import STRAY_LINE, UNFINISHED_AD, UNREADABLE_VALUE
from tests.sources.htcondor.support import EVERY_FATE, assert_agrees_with_log, claims, cpu_seconds, offers

SPOOL = [EVERY_FATE / "history.gz", EVERY_FATE / "epoch_history.gz"]
EPOCH_FILE = gzip.decompress(SPOOL[1].read_bytes()).decode()
LONG = gzip.decompress((EVERY_FATE / "clients-25.7.2.long.gz").read_bytes()).decode()
JOB = """\
GlobalJobId = "ap#9.0#1772440000"
JobStatus = 4
ExitCode = 0
JobCurrentStartDate = 1772445600
CompletionDate = 1772449200
RequestCpus = 2
RequestMemory = 100
RequestDisk = 100
"""


def test_a_schedds_own_files_agree_with_the_event_log(read):
    reading = read(*SPOOL)
    assert_agrees_with_log(cpu_seconds(reading.spans), EVERY_FATE / "events.log")
    assert reading.findings.account_of_jobs() == "read 12 jobs: 10 ran, 1 never started, 1 took no slot"
    assert reading.doubts == {}


@pytest.mark.parametrize("path", sorted(EVERY_FATE.glob("clients-*")), ids=lambda path: path.name)
def test_every_client_and_form_gives_the_same_runs(read, convert, path):
    reading = read(path)
    # The machine has GPUs, which only its own ad tells.
    assert claims(reading.spans) == [span | {"slot_type": "GPU"} for span in claims(convert(*SPOOL))]
    assert [span["offered.Cpus"] for span in offers(reading.spans)] == [8]
    assert reading.doubts == {}


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("\ufeff" + LONG.replace("\n", "\r\n"), id="windows"),
        pytest.param(LONG.replace("\n", "\r"), id="carriage-returns"),
        pytest.param(LONG + "\ufeff" + LONG, id="twice"),
        pytest.param(LONG.replace(" = ", "="), id="no-spaces"),
        pytest.param(LONG.replace("\n", " \n\t"), id="indented"),
        pytest.param(LONG.replace("\n\n", "\n\n\n\n"), id="empty-lines"),
        pytest.param(LONG.rstrip(), id="no-last-line-break"),
        pytest.param(
            "\n-- Schedd: ap1 : <127.0.0.1:9618?addrs=[--1]>\n# saved in March\n" + LONG, id="headings"
        ),
        pytest.param(LONG.replace("JobCurrentStartDate", "JOBCURRENTSTARTDATE"), id="upper-case"),
        pytest.param(LONG.replace("\nRank = ", "\nRank = (((( "), id="a-flaw-in-what-is-not-needed"),
    ],
)
def test_other_ways_of_saving_give_the_same_spans(read, convert, content):
    reading = read(content)
    assert (reading.spans, reading.doubts) == (convert(LONG), {})


def test_a_title_is_skipped_and_counted(read, convert):
    reading = read("Jobs of March\nSaved for the report\n" + JOB)
    assert (reading.spans, reading.doubts) == (convert(JOB), {STRAY_LINE.what: 2})


def test_expressions_are_evaluated_through_other_attributes(convert):
    expression = "ifThenElse(MY.WantBig, 16, 8)\nwantbig = Size > 3\nSIZE = 4"
    (span,) = convert(JOB.replace("RequestCpus = 2", f"RequestCpus = {expression}"))
    assert span["claimed.total.Cpus"] == 16


def test_strings_keep_their_backslashes_and_equal_signs(convert):
    (span,) = convert(JOB + 'Owner = "LAB\\ann=☃\\"\n')
    assert span["user"] == "LAB\\ann=☃\\"


@pytest.mark.parametrize(
    "value",
    [
        pytest.param("(100", id="unbalanced"),
        pytest.param("", id="empty"),
        pytest.param("1\0", id="nul"),
        pytest.param("1+" * 100_000 + "1", id="overflows-the-librarys-stack"),
        pytest.param("(" * 4000 + "1" + ")" * 4000, id="deep"),
    ],
)
def test_a_value_that_cannot_be_parsed_costs_only_itself(read, value):
    reading = read(JOB.replace("RequestDisk = 100", f"RequestDisk = {value}"))
    (span,) = reading.spans
    assert (span["claimed.total.Memory"], span.get("claimed.total.Disk")) == (100, None)
    assert reading.doubts[UNREADABLE_VALUE.what] == 1


def test_the_longest_value_is_safe_to_evaluate(convert):
    (span,) = convert(JOB.replace("RequestDisk = 100", "RequestDisk = " + "1+" * 4990 + "1"))
    assert span["claimed.total.Memory"] == 100


def test_a_banner_tells_what_older_ads_do_not(convert):
    undated = "".join(line for line in EPOCH_FILE.splitlines(True) if not line.startswith("EpochWriteDate"))
    assert convert(undated) == convert(EPOCH_FILE)
    transfer = "ClusterId = 4\nNumShadowStarts = 1\n*** INPUT ClusterId=4 ProcId=0 CurrentTime=1798270674\n"
    assert convert(transfer + EPOCH_FILE) == convert(EPOCH_FILE)


@pytest.mark.parametrize(
    ("content", "runs"),
    [
        pytest.param(EPOCH_FILE[: EPOCH_FILE.rindex("***")], 13, id="no-last-banner"),
        pytest.param(JOB + "\n" + JOB.replace("#9.", "#8.")[:-2], 1, id="within-a-number"),
    ],
)
def test_an_ad_that_is_cut_short_is_left_out_and_needs_attention(read, content, runs):
    reading = read(content)
    assert (len(reading.spans), reading.doubts) == (runs, {UNFINISHED_AD.what: 1})
    assert reading.findings.needs_attention


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(JOB + JOB.replace("#9.", "#8."), "line 9 belongs to another ad", id="no-blank-line"),
        pytest.param(LONG + '[\n{\n"ClusterId": 1\n}\n]\n', "in a file of", id="mixed"),
        pytest.param(JOB + "Args = 1\n" * 500_000, "line 1 has over 4,000,000 characters", id="huge"),
        pytest.param(
            "SPOOL = /var/spool\nLOG = /var/log\n", "no ad of a machine or a job", id="configuration"
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(convert, content, cause):
    with pytest.raises(UsageError, match=cause):
        convert(content)


@pytest.mark.parametrize("value", ["self", "[ Who = ToE ]", "{ self }"])
def test_an_ad_that_holds_itself(convert, value):
    assert convert(f"{JOB}ToE = {value}\n") == convert(JOB)
