import pytest

from etl.errors import UsageError
from etl.profile import load_profile

CLEAN = 'start = "a"\nend = "b"\ngroup_by = ["site"]\n[metrics]\n"claimed.Cpus" = "cpus"\n'


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        path = tmp_path / "profile.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_profile(str(path))

    return write_and_load


@pytest.mark.parametrize(
    "content",
    [
        "\N{BYTE ORDER MARK}" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace('"claimed.Cpus"', "claimed.Cpus"),
        CLEAN.replace('["site"]', '"site"'),
        CLEAN.replace('"cpus"', '[" cpus "]'),
    ],
)
def test_a_file_as_people_save_it_means_the_same(load, content):
    assert load(content) == load(CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("group_by", "groupby"), 'did you mean "group_by"'),
        (CLEAN.replace("start", "Start"), 'did you mean "start"'),
        (CLEAN.replace('end = "b"\n', ""), '"end" is missing'),
        (CLEAN.replace('"a"', "a"), "line 1"),
        (CLEAN.replace('"cpus"', "true"), "claimed.Cpus"),
        (CLEAN.replace('"cpus"', "[]"), "at least 1"),
        (CLEAN.replace('"cpus"', '"cpus * share"'), "not a field name"),
        (CLEAN.replace('["site"]', '"site, user"'), "one name per string"),
        (CLEAN.replace('["site"]', '["count"]'), "reserved"),
        (CLEAN.replace('["site"]', '["site", "site"]'), "twice"),
        (CLEAN.replace('["site"]', '["claimed"]'), "cannot hold both"),
        (CLEAN + 'claimed.Cpus = "x"\n', "defined twice"),
        (CLEAN + 'filter = "a:b"\n', "above the first"),
        (CLEAN + '[split.kind]\nfield = "g"\npositive = "y"\notherwise = "n"\nid = []', "above the first"),
        ('id = ["user"]\n' + CLEAN, '"user"'),
        (CLEAN.encode("utf-16"), "UTF-8"),
        pytest.param("#" * 1_000_001, "1 MB", id="large"),
        *(
            pytest.param(form.format(".".join("a" * parts)), "over 64 dots, on line 1", id=f"{parts} {form}")
            # These keys are 60 KB and 400 KB long.
            for parts in (30_000, 200_000)
            for form in ("{} = 1", "[{}]", "x = {{ {} = 1 }}")
        ),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param(CLEAN + "".join(f'm{n} = "x"\n' for n in range(256)), "at most 256", id="wide"),
    ],
)
def test_a_broken_profile_is_explained(load, content, cause):
    with pytest.raises(UsageError, match=cause):
        load(content)


def test_built_in_names_ignore_case_and_are_listed_on_a_miss():
    assert len(load_profile("Glidein").metrics) == 24
    with pytest.raises(UsageError, match="glidein, jobcomp"):
        load_profile("glidien")
