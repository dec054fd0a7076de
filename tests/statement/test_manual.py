"""The commands of docs/month-end.md, as they stand there."""

from tests.statement.centre import Issued
from tests.support.command import occupancy
from tests.support.manual import Page, line_of

HEADER = "JobID|Cluster|User|Account|Partition|State|Start|End|TotalCPU|AllocTRES\n"
SACCT = """\
1|lab|ann|physics|main|COMPLETED|2026-03-10T00:00:00Z|2026-03-14T04:00:00Z|900:00:00|cpu=10,mem=1G
2|lab|bob|physics|gpu|TIMEOUT|2026-03-10T00:00:00Z|2026-03-12T02:00:00Z|50:00:00|cpu=4,mem=1G,gres/gpu=2
3|lab|cy|biology|main|COMPLETED|2026-03-31T20:00:00Z|2026-04-01T06:00:00Z|150:00:00|cpu=30,mem=1G
"""
LATE = "4|lab|cy|biology|main|COMPLETED|2026-03-20T00:00:00Z|2026-03-20T10:00:00Z|1:00:00|cpu=5,mem=1G\n"


def test_month_end(server, tmp_path):
    page = Page("month-end.md", server, tmp_path)
    page.save_files()
    page.indices |= {name: str(tmp_path / name) for name in ("bills", "bills/2026-03", "bills/2026-04")}
    spans, summaries = server.target(page.index("occupancy_spans")), page.index("occupancy_accounting")

    def collect(sacct):
        occupancy("collect", "slurm", "--file=-", "-o", spans, stdin=HEADER + sacct)
        window = ("--after=2026-03-01", "--before=2026-05-01")
        occupancy("summarize", "--profile=spans-accounting", "-i", spans, "-o", summaries, *window)

    collect(SACCT)
    march = Issued(tmp_path / "bills/2026-03", *page.run("Issue the first month"))
    assert march.amounts() == {"Curie": "76.00", "Mendel": "2.40"}
    assert "Overdrawn by 200.00" in march.page("Curie")
    for name in (*march.table("summary")[0], *(path.name for path in march.folder.glob("[a-z]*"))):
        assert f"`{name}`" in page.text

    collect(LATE)
    april = Issued(tmp_path / "bills/2026-04", *page.run("Issue each later month"))
    assert april.amounts() == {"Curie": "0.00", "McClintock": "3.60", "Mendel": "1.00"}

    (records,) = page.run("Answer a question about a line")
    assert line_of(records, "2 ")[-5:] == ["TIMEOUT", "50.00", "200.00", "100.00", "56.00"]
    assert line_of(records, "Total")[-1] == "76.00"

    by_account, waste = page.run("Look behind the totals")
    assert line_of(by_account, "physics")[1] == "1,200"
    assert line_of(waste, "bob")[1:] == ["200", "150", "25%"]


def test_the_sites_file_stands_for_the_options(centre):
    (config := centre.folder / "site.toml").write_text(f"""
        address = "{centre.server.url}"
        [summaries.usage]
        profile = "spans-by-user"
        input_index = "{centre.spans}"
        output_index = "{centre.summaries}"
        [report]
        rates = "rates.csv"
        lookup = ["lookup.csv"]
        issuer = "Research Computing"
    """)
    asked, folder = ("--config", config, "--during=2026-03"), centre.folder / "march"
    march = Issued(folder, occupancy("statement", *asked, "--out", folder))
    assert march.amounts() == {"Curie": "76.00", "Mendel": "2.40"}
    assert "Research Computing" in march.page("Curie")
    assert "Nothing has changed" in occupancy("statement", "--config", config, "--against", folder).out
    assert line_of(occupancy("itemize", *asked, "--where=pi=Curie"), "Total")[-1] == "76.00"
