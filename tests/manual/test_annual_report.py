"""The commands of the page "Annual report", as they stand there, on a few jobs of its year."""

import pytest

from etl.timetext import parse_duration
from tests.report.cluster import HOUR, at
from tests.support.command import occupancy
from tests.support.manual import Page, line_of
from tests.support.oracle import stamp

JOULES_PER_KWH = 3_600_000


def sacct_line(id, user, account, partition, start, waited, hours, cpus, kwh, gpus=0):
    times = "|".join(stamp(at(start) + offset) for offset in (-waited, 0, hours * HOUR))
    tres = f"cpu={cpus},mem=1G,gres/gpu={gpus},energy={kwh * JOULES_PER_KWH}"
    return f"{id}|lab|{user}|{account}|{partition}|COMPLETED|{times}|{tres}\n"


SACCT = (
    "JobID|Cluster|User|Account|Partition|State|Submit|Start|End|AllocTRES\n"
    + sacct_line(1, "ann", "physics", "main", "2025-12-30 12:00", 600, 48, 10, 96)
    + sacct_line(2, "ann", "physics", "main", "2026-03-10 00:00", 1200, 12, 30, 100)
    + sacct_line(3, "bob", "physics", "gpu", "2026-03-10 06:00", 1200, 10, 4, 20, gpus=2)
    + sacct_line(4, "cy", "biology", "main", "2026-03-20 00:00", 9 * HOUR, 20, 1, 10)
)


@pytest.fixture
def page(server, tmp_path):
    page = Page("annual-report.md", server, tmp_path)
    page.save_files()
    spans, summaries = server.target(server.name("spans")), page.index("occupancy_accounting")
    site = tmp_path / "site.toml"
    site.write_text(site.read_text().replace("occupancy_accounting", summaries))
    occupancy("collect", "slurm", "--file=-", "-o", spans, stdin=SACCT)
    window = ["--after=2025-07-01", "--before=2026-07-02"]
    occupancy("summarize", "--profile=spans-accounting", "-i", spans, "-o", summaries, *window)
    return page


def last_cells(result, first_cell):
    """The last cell of each line that begins so, one for each of the output's tables."""
    return [line.split()[-1] for line in result.out.splitlines() if line.startswith(first_cell)]


def test_annual_report(page, server, tmp_path):
    quarters, with_gpus = page.run("Hours, jobs and active users")
    assert last_cells(quarters, "FY2026-Q2") == ["360", "1", "1"]
    assert last_cells(quarters, "FY2026-Q3") == ["540", "3", "2"]
    assert quarters.out.splitlines()[-1].split() == ["Total", "3", "2"]
    assert last_cells(with_gpus, "Total") == ["20.0", "1"]

    (waits,) = page.run("Waits and run times")
    assert last_cells(waits, "main")[0] == "3h10m"
    cells = [line.split()[1:] for line in waits.out.splitlines() if line.startswith("main")][-1]
    expected = [1200, 9 * HOUR, 20 * HOUR, 48 * HOUR]
    assert [parse_duration(cell, "") for cell in cells] == pytest.approx(expected, rel=0.05)
    summaries = page.index("occupancy_accounting")
    flags = ["--during=FY2026", "--only=run_seconds", "--stat=median", "--distinct=user", "--format=json"]
    assert occupancy("report", "-i", server.target(summaries), *flags).rows[0]["distinct.user"] == 3

    (sizes,) = page.run("Job sizes")
    assert last_cells(sizes, "17-64") == ["360", "1"]

    (utilisation,) = page.run("Utilisation")
    assert line_of(utilisation, "main")[1:3] == [f"{64 * (184 * 24 + 1) + 128 * (181 * 24 - 1):,}", "860"]
    assert "capacity" not in utilisation.err

    highest, ends, steps = page.run("When it was fullest")
    assert line_of(highest, "Total")[2:] == ["34.0", "2026-03-10", "06:00"]
    assert last_cells(ends, "2025-12") == ["10.0"]
    assert last_cells(steps, "2026-03-10") == ["30.0", "34.0", "2.7"]

    (carbon,) = page.run("Energy and carbon")
    assert "kg CO2e" in carbon.out
    assert last_cells(carbon, "physics") == ["216", f"{72 * 0.4 + 144 * 0.35:.2f}"]
    assert "no line for" not in carbon.err

    page.run("Hand it over")
    assert ">users<" in (tmp_path / "FY2026.html").read_text()
    assert (tmp_path / "FY2026.xlsx").stat().st_size
