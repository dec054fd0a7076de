"""The site's file, read in process. No request is sent."""

from pathlib import Path

import pytest

from etl.errors import UsageError
from etl.site.run import SiteRun
from etl.site.site import load_site

GOOD = """\
address = "https://search.example.org:9200"
api_key = "s3cret-key"
timezone = "America/Chicago"

[[collect]]
kind = "slurm"

[[collect]]
kind = "htcondor"
collector = [
    "cm1.example.org",
    "cm2.example.org",
]
after = "3d"

[summaries.usage]
profile = "spans-accounting"
output_index = "usage"
after = "30d"
tiers = [
    { output_index = "usage_daily", interval = "1d", prune_before = "90d" },
    { output_index = "usage_weekly", interval = "7d", drop = "user" },
]

[summaries.jobs]
profile = "jobcomp"

[report]
rates = "rates.csv"
lookup = ["owners.csv"]
"""


@pytest.fixture
def load(tmp_path):
    def read(text=GOOD, **sources):
        (tmp_path / "site.toml").write_bytes(text.encode())
        return load_site(tmp_path / "site.toml", **sources)

    return read


def test_the_steps_are_in_order(load):
    assert [(step.name, step.output) for step in SiteRun(load()).steps] == [
        ("collect slurm", "occupancy_spans"),
        ("collect htcondor", "occupancy_spans"),
        ("summarize usage", "usage"),
        ("summarize jobs", "jobcomp_summaries"),
        ("coarsen usage_daily", "usage_daily"),
        ("coarsen usage_weekly", "usage_weekly"),
        ("prune usage", "usage"),
    ]


MISTAKES = [
    ("address =", "adress =", 1, 'Did you mean "address"?'),
    ("api_key =", "api-key =", 2, 'Did you mean "api_key"?'),
    ('"s3cret-key"', "s3cret-key", 2, "not TOML"),
    ('"s3cret-key"', '"s3cret-key', 2, "not TOML"),
    ('"s3cret-key"', '["s3cret-key"]', 2, "takes one text"),
    ("api_key =", "api_key_file =", 2, "cannot read api_key_file"),
    ("api_key =", "token = 'x'\napi_key =", 3, "different ways to log in"),
    ("search.example.org:9200", "ann:s3cret-key@search:port", 1, "bad host or port"),
    ("America/Chicago", "Chicago", 3, "Did you mean America/Chicago?"),
    ('"America/Chicago"', "“UTC”", 3, "straight quotes"),
    ('kind = "slurm"', 'kind = "slrum"', 6, 'Did you mean "slurm"?'),
    ('kind = "slurm"', "", 5, "needs a kind"),
    ('kind = "slurm"', 'kind = "slurm"\nslice = "90m"', 7, "slice must be a whole number of hours"),
    ('kind = "slurm"', 'kind = "slurm"\nwaiting = "yes"', 7, "true or false"),
    ('kind = "slurm"', 'kind = "slurm"\npool_name = "x"', 7, 'no key "pool_name"'),
    ('kind = "slurm"', 'kind = "slurm"\nfile = "jobs.txt"', 7, 'timezone = "America/Chicago", or "UTC"'),
    ('"cm2.example.org"', '"http://cm2"', 10, "no URL"),
    ('after = "3d"', 'after = "soon"', 14, "soon"),
    ('after = "30d"', 'after = "30 parsecs"', 19, "parsecs"),
    ('after = "30d"', "force = true", 19, "by hand"),
    ('after = "30d"', 'timezone = "UTC"', 19, "above the first [table]"),
    ('after = "30d"', "chunk_bins = 999", 19, "at most 256"),
    ('after = "30d"', 'output_index = "twice"', 19, "once"),
    ("spans-accounting", "spans-acounting", 17, 'Did you mean "spans-accounting"?'),
    ('"usage"', '"Usage"', 18, "lower case"),
    ('"90d"', '"never"', 21, "prune_before"),
    ("prune_before", "prune_after", 21, 'Did you mean "prune_before"?'),
    ('"usage_weekly"', '"occupancy_spans"', 22, "already written by collect"),
    ('rates = "rates.csv"', 'longest_job = "week"', 29, "longest_job"),
    ('rates = "rates.csv"', 'where = "pi"', 29, "not KEY=VALUE"),
    ('"90d"', '"3m"', 21, "m means minutes"),
    ('"7d"', '"36h"', 22, "a multiple of the finer bins, of 1d"),
    ('output_index = "usage_weekly", ', "", 22, "output_index is missing"),
    ('"usage_weekly"', '"usage"', 22, "already written"),
    ('profile = "jobcomp"', 'profile = "spans"\noutput_index = "usage"', 27, "already written"),
    ("[summaries.usage]", "[summaries]", 16, "needs a name"),
    ("[report]", "[reports]", 28, 'Did you mean "report"?'),
    ('rates = "rates.csv"', 'period = "eon"', 29, "eon"),
    ('rates = "rates.csv"', 'fiscal_start = "Smarch"', 29, "Smarch"),
    ('rates = "rates.csv"', 'issuer = """' + "\n[x]" * 500 + '"""\nrate = 1', 530, 'Did you mean "rates"?'),
    ('["owners.csv"]', '["owners.csv"', 30, "not TOML"),
]


