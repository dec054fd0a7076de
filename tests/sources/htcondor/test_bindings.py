"""Ads as the real bindings hand them over."""

import classad2
import pytest

from etl.sources.htcondor.classads import plain


@pytest.mark.parametrize(
    "odd", ["Odd = undefined", r'Odd = "Z\374rich"', 'Odd = 1 / "a"', "Odd = Odd", "Odd = Missing + 1"]
)
def test_expressions_are_evaluated_and_an_odd_value_costs_only_itself(odd):
    ad = classad2.ClassAd(
        '[Cpus = 2; RequestMemory = Cpus * 1024; Site = strcat("Zü", "rich");'
        f' Owner = "é"; ToE = [when = 5]; {odd}]'
    )
    expected = {"cpus": 2, "requestmemory": 2048, "site": "Zürich", "owner": "é", "toe": {"when": 5}}
    assert plain(ad) == expected | {"odd": None}


def test_text_outside_ascii_is_kept():
    assert plain(classad2.ClassAd({"Site": "Zürich ☃"})) == {"site": "Zürich ☃"}
