"""Rows and their documents, in process."""

import json
import math
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from etl.profile import Profile
from etl.summaries.encoding import Encoder
from etl.summaries.factory import RowFactory
from etl.summaries.row import Tallies, Tally

PROFILE = Profile(start="s", end="e", group_by=["k"], metrics={"a": "x", "b": "y"})
AWKWARD_TEXT = st.lists(st.sampled_from(["%", "%b", '"', ",", "\n  ", "\\", ',"a":null', "é"])).map("".join)
NUMBER = st.floats(allow_nan=False, allow_infinity=False)


def encoded(tallies, origin="o", coarsened_from=()):
    shape = replace(PROFILE.shape, coarsened_from=coarsened_from)
    encoder = Encoder(shape, 600, origin)
    return RowFactory(shape, encoder).rows(1200, Tallies.of(tallies), True), encoder


def documents(rows, encoder):
    return [json.loads(text) for text in encoder.documents(rows)]


def test_a_document_and_its_digest_stay_as_they_are_stored():
    rows, encoder = encoded([Tally(("one",), 2, 1, 77, (0.5, 1e22))])
    assert rows.ids == ["1970-01-01T00:20:00.one"]
    assert list(json.loads(*encoder.documents(rows)).items()) == [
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
    tallies = [Tally((key,), 1, 0, 5, values) for key, values in sorted(values_by_key.items())]
    rows, encoder = encoded(tallies, origin, ("fine",) if is_coarse else ())
    found = documents(rows, encoder)
    assert {row["k"]: (row["a"], row["b"]) for row in found} == values_by_key
    assert {row["origin"] for row in found} == {origin}
    assert list(rows.tallies) == tallies
    assert documents(rows.only([len(rows) - 1]), encoder) == found[-1:]


def test_a_coarse_row_leaves_out_a_metric_that_is_unknown():
    (row,) = documents(*encoded([Tally(("one",), 2, 0, 0, (math.nan, 0.0))], coarsened_from=("fine",)))
    assert ("a" in row, row["b"], "_provisional" in row) == (False, 0.0, False)


def test_a_doubtful_row_is_incomplete_and_keeps_its_digest():
    rows, encoder = encoded([Tally(("one",), 2, 0, 7, (1.0, 0.0))])
    (sure,) = documents(rows, encoder)
    assert documents(replace(rows, is_complete=False), encoder) == [sure | {"complete": False}]
