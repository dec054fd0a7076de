import itertools

import pytest

from etl.sources.htcondor import machines
from tests.sources.htcondor.support import captured, changed, claims, length, offers, seconds

(SLOT,) = captured("status-idle")
STARTED = SLOT["DaemonStartTime"]
RUN = captured("history-epochs")[0]


def test_dynamic_slots_add_no_capacity(convert):
    assert convert(captured("status-busy")) == [
        {
            "source": "htcondor",
            "pool": "htcondor",
            "site": "LabSite",
            "slot_type": "GPU",
            "start": "2026-12-25T08:18:18Z",
            "end": "2026-12-25T08:18:24Z",
            "offered.GPUs": 2.0,
            "offered.Cpus": 8.0,
            "offered.Memory": 16384.0,
            "offered.Disk": 10485760.0,
            "record": "machine",
            "host": "node1",
        }
    ]


@pytest.mark.parametrize(
    ("names", "hosts"),
    [
        (["slot1@a", "slot2@a", "slot10@A"], ["a"]),
        (["slot1@a", "gpu_slot2@a", "backfill3@a"], ["a"]),
        (["slot1@a", "slot1@b"], ["a", "b"]),
        (
            ["slot1@glidein_1_2@a", "slot2@glidein_1_2@a", "slot1@glidein_3_4@a"],
            ["glidein_1_2@a", "glidein_3_4@a"],
        ),
        (["glidein_1_2@a", "glidein_3_4@a", "567@a", "a"], ["567@a", "a", "glidein_1_2@a", "glidein_3_4@a"]),
    ],
)
def test_each_startd_is_offered_once(convert, names, hosts):
    spans = convert([changed(SLOT, Name=name, SlotType="Static") for name in names])
    assert sorted((span["host"], span["offered.Cpus"]) for span in spans) == [(host, 8) for host in hosts]


def test_later_polls_extend_the_span_in_any_order(convert):
    later = changed(SLOT, LastHeardFrom=STARTED + 600, TotalDisk=5)
    for polls in ([SLOT], [later]), ([later], [SLOT]):
        (span,) = convert(*polls)
        assert (length(span), span["offered.Disk"]) == (600, 5)


def test_a_run_shows_that_its_machine_was_still_there(convert):
    (offer,) = offers(convert([RUN], [SLOT]))
    assert seconds(offer["end"]) == RUN["EpochWriteDate"]


def test_a_run_in_an_unseen_life_extends_no_other(convert):
    shift = 86400
    later = changed(
        RUN,
        JobCurrentStartDate=RUN["JobCurrentStartDate"] + shift,
        EpochWriteDate=RUN["EpochWriteDate"] + shift,
        PublicClaimId=f"<127.0.0.1:9618>#{STARTED + shift}#1#...",
    )
    assert length(*offers(convert([later], [SLOT]))) == 1


def test_lives_of_a_restarted_startd_never_overlap(convert):
    restarted = changed(SLOT, DaemonStartTime=STARTED + 52, LastHeardFrom=STARTED + 100)
    old, new = offers(convert([SLOT], [restarted], [RUN]))
    assert (length(old), length(new)) == (52, 48)


def test_a_run_takes_its_machines_keys(convert):
    bare = changed(RUN, MachineAttrGLIDEIN_Site0=...)
    assert [convert([bare])[0].get(key) for key in ("site", "slot_type")] == [None, "CPU"]
    (claim,) = claims(convert([bare], [SLOT]))
    assert (claim["site"], claim["slot_type"], claim["claimed.total.GPUs"]) == ("LabSite", "GPU", 0)


def test_the_site_attribute_is_a_setting(convert):
    spans = convert([SLOT, RUN], site_attribute="glidein_resourcename")
    assert [span["site"] for span in spans] == ["LabSite_CE1"] * 2


def test_times_in_milliseconds(convert):
    times = {name: SLOT[name] * 1000 for name in ("DaemonStartTime", "LastHeardFrom")}
    assert convert([SLOT | times]) == convert([SLOT])


def test_a_hibernating_machine_offers_nothing_more(convert):
    asleep = changed(SLOT, Offline=True, MyCurrentTime=STARTED + 60, LastHeardFrom=STARTED + 9000)
    assert length(*convert([asleep])) == 60


def test_a_machine_with_no_start_counts_from_its_first_sighting(convert):
    polls = [changed(SLOT, DaemonStartTime=None, LastHeardFrom=STARTED + at) for at in (600, 0, 300, 90_000)]
    assert [length(span) for span in offers(convert(polls))] == [600, 0]


def test_no_odd_attribute_costs_the_machine(convert):
    values = [..., None, "/Expr(x)/", "", -1, 1e300, True, [], {}]
    for name, value in itertools.product([*machines.ATTRIBUTES, "GLIDEIN_Site"], values):
        (span,) = convert([changed(SLOT, **{name: value})])
        assert 0 <= length(span) <= 1, (name, value)
        assert span.get("offered.Cpus") == (None if name == "TotalCpus" else 8), (name, value)
