import json

import pytest

from etl.errors import UsageError
from etl.sources.htcondor import saved
from tests.sources.htcondor.support import CAPTURES, captured

TEXT = (CAPTURES / "history-epochs.json").read_text()
ADS = captured("history-epochs")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param("\ufeff" + TEXT.replace("\n", "\r\n"), id="windows"),
        pytest.param(json.dumps(ADS[:4]) + "\n" + json.dumps(ADS[4:]), id="appended"),
        pytest.param(TEXT + TEXT, id="twice"),
        pytest.param("\n\n".join(map(json.dumps, ADS)), id="lines"),
        pytest.param("\n-- Schedd: ap1 : <127.0.0.1:9618?addrs=[--1]>\n" + TEXT, id="banner"),
        pytest.param("History of 25 December\n\n" + TEXT + "10 jobs\n", id="title"),
        pytest.param([{name.upper(): value for name, value in ad.items()} for ad in ADS], id="upper-case"),
        pytest.param(
            [
                {
                    name: str(value) if type(value) in (int, float, bool) else value
                    for name, value in ad.items()
                }
                for ad in ADS
            ],
            id="quoted-numbers",
        ),
    ],
)
def test_other_ways_of_saving_give_the_same_spans(convert, content):
    assert convert(content) == convert(TEXT)


@pytest.mark.parametrize("usual_size", [100, 6000])
def test_a_file_is_read_in_blocks(convert, monkeypatch, usual_size):
    expected = convert(TEXT)
    monkeypatch.setattr(saved, "LARGEST_AD", 6000)
    monkeypatch.setattr(saved, "_USUAL_AD", usual_size)
    assert convert(TEXT) == expected
    broken = TEXT.replace('"ClusterId": 3,', '"ClusterId" 3,')
    line = TEXT[: TEXT.index('"ClusterId": 3,')].count("\n") + 1
    with pytest.raises(UsageError, match=f"line {line} is not valid JSON"):
        convert(broken)


@pytest.mark.parametrize("content", ["", "[\n]\n"])
def test_no_ads_are_no_spans(convert, content):
    assert convert(content) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(TEXT[:20_000], "cut short", id="cut-in-an-ad"),
        pytest.param(TEXT.rstrip().removesuffix("]"), "cut short", id="cut-after-an-ad"),
        pytest.param(" ID  OWNER\n 1.0 alice\n", "it is not JSON", id="table"),
        pytest.param(TEXT + "ClusterId = 1\n", "in a file of JSON", id="mixed"),
        pytest.param("[ ClusterId = 1; ]", "line 1 is not the start of an ad", id="new-classads"),
        pytest.param(TEXT.encode("utf-16").decode(errors="replace"), "as UTF-8", id="utf-16"),
        pytest.param('[{"a":' + "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param('[{"a":"' + "x" * 9_000_000 + '"}]', "has over 4,000,000 characters", id="huge"),
        pytest.param([{"MyType": "Scheduler", "Name": "ap1"}], "no ad of a machine or a job", id="schedds"),
        pytest.param([ADS[0] | {"StarterExitStatus": 0}], "condor_history -startd", id="startd-history"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(convert, content, cause):
    with pytest.raises(UsageError, match=cause):
        convert(content)
