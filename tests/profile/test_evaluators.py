"""The evaluator in Python and the one in Painless agree on seeded random expressions, and on odd values."""

import random

import pytest

from etl.records.reading import RecordReader
from etl.window import Window
from tests.support import expressions
from tests.support.binning import chunks_of, source_of
from tests.support.glideins import T0
from tests.support.oracle import stamp

pytestmark = pytest.mark.compatibility

WINDOW = Window(T0, T0 + 1200, 1200)
BLANKS = ["", " ", "\t", "\x01", "\x1f", "\x7f", "\x85", "\u00a0", "\u2003"]
ODD_SIZES = [
    "2k\u0131b",
    "2\u212a",
    "\u0663",
    "1_000",
    "1.e3",
    "+.5G",
    "1e",
    "-0",
    "1e-400",
    "1e305P",
    "1 0",
    "2 k b",
]
EXTREMES = [1e200, -1e200, 1e308, 5e-324, -0.0]


def odd_values(rng):
    def padded(text):
        return rng.choice(BLANKS) + text + rng.choice(BLANKS)

    odd = {
        "a": rng.choice(EXTREMES),
        "size": padded(rng.choice([*ODD_SIZES, "3", "4" + rng.choice(BLANKS) + "GiB"])),
        "tres": ",".join(f"{padded(name)}={padded(str(rng.randrange(9)))}" for name in ("cpu", "mem", "cpu")),
    }
    return expressions.random_values(rng) | {name: value for name, value in odd.items() if rng.random() < 0.6}


def assert_agree(server, records, keys, amounts=()):
    """Each record is a group of its own, so a row shows what Painless made of that record."""
    times = {"from": stamp(T0), "to": stamp(T0 + 600)}
    mapping = {"from": {"type": "date"}, "to": {"type": "date"}, "n": {"type": "long"}} | expressions.MAPPING
    index = server.load(
        server.create(mapping), [times | record | {"n": n} for n, record in enumerate(records)]
    )
    fields = {f"k{place}": text for place, text in enumerate(keys)}
    metrics = {f"m{place}": text for place, text in enumerate(amounts)} or {"m": "1"}
    settings = {"start": "from", "end": "to", "group_by": ["n", *fields], "fields": fields | metrics}
    source = source_of(server.url, index, settings | {"at_start": {name: name for name in metrics}})
    in_painless = {tally.key: tally.values for tally in chunks_of(source, WINDOW)[0].bins[T0]}
    in_python = RecordReader(source, WINDOW.before).read(WINDOW, list)
    assert in_painless == {record.key: tuple(record.amounts) for record in in_python}
    return in_painless


@pytest.mark.parametrize("seed", range(12))
def test_random_expressions(server, seed):
    rng = random.Random(seed)
    keys = [
        rng.choice([expressions.number, expressions.number, expressions.text])(rng, 3).text for _ in range(15)
    ]
    # An amount must be small enough to add up, and a key need not be.
    some = [expressions.number(rng, 2).text for _ in range(20)]
    amounts = [f"if({text} < 1e250 and {text} > -1e250, {text}, 7)" for text in some]
    assert_agree(server, [odd_values(rng) for _ in range(80)], keys, amounts)


def test_every_odd_text(server):
    texts = [blank + text + blank for text in [*ODD_SIZES, "3", "3G"] for blank in BLANKS]
    records = [
        {"size": text, "tres": f"{blank}cpu{blank}={blank}1{blank}"}
        for text, blank in zip(texts, BLANKS * 99, strict=False)
    ]
    assert_agree(server, records, ["number(size)", "mebibytes(size)", "item(tres, 'cpu')"])


def test_a_product_with_a_zero_is_zero_and_what_is_no_number_stays_none(server):
    products = ["0 * (a * a)", "a * a * 0", "1 + 0 * (a * a)"]
    no_numbers = ["min(1, a * a - a * a)", "max(a * a - a * a, 1)"]
    found = assert_agree(server, [{"a": 1e200}], [*products, *no_numbers], products)
    assert found == {("0", "0", "0", "1", "unknown", "unknown"): (0.0, 0.0, 1.0)}
