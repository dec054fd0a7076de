"""The evaluator in Python and the one in Painless agree on seeded random expressions, and on odd values."""

import random

import pytest

from etl.records.reading import RecordReader
from etl.window import Window
from tests.support import expressions
from tests.support.binning import chunks_of, source_of
from tests.support.command import occupancy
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
    *(
        "500m",
        "500 m",
        "1e3m",
        "7n",
        "1e305E",
        "2Gi",
        "2gi",
        "2 Gi",
        "2Gii",
        "i",
        "mi",
        "1Ei",
        "1E3",
        "1k",
        "1K",
    ),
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


def test_quantities_and_cuts_have_their_documented_values(server):
    record = {"size": "500m", "word": "slot1_6@ep4.example.org", "tres": "cpu=4,gres/gpu:a100=2"}
    expected = {
        "number(size)": "0.5",
        "number('2Gi') / 1048576": "2048",
        "number('129M')": "129000000",
        "mebibytes('2Gi')": "2048",
        "before(after(word, '@'), '.')": "ep4",
        "before(after(tres, 'gres/gpu:'), '=')": "a100",
        "after(size, '@')": "unknown",
        "before(size, '@')": "500m",
        "after_last(word, '.')": "org",
        "before_last(word, '.')": "slot1_6@ep4.example",
        "contains(tres, 'gpu')": "1",
    }
    assert list(assert_agree(server, [record], list(expected))) == [("0", *expected.values())]


@pytest.mark.parametrize("flags", [[], ["--chunk-bins=1", "--page-size=1"]])
def test_text_that_is_no_number_is_counted_and_named(server, tmp_path, flags):
    times = {"from": stamp(T0), "to": stamp(T0 + 3000)}
    texts = ["500m", "two", "two", "a few", "", " ", None]
    index = server.load(server.create(), [times | {"cpu": text, "n": n} for n, text in enumerate(texts)])
    (tmp_path / "profile.toml").write_text(
        'start = "from"\nend = "to"\ngroup_by = ["n"]\n'
        '[fields]\ncores = "number(cpu)"\n[metrics]\nheld = "cores"\ntwice = ["cores", 2]'
    )
    window = ["--after", stamp(T0), "--before", stamp(T0 + 3600), *flags]
    result = occupancy(
        "summarize", "-y", "--profile", tmp_path / "profile.toml", "-i", server.target(index), *window
    )
    assert result.err.count('number() cannot read the text of "cpu" in 3 records, such as "a few"') == 1
    assert sum(row["held"] for row in result.rows) * 1200 == pytest.approx(1500)
