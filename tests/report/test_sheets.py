"""CSV files as spreadsheets save them."""

from datetime import UTC

import pytest

from etl.errors import UsageError
from etl.report.asking.sheet import read_sheet
from tests.report.rows import MARCH


def read(path):
    sheet = read_sheet(path, "--rates", lambda names: {"resource", "rate"} <= set(names), "both")
    days = [sheet.dates(line, sheet.column(["from"]), MARCH, UTC) for line in sheet.lines]
    resources = [line.cells["resource"] for line in sheet.lines]
    return list(zip(resources, sheet.numbers("rate"), [day and day.start for day in days], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "resource,rate,from\nCpus,0.015,\nGPUs,1200.5,2026-03-01\n",
        "\ufeffsep=;\r\nResource ;Rate (€/h);FROM\r\nCpus;0,015 €;\r\nGPUs;1.200,50 €;01.03.2026\r\n;;\r\n",
        'Rates for 2026\n\nfrom\trate\tresource\t\n\t1.5e-2\tCpus\t\n\n46082\t"1\u00a0200.5"\tGPUs\t\n',
        'resource, rate, from\rCpus, $0.015\rGPUs, "$1,200.50", 1 Mar 2026 00:00\rTotal, 1200.515,\r',
        "resource|rate|from\nCpus|.015|\nGPUs|1'200.5|March 2026\n",
    ],
)
def test_the_same_rates_however_they_were_saved(saved, text):
    assert read(saved(text)) == [("Cpus", 0.015, None), ("GPUs", 1200.5, MARCH)]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ('resource,rate\nCpus,"1,500"\n', 1500),
        ("resource,rate\nCpus,1.500\n", 1.5),
        ("resource;rate\nCpus;1.500\nGPUs;0,5\n", 1500),
        ("resource;rate\nCpus;1,500\nGPUs;2.000.000\n", 1.5),
        ("resource;rate\nCpus;0.125\n", 0.125),
        ("resource;rate\nCpus;0,125\n", 0.125),
    ],
)
def test_the_rest_of_the_file_settles_a_separator(saved, text, first):
    assert read(saved(text))[0][1] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("resource;rate\nCpus;1.500\n", 'line 2: rate "1.500" is ambiguous'),
        ("resource,rate\nCpus,0,5\n", 'line 2: "5" is in a column that has no name'),
        ("resource,rate\n\nCpus,\n", 'line 3: rate "" is not a number'),
        ("resource,rate\nCpus,NaN\n", "is not a number"),
        ("resource,rate\nCpus,1e999\n", "is not a number"),
        ("resource,rate\nCpus,-1\n", "is not a number of zero or more"),
        ("resource,rate\nCpus,$1\nGPUs,€2\n", "Use one currency"),
        ("resource,rate,from\nCpus,1,03/04/2026\n", "line 2: .* ambiguous"),
        ("resource,rate,from\nCpus,1,30d\n", "line 2: from"),
        ("resource,rate,Rate\nCpus,1,2\n", 'two columns "rate"'),
        ("resource,rate\n", "no lines below its header"),
        ("", "no header row"),
    ],
)
def test_an_unclear_file_is_refused(saved, text, message):
    with pytest.raises(UsageError, match=message):
        read(saved(text))


def test_a_file_that_is_not_utf8_says_how_to_save_it(tmp_path):
    (tmp_path / "rates.csv").write_text("resource,rate\nCpus,1\n", encoding="utf-16")
    with pytest.raises(UsageError, match="CSV UTF-8"):
        read(tmp_path / "rates.csv")


def test_reading_stops_at_the_most_lines(saved):
    with pytest.raises(UsageError, match="more than 2 lines"):
        read_sheet(saved("rate\n1\n2\n3\n"), "--rates", lambda names: "rate" in names, "it", most_lines=2)
