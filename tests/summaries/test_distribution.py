import math
import random
from collections import Counter

import pytest

from etl.distribution import TOO_LARGE, Distribution, bucket_of, counts_of, percentile
from etl.summaries.row import Tally, as_one_group, without
from tests.support import oracle


def tally(*values):
    return Tally((), 9, 0, 0, values)


def test_a_percentile_is_within_five_percent_of_the_records_own():
    chance = random.Random(25)
    for size in (1, 2, 3, 20, 1000):
        amounts = sorted(chance.choice([0, 2 ** chance.uniform(-9.9, 49.9), 7]) for _ in range(size))
        assert list(map(bucket_of, amounts)) == list(map(oracle.bucket, amounts))
        for rank in (0, 1, 50, 95, 99.9, 100):
            found = percentile(Counter(map(bucket_of, amounts)), rank)
            assert found == pytest.approx(oracle.nearest_rank(amounts, rank), rel=0.045)


@pytest.mark.parametrize(("amount", "found"), [(1, 1), (64, 64), (0.5, 0.5), (1e-300, 0), (1e290, None)])
def test_powers_of_two_are_exact_and_the_range_has_ends(amount, found):
    assert percentile({bucket_of(amount): 3}, 50) == found


def test_no_records_have_no_percentile():
    assert percentile({5: 0, TOO_LARGE: 0}, 50) is None


def test_tallies_add_and_subtract_by_bucket():
    one, other = Distribution({3: 2, 9: 1}), Distribution({9: 4})
    whole = as_one_group([tally(0.0, one), tally(one, math.nan), tally(other, other)], 2)
    assert (whole.values[0], counts_of(whole.values[0])) == (7, {3: 2, 9: 5})
    assert math.isnan(whole.values[1])
    assert counts_of(without(whole, tally(other, 0.0)).values[0]) == {3: 2, 9: 1}


def test_a_record_whose_amount_has_changed_is_taken_from_the_nearest_bucket():
    assert counts_of(Distribution({10: 1, 90: 1}) - Distribution({80: 1})) == {10: 1}
