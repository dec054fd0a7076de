"""The pages that start from a file and from events, run as they are written."""

import re
import time

from tests.support.manual import Page
from tests.support.oracle import stamp


def page_with_own_indices(name, server, folder, *indices):
    page = Page(name, server, folder)
    for index in indices:
        page.text = page.text.replace(index, page.index(index))
    server.name_as(f"{page.index(indices[0])}_notes")
    page.save_files()
    return page


def test_a_csv_of_trips_gives_a_page_of_concurrent_trips(server, tmp_path):
    page = page_with_own_indices("from-a-file.md", server, tmp_path, "trip_records", "trip_summaries")
    collected, _, table, _ = page.run("Make the page")
    assert collected.err.endswith("read 4 documents: 4 used\n")
    assert "2026-03-02T14:00:00 to 2026-03-02T23:30:00" in collected.err
    assert list(map(float, re.findall(r"^Total +(\S+)", table.out, re.M))) == [2.5, 3]
    assert re.search(r"^2026-03-02 08:00-06:00 +3\b", table.out, re.M)
    assert "most_trips" in (tmp_path / "trips.html").read_text()


def test_logins_and_logouts_give_the_peak_and_stay_right_from_cron(server, tmp_path):
    page = page_with_own_indices(
        "from-events.md", server, tmp_path, "vpn_records", "vpn_summaries", "vpn-events"
    )
    now = int(time.time())

    def log(*events):
        documents = {
            f"{session}-{action}": {
                "@timestamp": stamp(now - minutes * 60) + "Z",
                "action": action,
                "session": session,
            }
            for session, action, minutes in events
        }
        server.load(page.index("vpn-events"), documents)

    def peak_and_hours():
        rows = server.documents(page.index("vpn_summaries")).values()
        return max(row["most_sessions"] for row in rows), round(sum(row["sessions"] for row in rows) / 3, 6)

    log(("a", "login", 600), ("a", "logout", 540), ("b", "login", 570), ("c", "login", 90))
    *_, table = page.run("Collect what is there")
    assert re.search(r"most_sessions.*\n.*\nTotal +2\b", table.out)

    log(("b", "logout", 60), ("c", "logout", 30), ("d", "logout", 50))
    page.run("Keep it up")
    log(("d", "login", 80))
    assert not any(result.err for result in page.run("Keep it up"))
    assert peak_and_hours() == (3, 1 + 8.5 + 1 + 0.5)
