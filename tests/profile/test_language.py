"""Expressions, `extends` and `profile show`, with no cluster."""

import tomllib

import pytest

from etl.errors import UsageError
from etl.profile import build_profile, load_profile
from etl.profile.files import built_in_names
from etl.profile.writing import resolved_text
from tests.support.command import occupancy

HEAD = 'start = "a"\nend = "b"\ngroup_by = []\n'

BY_DURATION = 'start = "a"\ngroup_by = []\nduration = '


@pytest.fixture
def save(tmp_path):
    def write(text, name="profile.toml"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def with_field(expression):
    return f'{HEAD}[metrics]\nm = "x"\n[fields]\nx = """{expression}"""\n'


def meaning(profile):
    names = [*profile.keys, *profile.columns]
    return profile.lifetime, profile.filters, profile.shape.mutability, [*map(profile.definition, names)]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("a + b * c", "a + (b * c)"),
        ("a - b - c", "(a - b) - c"),
        ("not a == b and c or d", "((not (a == b)) and c) or d"),
        ("`a`+\n  1e3", "a + 1000"),
        ("IF(a > 0 AND b, True, 0)", "if(a > 0 and b, 1, 0)"),
    ],
)
def test_spellings_of_one_expression(save, typed, plain):
    assert meaning(load_profile(save(with_field(typed)))) == meaning(load_profile(save(with_field(plain))))


@pytest.mark.parametrize(
    ("expression", "cause", "at"),
    [
        ("cpus * * 2", "", "* 2"),
        ("frist(a, b)", "first", "frist"),
        ("if(a, b)", "3", "if("),
        ("a = 1", "==", "= 1"),
        ("1 + 'text", "quote", "'text"),
        ("2 * 'text'", "text", "'text'"),
        ("after(a, b)", "between quotes", "b)"),
        ("before(a, '')", "between quotes", "'')"),
        ("before(1 + 2, '@')", "reads text", "+ 2"),
        ("1 + sum(a + b)", "field", "sum("),
    ],
)
def test_an_error_points_at_its_place(save, expression, cause, at):
    with pytest.raises(UsageError) as refusal:
        load_profile(save(with_field(expression)))
    first, shown, pointer = refusal.value.cause.splitlines()
    assert "line 7" in first
    assert cause in first
    assert shown[pointer.index("^") :].startswith(at)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (with_field("(" * 40 + "1" + ")" * 40), "32"),
        (with_field("1 + " * 600 + "1"), "2,000"),
        (with_field("y") + 'y = "x"\n', "by each other"),
        (with_field("f0") + "".join(f'f{n} = "f{n + 1} + f{n + 1}"\n' for n in range(12)), "500"),
        (HEAD + 'duration = "c"\n[metrics]\nm = 1', "not all three"),
        ('end = "b"\nduration = "c"\nrunning = "1h"\ngroup_by = []\n[metrics]\nm = 1', 'needs a "start"'),
        (HEAD + "running = 12\n[metrics]\nm = 1", "unit"),
        (HEAD + 'running = "always"\n[metrics]\nm = 1', 'write "forever"'),
        (HEAD + '[metrics]\nm = 1\nrunning = "forever"', "is a setting"),
        (HEAD + "still_open = 2099-01-01\n[metrics]\nm = 1", 'needs an "end", and "running"'),
        (HEAD + 'running = "1h"\nstill_open = "1h"\n[metrics]\nm = 1', "give a date"),
        (BY_DURATION + '["c", "20m"]\n[metrics]\nm = 1', "stands alone"),
        (BY_DURATION + "-5\n[metrics]\nm = 1", "from 0 to 100 years"),
        (BY_DURATION + '"20m"\nrunning = "1h"\n[metrics]\nm = 1', "is a constant"),
        (HEAD + 'time_unit = "days"\n[metrics]\nm = 1', '"ms"'),
        (HEAD + "[metrics]\nm = 1\n[peaks]\nm = 1", "twice"),
        ('extends = "profile.toml"', "circle"),
        ('extends = "jobcmp"', "jobcomp"),
    ],
    ids=range(18),
)
def test_limits_and_contradictions(save, text, cause):
    with pytest.raises(UsageError, match=cause):
        load_profile(save(text))


@pytest.mark.parametrize(
    "spellings",
    [
        [BY_DURATION + text for text in ('"20m"', '"20 minutes"', "1200", '1.2e6\nduration_unit = "ms"')],
        [
            f'{HEAD}running = "{forever}"\nstill_open = {date}'
            for forever, date in [
                ("forever", "2099-01-01"),
                ("Forever", '"1 Jan 2099"'),
                (" FOREVER", "2099-01-01T01:00:00+01:00"),
            ]
        ],
    ],
)
def test_spellings_of_one_lifetime(save, spellings):
    profiles = [load_profile(save(f"{text}\n[metrics]\nm = 1")) for text in spellings]
    profiles += [load_profile(save(resolved_text(profile, is_built_in=False))) for profile in profiles]
    assert len({(profile.lifetime.definition, profile.lifetime.running) for profile in profiles}) == 1


def test_tables_merge_other_settings_replace_and_false_removes(save):
    save(HEAD + 'filter = "a:b"\n[metrics]\nkept = 1\nchanged = 1\ngone = 1', "base.toml")
    child = 'extends = "base.toml"\ngroup_by = ["site"]\nfilter = false\n[metrics]\nchanged = 2\ngone = false'
    whole = {"start": "a", "end": "b", "group_by": ["site"], "metrics": {"kept": 1, "changed": 2}}
    assert meaning(load_profile(save(child))) == meaning(build_profile(whole))


@pytest.mark.parametrize("name", built_in_names())
def test_what_show_prints_is_the_same_profile(save, name):
    shown = occupancy("profile", "show", name)
    printed = shown.out
    assert shown.err == ""
    assert "extends" not in tomllib.loads(printed)
    assert meaning(load_profile(save(printed))) == meaning(load_profile(name))


def test_show_lists_the_built_in_profiles():
    assert {"glidein", "spans", "jobcomp", "adstash-queue"} < set(occupancy("profile", "show").out.split())
