"""The summaries know what they cover, and a report says what follows from that."""

import pytest

from tests.support.cron import CPUS, DAY, HOUR, MIDNIGHT, Cron, jobcomp
from tests.support.oracle import stamp

DAYS = 10
TOTAL = DAYS * (8 * 4 + 1)


def office_hours(days=range(DAYS)):
    jobs = {day: jobcomp(day, day * DAY + 9 * HOUR, day * DAY + 17 * HOUR, cpus=4) for day in days}
    return jobs | {
        f"b{day}": jobcomp(100 + day, day * DAY + 9 * HOUR, day * DAY + 10 * HOUR, "bob") for day in days
    }


@pytest.fixture
def cron(server):
    cron = Cron(server)
    cron.add(office_hours())
    cron.tick(DAYS * DAY + HOUR)
    return cron


def tier(cron, *flags):
    cron.coarsen(name := cron.server.name("tier"), *flags)
    return name


def copy_of(cron, index):
    """A restored snapshot has the same mapping and documents, under another name."""
    server, name = cron.server, cron.server.name("restored")
    server.call("PUT", f"/{name}", {"mappings": server.call("GET", f"/{index}/_mapping")[index]["mappings"]})
    return server.load(name, server.documents(index, notes=True))


def hours(cron, *indices, before=DAYS * DAY):
    lines, warnings = cron.report(index=",".join(indices), before=before)
    return round(sum(line[CPUS] for line in lines), 6), warnings


def test_a_quiet_night_draws_no_warning(cron):
    assert hours(cron, cron.output) == (TOTAL, "")
    assert hours(cron, tier(cron)) == (TOTAL, "")


def test_time_that_was_never_summarized_does(server):
    cron = Cron(server)
    cron.add(office_hours())
    cron.now = DAYS * DAY + HOUR
    for first, last in [(0, 3), (5, DAYS)]:
        cron.run(
            "summarize",
            f"--after={stamp(MIDNIGHT + first * DAY)}",
            f"--before={stamp(MIDNIGHT + last * DAY)}",
        )
    assert "Nothing is recorded for 2d: " in hours(cron, cron.output)[1]


def test_rows_that_were_deleted_by_hand_do_not_pass_for_quiet_time(cron):
    old = {"range": {"timestamp": {"lt": (MIDNIGHT + 6 * DAY) * 1000, "format": "epoch_millis"}}}
    cron.server.call("POST", f"/{cron.output}/_delete_by_query?refresh=true", {"query": old})
    assert "Nothing is recorded" in hours(cron, cron.output)[1]


def test_the_fine_tier_names_the_tier_that_has_its_pruned_time(cron):
    cron.prune(daily := tier(cron), 4 * DAY)
    for before in (2 * DAY, DAYS * DAY):
        (warning,) = hours(cron, cron.output, before=before)[1].splitlines()
        assert f"It is in {daily}: report on {cron.output},{daily}." in warning
    assert hours(cron, cron.output, daily) == (TOTAL, "")


def test_two_tiers_of_one_index_count_once(cron):
    whole, merged = tier(cron), tier(cron, "--drop=user")
    assert hours(cron, merged, whole) == (TOTAL, "")
    by_user, _ = cron.report("--by=user", index=f"{merged},{whole}", before=DAYS * DAY)
    assert {line["user"] for line in by_user} == {"ann", "bob"}


def test_a_pruned_index_with_two_tiers_counts_once(cron):
    quarters, daily = tier(cron, "--interval=6h"), tier(cron)
    cron.prune(daily, 4 * DAY)
    assert hours(cron, cron.output, quarters, daily) == (TOTAL, "")
    assert hours(cron, quarters, daily) == (TOTAL, "")


def test_a_restored_copy_counts_once_beside_its_tier_and_its_original(cron):
    cron.add({"morning": jobcomp(201, DAYS * DAY + 2 * HOUR, DAYS * DAY + 3 * HOUR)})
    cron.tick(DAYS * DAY + 4 * HOUR)
    restored = copy_of(cron, cron.output)
    cron.add(office_hours([DAYS, DAYS + 1]))
    cron.tick((DAYS + 2) * DAY + HOUR)
    for other in (tier(cron), cron.output):
        assert hours(cron, restored, other, before=(DAYS + 2) * DAY) == (TOTAL + 1 + 2 * 33, "")


def test_a_pruned_index_and_its_tier_are_both_restored_under_other_names(cron):
    cron.prune(daily := tier(cron), 3 * DAY)
    fine, coarse = copy_of(cron, cron.output), copy_of(cron, daily)
    assert hours(cron, fine, coarse) == (TOTAL, "")
    assert "was pruned" in hours(cron, fine, cron.output)[1]


class TestAnotherProfileOfTheSameRecords:
    def other(self, cron, tmp_path, text):
        (tmp_path / "other.toml").write_text(text)
        other = Cron(cron.server, tmp_path / "other.toml")
        other.tick(cron.now)
        return other.output

    def test_one_with_the_same_metrics_is_refused(self, cron, tmp_path):
        other = self.other(cron, tmp_path, 'extends = "jobcomp"\ngroup_by = ["account", "cluster"]')
        assert "would count twice" in cron.report(index=f"{cron.output},{other}", code=2)[1]

    def test_the_same_one_counts_once(self, cron, tmp_path):
        other = self.other(cron, tmp_path, 'extends = "jobcomp"\ninterval = "20m"')
        assert hours(cron, cron.output, other) == (TOTAL, "")

    def test_one_with_other_metrics_adds_them(self, cron, tmp_path):
        other = self.other(cron, tmp_path, 'extends = "jobcomp-queue"')
        assert hours(cron, cron.output, other)[0] == TOTAL

    def test_two_with_different_filters_add_up_with_a_warning(self, cron, tmp_path):
        both = [
            self.other(cron, tmp_path, f'extends = "jobcomp"\nfilter = "username:{user}"')
            for user in ("ann", "bob")
        ]
        total, warnings = hours(cron, *both)
        assert (total, "under different filters" in warnings) == (TOTAL, True)


def test_percentiles_of_a_coarse_tier_are_marked_and_name_the_bin(cron):
    (sharp,), warnings = cron.report("--stat=max,p95", before=DAYS * DAY)
    assert (sharp[f"max.{CPUS}"], sharp["estimated"], warnings) == (5, False, "")
    (blunt,), warnings = cron.report("--stat=max,p95", index=tier(cron), before=DAYS * DAY)
    assert (blunt[f"max.{CPUS}"], blunt["estimated"]) == (pytest.approx(33 / 24), True)
    assert "means over 1d" in warnings


def test_a_users_own_key_may_be_called_source(server, tmp_path):
    cron = Cron(server, tmp_path / "flows.toml")
    cron.profile.write_text('start = "from"\nend = "to"\ngroup_by = ["source"]\n[metrics]\nflows = 1')
    times = {"from": stamp(MIDNIGHT), "to": stamp(MIDNIGHT + HOUR)}
    cron.add([times | {"source": f"10.0.0.{n}"} for n in range(120)])
    cron.tick(DAY)
    assert [line["flows"] for line in cron.report()[0]] == [pytest.approx(120)]
    assert len(cron.report("--by=source")[0]) == 120
    table = cron.command("report", "-i", cron.output, "--after=1d", "--by=source").out
    assert any(line.lower().startswith("total") and "120" in line for line in table.splitlines())
    cron.coarsen(server.name("daily"), "--drop=source")
