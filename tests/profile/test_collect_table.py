"""The `[collect]` table and the list of guesses, with no cluster."""

import tomllib
from zoneinfo import ZoneInfo

import pytest

from etl.errors import UsageError
from etl.profile import load_profile
from etl.profile.expression import canonical
from etl.profile.writing import resolved_text

HEAD = 'input = "records"\nidentity = ["session"]\ngroup_by = []\n'
TAIL = "[metrics]\nsessions = 1\n"
EVENTS = (
    """[collect]\ninput = "vpn-*"\ntime = "`@timestamp`"\nopens = "kind == 'in'"\ncloses = "not entering"\n"""
)
FIELDS = """[fields]\nentering = "kind == 'in'"\n"""
CLEAN = HEAD + EVENTS + FIELDS + TAIL


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, name="profile.toml"):
        (tmp_path / name).write_text(text)
        return load_profile(str(tmp_path / name))

    return write_and_load


def test_events_name_fields_and_the_stored_lifetime_is_the_default(load):
    profile = load(CLEAN)
    collect = profile.collecting
    assert (collect.form, collect.input, canonical(collect.time)) == ("event", "vpn-*", 'field("@timestamp")')
    assert canonical(collect.closes) == f"not({canonical(collect.opens)})"
    plain = f'start = "start"\nend = "end"\nprovisional_for = "7d"\n{HEAD}{FIELDS}{TAIL}'
    assert profile.shape == load(plain).shape


@pytest.mark.parametrize("name", ["@timestamp", "Start Time", "Started (UTC)"])
def test_a_time_that_is_only_a_name_needs_no_backticks(load, name):
    assert canonical(load(CLEAN.replace("`@timestamp`", name)).collecting.time) == f'field("{name}")'


def test_lifetimes_and_samples(load):
    table = '[collect]\nstart = ["submit + wait", "b"]\nduration = "20m"\nduration_unit = "ms"\n'
    collect = load(f'{HEAD}{table}timezone = "europe/paris"\ndate_order = "DMY"\n{TAIL}').collecting
    assert collect.day_first
    assert canonical(collect.start) == 'first(+(field("submit"),field("wait")),field("b"))'
    assert (collect.form, collect.duration.value, collect.zone) == (
        "lifetime",
        1.2e6,
        ZoneInfo("Europe/Paris"),
    )
    collect = load(f'{HEAD}[collect]\ntime = "t"\nlasts = "20m"\n{TAIL}').collecting
    assert (collect.form, collect.lasts) == ("sample", 1200)


def test_the_table_merges_and_is_shown(load):
    load(CLEAN, "base.toml")
    child = load('extends = "base.toml"\n[collect]\nopens = false\ncloses = false\nlasts = "1m"')
    assert (child.collecting.form, child.collecting.input) == ("sample", "vpn-*")
    shown = resolved_text(child, is_built_in=False)
    assert tomllib.loads(shown)["collect"] == {"input": "vpn-*", "time": "`@timestamp`", "lasts": "1m"}
    assert load(shown).collecting == child.collecting


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("closes =", "lasts = '1m' #"), 'It has "time", "opens", "lasts"'),
        (CLEAN.replace("closes =", "close ="), 'line 8.*did you mean "closes"'),
        (CLEAN.replace("not entering", "kind = 'out'"), "line 8.*write == to compare"),
        (CLEAN.replace("not entering", "lifetime > 1"), "no lifetime until"),
        (CLEAN.replace("vpn-*", "records"), "inputs must differ"),
        (CLEAN.replace('input = "records"\n', ""), '"input" is missing'),
        (CLEAN.replace('identity = ["session"]\n', ""), '"identity" is missing'),
        (CLEAN.replace("[collect]", "[collect]\ntimezone = 'Paris'"), "Did you mean Europe/Paris"),
        (CLEAN.replace("[collect]", "[collect]\nrunning = '1h'"), "above the first"),
        ('start = "began"\nend = "end"\n' + CLEAN, 'line 1: collected records have start = "start"'),
        ('timezone = "UTC"\n' + CLEAN, r"belongs under \[collect\]"),
        ("collect = true\n" + HEAD + TAIL, r"a line such as \[collect\]"),
    ],
    ids=range(12),
)
def test_a_wrong_table_is_explained(load, text, cause):
    with pytest.raises(UsageError, match=cause):
        load(text)


def test_guesses_are_a_warning_and_change_no_row(load):
    guessing = load('guessed = ["took is in seconds"]\n' + CLEAN)
    assert "took is in seconds" in guessing.guess_warning
    assert (guessing.shape, load(CLEAN).guess_warning) == (load(CLEAN).shape, None)
