"""Indices that each release really wrote are carried on, under the smallest roles of docs/clusters.md."""

import json
import re

import pytest

from tests.formats.scenarios import FOLDER, LATER, LOCAL, LOCAL_DAY, OTHERS, SACCT_HEADER, SCENARIOS, WINDOW
from tests.support.command import occupancy
from tests.support.cron import DAY, MIDNIGHT, Cron
from tests.support.glideins import HOUR, T0, figures
from tests.support.proxy import engine_error

pytestmark = pytest.mark.compatibility

FORMATS = [1, 2, 3]
TODAYS_FORMAT = FORMATS[-1]


class Site:
    """A sample's two indices, behind a proxy that refuses all that the roles do not allow."""

    def __init__(self, server, proxy, name, format):
        self.server, self.sample = server, json.loads((FOLDER / f"{name}-{format}.json").read_text())
        self.source, self.output = (self._restore(self.sample[role]) for role in ("source", "output"))
        self.url, self.profile = proxy.url, f"--profile={(SCENARIOS | OTHERS)[name].profile}"
        self.writable, self.refused = [self.output], []
        proxy.rule = self._authorize

    def _restore(self, index):
        name = self.server.name()
        self.server.call("PUT", f"/{name}", {"mappings": index["mappings"]})
        return self.server.load(name, index["documents"])

    def restore_tier(self):
        """Its rows name the fine index, which has another name now."""
        text = json.dumps(self.sample["tier"]).replace(self.sample["output"]["name"], self.output)
        self.writable.append(tier := self._restore(json.loads(text)))
        return tier

    @property
    def sample_rows(self):
        return {id: row for id, row in self.sample["output"]["documents"].items() if "timestamp" in row}

    def _authorize(self, request):
        path = request.path.partition("?")[0]
        readable = "|".join([self.source, *self.writable])
        reading = rf"(GET|POST) /(({readable})(,|%2C)?)+/(_search|_field_caps)"
        writing = rf"(POST|PUT) /({'|'.join(self.writable)})/_bulk"
        if re.fullmatch(rf"{reading}|{writing}|(POST|DELETE) /_search/scroll", f"{request.method} {path}"):
            return None
        # The rights to refresh and to read settings are optional, so they are asked for and may be refused.
        if not path.endswith(("/_refresh", "/_settings/index.uuid")):
            self.refused.append(f"{request.method} {path}")
        return engine_error(403, "security_exception")

    def run(self, command, *flags, **expectations):
        indices = ["-i", f"{self.url}/{self.source}", "-o", self.output]
        result = occupancy(command, self.profile, *indices, *WINDOW, *flags, **expectations)
        assert self.refused == []
        return result

    def rows(self):
        return self.server.documents(self.output)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", SCENARIOS)
def test_rows_are_rewritten_at_most_once_and_keep_their_ids_and_figures(server, proxy, name, format):
    site = Site(server, proxy, name, format)
    stored = site.sample_rows
    site.run("verify")
    assert occupancy("report", "-i", f"{site.url}/{site.output}", "--format=json", *WINDOW[:4]).out

    first = figures(site.run("summarize"))
    assert (first["written"], first["deleted"]) == (0 if format == TODAYS_FORMAT else len(stored), 0)
    rows = site.rows()
    assert rows.keys() == stored.keys()
    for id, row in stored.items():
        assert {field: rows[id][field] for field in row} == row | {"digest": rows[id]["digest"]}
    assert figures(site.run("summarize"))["unchanged"] == len(stored)
    site.run("verify")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", SCENARIOS)
def test_stored_rows_are_protected_from_the_first_run(server, proxy, name, format):
    site = Site(server, proxy, name, format)
    server.remove(site.source, list(site.sample["source"]["documents"]))
    site.run("summarize", code=3)
    assert site.rows() == site.sample_rows


@pytest.mark.parametrize("format", FORMATS)
def test_a_stored_running_span_ends_sooner_than_it_seemed(server, proxy, format):
    site = Site(server, proxy, "spans", format)
    site.writable.append(site.source)
    ended = (
        "2|lab|chemistry|bob|FAILED|2026-03-01T10:10:00|2026-03-01T10:15:00|05:00||cpu=4,mem=8G,gres/gpu=1\n"
    )
    occupancy("collect", "slurm", "--file=-", "-o", f"{site.url}/{site.source}", stdin=SACCT_HEADER + ended)
    assert server.documents(site.source).keys() == site.sample["source"]["documents"].keys()
    site.run("summarize")
    seconds = {"running": 0, "failed": 4 * 300, "finished": 2 * 1200}
    assert {
        status: sum(row[f"claimed.{status}.Cpus"] * 1200 for row in site.rows().values())
        for status in seconds
    } == pytest.approx(seconds)


@pytest.mark.parametrize("format", FORMATS[1:])
def test_a_pruned_index_and_its_tier_are_carried_on(server, proxy, format):
    site = Site(server, proxy, "pruned", format)
    tier, fine = site.restore_tier(), f"{site.url}/{site.output}"

    def hours(indices):
        result = occupancy("report", "-i", indices, "--format=json", *LATER[:4])
        return sum(line["offered.Cpus"] for line in result.rows), result.err

    exact = 4 * (600 + 600 + 2000 + HOUR) / HOUR
    for _ in range(2):
        assert hours(f"{fine},{tier}")[0] == pytest.approx(exact)
        assert "was pruned" in hours(fine)[1]
        site.run("summarize", *LATER)
        occupancy("coarsen", "-i", fine, "-o", tier, "--interval=1h", "--before", LATER[3], "--origin=fine")
        assert site.rows().keys() == site.sample_rows.keys()
    assert site.refused == []


def test_distributions_and_a_tier_of_local_days_are_carried_on(server, proxy):
    site = Site(server, proxy, "local", 3)
    tier, fine = site.restore_tier(), f"{site.url}/{site.output}"
    question = ["--during=2026-03-01", f"--timezone={LOCAL.zone}", "--stat=median", "--format=json"]
    for index in (fine, f"{site.url}/{tier}"):
        (line,) = occupancy("report", "-i", index, *question).rows
        assert line["claimed.total.Cpus"] == pytest.approx((2 * 20 + 4 * 45) / 60)
        assert (line["count.run_seconds"], line["median.run_seconds"]) == (1, pytest.approx(1200, rel=0.05))
    site.run("verify")
    assert figures(site.run("summarize"))["written"] == 0
    stored = server.documents(tier)
    occupancy("coarsen", "-i", fine, "-o", tier, *LOCAL_DAY)
    # The digests are made of the fine index's name too.
    assert {
        id: row | {"digest": stored[id]["digest"]} for id, row in server.documents(tier).items()
    } == stored
    assert site.refused == []


@pytest.mark.parametrize(
    ("profile", "metric"), [("jobcomp", "ended.runs"), ("jobcomp-queue", "started.jobs")]
)
def test_rows_of_the_released_jobcomp_profiles_are_corrected_with_no_flag(server, profile, metric):
    sample = json.loads((FOLDER / f"{profile}-2.json").read_text())
    cron = Cron(server, profile)
    cron.add(sample["source"]["documents"])
    server.call("PUT", f"/{cron.output}", {"mappings": sample["output"]["mappings"]})
    server.load(cron.output, sample["output"]["documents"])
    assert cron.total(metric) > 1
    cron.tick(T0 + DAY - MIDNIGHT, "--origin=pool")
    assert cron.total(metric) == 1