@pytest.mark.parametrize(("old", "new", "line", "says"), MISTAKES, ids=lambda value: str(value)[:40])
def test_a_mistake_is_given_with_its_line_and_no_secret(load, old, new, line, says):
    with pytest.raises(UsageError) as refused:
        SiteRun(load(GOOD.replace(old, new, 1)))
    message = str(refused.value)
    assert f"site.toml is wrong on line {line}: " in message
    assert says in message
    assert "s3cret" not in message


@pytest.mark.parametrize(
    "text", ["#" * 1_000_001, "a." * 200_000 + "a = 1", "a = " + "[" * 9000], ids=range(3)
)
def test_a_file_past_the_limits_is_refused(load, text):
    with pytest.raises(UsageError, match=r"1 MB|over 64 dots|too deeply"):
        load(text)


def test_a_stored_file_means_what_it_did():
    folder = Path(__file__).parent
    site = load_site(folder / "format-1.toml")
    assert [(step.name, step.output) for step in SiteRun(site).steps] == [
        *((f"collect {name}", "spans") for name in ("slurm 1", "slurm 2", "htcondor")),
        ("summarize usage", "usage"),
        ("summarize jobs", "jobcomp_accounting"),
        ("coarsen usage_daily", "usage_daily"),
        ("coarsen usage_weekly", "usage_weekly"),
        ("prune usage", "usage"),
    ]
    assert [site.for_checking(name)["catch_up"] for name in ("usage", "jobs")] == [True, False]
    usage, jobs = site.for_reading(None), site.for_reading("jobs")
    expected = {
        "index": "usage,usage_daily,usage_weekly",
        "timezone": "Europe/Berlin",
        "lookup": [folder / "owners.csv"],
        "inside": ["htcondor=slurm"],
        "user": "reader",
        "api_key": None,
    }
    assert {name: usage.get(name) for name in expected} == expected
    assert (jobs["address"], jobs["filter"]) == ("https://archive.example.org:9200", "cluster:lab")


def test_a_file_as_windows_saves_it_and_other_spellings(load):
    text = GOOD.replace('"slurm"', '"Slurm "').replace('["owners.csv"]', '"owners.csv"')
    assert load("\ufeff" + text.replace("\n", "\r\n")).for_reading(None) == load().for_reading(None)
    other = load(GOOD.replace('"30d"', "2026-03-01") + "where = { site = ['a', 'b'] }")
    assert other.for_checking("usage")["after"] == "2026-03-01"
    assert other.for_reading(None)["where"] == ["site=a", "site=b"]


def test_reading_knows_the_tiers_the_zone_and_the_sheets(load, tmp_path):
    site = load()
    assert site.for_reading(None).items() >= {
        ("index", "usage,usage_daily,usage_weekly"),
        ("timezone", "America/Chicago"),
        ("rates", tmp_path / "rates.csv"),
        ("api_key", "s3cret-key"),
    }
    assert "after" not in site.for_reading(None)
    assert site.for_reading("Jobs")["index"] == "jobcomp_summaries"
    assert site.for_reading(None, with_tiers=False)["index"] == "usage"
    with pytest.raises(UsageError, match='Did you mean "usage"'):
        site.for_reading("usag")


def test_a_flag_for_the_records_does_not_move_the_summaries(load):
    options = load(flags={"input_index": "http://b:1/jobs", "profile": "spans"}).for_reading("jobs")
    assert (options["index"], options["profile"]) == ("jobcomp_summaries", "spans")


def test_flags_win_and_variables_fill_in(load):
    variables = {
        "address": "http://other:9200",
        "user": "ann",
        "password": "p",
        "timeout": "5s",
        "interval": "5m",
    }
    options = load(variables=variables).for_checking(None)
    assert (options["address"], options["timeout"]) == ("https://search.example.org:9200", "5s")
    assert ("user" in options, options["interval"]) == (False, None)
    options = load(GOOD + 'after = "9d"', flags={"api_key_file": Path("k"), "during": "2026"}).for_reading(
        None
    )
    assert options.keys() & {"api_key", "api_key_file", "after", "during"} == {"api_key_file", "during"}
    options = load(GOOD.replace("api_key", "user"), variables={"password": "p"}).for_reading(None)
    assert (options["user"], options["password"]) == ("s3cret-key", "p")


def test_a_wrong_flag_is_not_blamed_on_the_file(load):
    with pytest.raises(UsageError, match="--after") as refused:
        SiteRun(load(flags={"after": "soon"}))
    assert "site.toml" not in str(refused.value)


@pytest.mark.parametrize(
    ("keys", "index", "address", "key"),
    [
        ('output_address = "http://b:1"', "jobcomp_summaries", "http://b:1", None),
        ('output_address = "http://b:1"\noutput_api_key = "own"', "jobcomp_summaries", "http://b:1", "own"),
        ('output_index = "http://b:1/rows"', "http://b:1/rows", "https://search.example.org:9200", None),
        (
            'input_index = "http://b:1/jobs"',
            "http://b:1/jobcomp_summaries",
            "https://search.example.org:9200",
            "s3cret-key",
        ),
    ],
)
def test_summaries_are_read_where_and_as_they_are_written(load, keys, index, address, key):
    options = load(GOOD.replace('profile = "jobcomp"', f'profile = "jobcomp"\n{keys}')).for_reading("jobs")
    assert (options["index"], options["address"], options.get("api_key")) == (index, address, key)
