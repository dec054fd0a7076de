import pytest

from etl.text import closest, did_you_mean, printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\x1b[2J\nb\x9b", r"a\x1b[2J\nb\x9b"),
        ("left\u202eright\u2028", r"left\u202eright\u2028"),
        ("caf\udce9", r"caf\udce9"),
        ("Zürich\u00a0東京 می\u200cشود", "Zürich\u00a0東京 می\u200cشود"),
    ],
)
def test_only_what_could_steer_a_terminal_is_spelled_out(text, shown):
    assert printable(text) == shown


def test_the_closest_name_ignores_case_and_keeps_its_own():
    names = ["TotalCpus", "TotalGPUs", "site"]
    assert closest("totalcpu", names) == "TotalCpus"
    assert did_you_mean("SITES", names) == ' Did you mean "site"?'
    assert (closest("country", names), did_you_mean("country", names)) == (None, "")
