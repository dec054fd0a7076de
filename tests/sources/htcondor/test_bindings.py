"""Ads as the real bindings hand them over."""

import classad2

from etl.sources.htcondor.pool import plain


def test_expressions_are_evaluated_and_what_has_no_value_is_left_out():
    ad = classad2.ClassAd(
        '[Cpus = 2; RequestMemory = Cpus * 1024; Site = strcat("Lab", "Site"); ToE = [When = 5];'
        r' Unset = undefined; Broken = 1 / "a"; Dangling = Missing + 1; Loop = Loop; Latin1 = "Z\374rich"]'
    )
    assert plain(ad) == {"cpus": 2, "requestmemory": 2048, "site": "LabSite", "toe": {"when": 5}}
