"""Expressions, `extends` and `profile show`, with no cluster."""

import tomllib

import pytest

from etl.errors import UsageError
from etl.profile import build_profile, load_profile
from etl.profile.files import built_in_names
from tests.support.command import occupancy

HEAD = 'start = "a"\nend = "b"\ngroup_by = []\n'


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
        (HEAD + 'time_unit = "days"\n[metrics]\nm = 1', '"ms"'),
        (HEAD + "[metrics]\nm = 1\n[peaks]\nm = 1", "twice"),
        ('extends = "profile.toml"', "circle"),
        ('extends = "jobcmp"', "jobcomp"),
    ],
    ids=range(11),
)
def test_limits_and_contradictions(save, text, cause):
    with pytest.raises(UsageError, match=cause):
        load_profile(save(text))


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
