"""For every feeder a draft is right, or it asks and is right once it has the answer."""

import pytest

from tests.profile.feeders import FEEDERS, LIVES
from tests.profile.support import Drafted, in_file, in_index
from tests.support import oracle
from tests.support.glideins import HOUR, T0
from tests.support.oracle import stamp

WINDOW = (T0 - 6 * HOUR, T0 + 12 * HOUR)
KINDS = {"concurrent": "level", "peak_concurrent": "peak"}
EXPECTED = oracle.expected_bins(
    [oracle.Life(life.start, life.end, (), dict.fromkeys(KINDS, 1)) for life in LIVES], KINDS, *WINDOW, 1200
)


@pytest.mark.parametrize("name", FEEDERS)
def test_a_draft_is_right_or_asks(server, tmp_path, name):
    feeder = FEEDERS[name]
    if feeder.file:
        source = in_file(tmp_path / feeder.file, feeder.documents)
    else:
        source = in_index(server, feeder.documents, feeder.mapping)
    draft = Drafted(server, tmp_path, source, "--by=")
    assert draft.asks == bool(feeder.asks), draft.err
    if feeder.asks:
        assert feeder.asks in draft.err
        draft = Drafted(server, tmp_path, source, "--by=", *feeder.answer)
        assert not draft.asks, draft.err

    totals = draft.totals(*WINDOW)
    rows = {row["timestamp"]: row for row in server.documents(draft.output).values()}
    for metric in KINDS.keys() & totals.keys():
        expected = {stamp(edge): float(row[metric]) for (edge, _), row in EXPECTED.items()}
        assert {time: row[metric] for time, row in rows.items()} == pytest.approx(expected), draft.text
    assert totals["concurrent"] == pytest.approx(sum(life.seconds for life in LIVES))
    if feeder.bytes_in:
        assert totals[feeder.bytes_in] == pytest.approx(300 * len(LIVES))
