"""Rows and their documents, in process."""

import json
import math

from hypothesis import given, settings
from hypothesis import strategies as st

from etl.profile import Profile
from etl.summaries.layout import Layout
from etl.summaries.row import Rows, Tallies, Tally

PROFILE = Profile(start="s", end="e", group_by=["k"], metrics={"a": "x", "b": "y"})
AWKWARD_TEXT = st.lists(st.sampled_from(["%", "%b", '"', ",", "\n  ", "\\", ',"a":null', "é"])).map("".join)
NUMBER = st.floats(allow_nan=False, allow_infinity=False)


def documents(layout, *tallies, **options):
    rows = layout.rows(1200, Tallies.of(tallies))
    return [json.loads(text) for text in layout.documents(rows, **options)]


def test_a_document_and_its_digest_stay_as_they_are_stored():
    layout = Layout(PROFILE, 600, "o", 10**6)
    rows = layout.rows(1200, Tallies.of([Tally(("one",), 2, 1, 77, (0.5, 1e22))]))
    assert rows.ids == ["1970-01-01T00:20:00.one"]
    assert list(json.loads(*layout.documents(rows)).items()) == [
        ("timestamp", "1970-01-01T00:20:00"),
        ("k", "one"),
        ("count", 2),
        ("a", 0.5),
        ("b", 1e22),
        ("interval", 600),
        ("complete", True),
        ("origin", "o"),
        ("digest", 992722801901),
        ("_members", 77),
        ("_definitions", "d793742ed9a1"),
        ("_provisional", 1),
    ]


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.dictionaries(AWKWARD_TEXT, st.tuples(NUMBER, NUMBER), min_size=1), AWKWARD_TEXT, st.booleans())
def test_any_text_and_number_comes_back_from_a_document(values_by_key, origin, is_coarse):
    layout = Layout(PROFILE, 600, origin, 10**6, coarsened_from=("fine",) if is_coarse else ())
    tallies = [Tally((key,), 1, 0, 5, values) for key, values in sorted(values_by_key.items())]
    found = documents(layout, *tallies)
    assert {row["k"]: (row["a"], row["b"]) for row in found} == values_by_key
    assert {row["origin"] for row in found} == {origin}
    rows = layout.rows(1200, Tallies.of(tallies))
    assert [row.tally for row in rows] == tallies
    assert layout.documents(Rows.of(list(rows)[1:] or rows))[-1] == layout.documents(rows)[-1]


def test_a_coarse_row_leaves_out_a_metric_that_is_unknown():
    layout = Layout(PROFILE, 600, "o", 10**6, coarsened_from=("fine",))
    (row,) = documents(layout, Tally(("one",), 2, 0, 0, (math.nan, 0.0)))
    assert ("a" in row, row["b"], "_provisional" in row) == (False, 0.0, False)


def test_a_doubtful_row_is_incomplete_and_keeps_its_digest():
    layout, tally = Layout(PROFILE, 600, "o", 10**6), Tally(("one",), 2, 0, 7, (1.0, 0.0))
    (sure,) = documents(layout, tally)
    assert documents(layout, tally, is_doubtful=True) == [sure | {"complete": False}]
