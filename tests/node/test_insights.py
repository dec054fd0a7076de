import time
from email.utils import formatdate

import pytest

from etl.errors import UsageError
from etl.node.delivery import Limits
from etl.node.outputs import insights_target
from etl.node.outputs.insights import Insights
from etl.node.sample import Backlog
from tests.node.insights_mock import KEY, InsightsMock
from tests.node.support import GIB, sample
from tests.support.command import occupancy
from tests.support.waiting import eventually

CONNECTION_STRING = "APPLICATIONINSIGHTS_CONNECTION_STRING"
POINTS = 12


@pytest.fixture
def mock():
    with InsightsMock() as running:
        yield running


@pytest.fixture
def deliver(mock, faults):
    def deliver():
        output = Insights(insights_target.find(mock.environment), "lab", "n1", faults)
        output.emit(sample())
        eventually(lambda: not output.delivery.backlog().queued)
        return output.delivery.backlog()

    return deliver


def test_the_envelope_and_the_names_that_batch_explorer_queries(mock, deliver):
    assert deliver() == Backlog(0, POINTS, 0)
    (request,) = mock.requests
    assert (request["path"], request["type"]) == ("/v2.1/track", "application/json")
    assert request["items"][0] == {
        "ver": 1,
        "name": "Microsoft.ApplicationInsights.Metric",
        "time": "2026-03-01T10:00:00Z",
        "iKey": KEY,
        "tags": {"ai.cloud.role": "lab", "ai.cloud.roleInstance": "n1"},
        "data": {
            "baseType": "MetricData",
            "baseData": {
                "ver": 2,
                "metrics": [{"name": "Cpu usage", "value": 20}],
                "properties": {"Cpu #": "0"},
            },
        },
    }
    sent = [item["data"]["baseData"] for item in request["items"][1:]]
    assert [(*data["metrics"][0].values(), data["properties"]) for data in sent] == [
        ("Cpu usage", 5, {"Cpu #": "1"}),
        ("Disk usage", 30 * GIB, {"Disk": "/"}),
        ("Disk free", 70 * GIB, {"Disk": "/"}),
        ("Disk usage", 10 * GIB, {"Disk": "/mnt"}),
        ("Disk free", 40 * GIB, {"Disk": "/mnt"}),
        ("Memory used", 2 * GIB, {}),
        ("Memory available", 6 * GIB, {}),
        ("Disk read", 1000, {}),
        ("Disk write", 2048, {}),
        ("Network read", 3000, {}),
        ("Network write", 4000, {}),
    ]


def test_206_resends_only_the_retryable_items(mock, deliver):
    statuses = {7: 429, 1: 400, 3: 500, 99: 503}
    mock.script = [
        (206, {}, {"errors": [{"index": at, "statusCode": code} for at, code in statuses.items()]})
    ]
    assert deliver() == Backlog(0, POINTS - 1, 1)
    first, second = (request["items"] for request in mock.requests)
    assert second == [first[3], first[7]]


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_429_waits_for_retry_after(mock, deliver, form):
    started = time.monotonic()
    mock.script = [(429, {"Retry-After": "1" if form == "seconds" else formatdate(time.time() + 2)}, {})]
    assert deliver() == Backlog(0, POINTS, 0)
    assert mock.requests[1]["at"] - started >= 1


@pytest.mark.parametrize("status", [408, 500, 502, 503, 504, None])
def test_a_transient_fault_loses_and_repeats_nothing(mock, deliver, status):
    mock.script = [(status, {"Retry-After": "soon"}, "<html>")]
    assert deliver() == Backlog(0, POINTS, 0)
    assert mock.accepted == mock.requests[0]["items"]


@pytest.mark.parametrize("status", [302, 400, 401, 439])
def test_a_refusal_is_dropped_and_counted(mock, deliver, faults, status):
    mock.script = [(status, {"Location": "/login"}, {})]
    assert deliver() == Backlog(0, 0, POINTS)
    assert len(mock.requests) == 1
    assert f"HTTP {status}" in faults.standing()["app-insights"]


def test_a_redirect_keeps_the_body(mock, deliver):
    mock.script = [(307, {"Location": "/regional/v2.1/track"}, {})]
    assert deliver() == Backlog(0, POINTS, 0)
    assert (mock.requests[1]["path"], len(mock.accepted)) == ("/regional/v2.1/track", POINTS)


def test_an_outage_keeps_the_newest_points_within_the_bound(mock, faults):
    mock.usual = (503, {}, {})
    output = Insights(insights_target.find(mock.environment), "lab", "n1", faults, Limits(2 * POINTS, POINTS))
    for second in range(50):
        output.emit(sample(second))
    eventually(lambda: output.delivery.backlog() == Backlog(2 * POINTS, 0, 48 * POINTS))
    mock.usual = (200, {}, {"errors": []})
    eventually(lambda: not output.delivery.backlog().queued)
    assert {item["time"] for item in mock.accepted} == {"2026-03-01T10:00:48Z", "2026-03-01T10:00:49Z"}


def test_sampling_goes_on_through_503_and_sigterm_flushes_the_queue(mock, agent):
    mock.usual = (503, {}, {})
    batch = {"AZ_BATCH_POOL_ID": "render", "AZ_BATCH_NODE_ID": "tvm-1"}
    running = agent("--format", "json", env=mock.environment | batch)
    eventually(lambda: "HTTP 503" in running.log)
    latest = running.wait_for_samples(5)
    assert latest["outputs"]["app-insights"]["queued"] > 0
    assert "HTTP 503" in latest["faults"]["app-insights"]
    mock.usual = (200, {}, {"errors": []})
    running.stop()
    memory = [
        item for item in mock.accepted if item["data"]["baseData"]["metrics"][0]["name"] == "Memory used"
    ]
    assert [item["time"] for item in memory] == [taken["time"] for taken in running.samples]
    assert memory[0]["tags"] == {"ai.cloud.role": "render", "ai.cloud.roleInstance": "tvm-1"}


def test_the_key_reaches_no_log_or_output_even_when_it_is_echoed(mock, agent):
    mock.usual = (400, {}, {"errors": [{"index": 0, "statusCode": 400, "message": f"bad key {KEY.upper()}"}]})
    running = agent("-v", "--format", "json", env=mock.environment)
    eventually(lambda: "bad key ***" in running.out)
    running.stop()
    assert "bad key ***" in running.log
    assert "items were not delivered" in running.log
    assert KEY[:8] not in (running.log + running.out).lower()


def test_once_sends_one_sample_and_fails_if_it_cannot(mock):
    once = ("node", "--once", "--period", "0.1s")
    occupancy(*once, "--no-app-insights", env=mock.environment)
    assert mock.requests == []
    occupancy(*once, env=mock.environment)
    assert len(mock.requests) == 1
    mock.usual = (503, {}, {})
    assert "Memory" in occupancy(*once, env=mock.environment, code=1).out


# The remaining tests only read text: nothing is sent to the hosts that they name.
@pytest.mark.parametrize(
    ("variable", "text", "endpoint"),
    [
        (
            CONNECTION_STRING,
            "InstrumentationKey=KEY;IngestionEndpoint=http://127.0.0.1:1/",
            "http://127.0.0.1:1",
        ),
        (
            CONNECTION_STRING,
            '" ingestionendpoint = http://[::1]/a ; INSTRUMENTATIONKEY=KEY;"\r',
            "http://[::1]/a",
        ),
        (CONNECTION_STRING, "InstrumentationKey=KEY;IngestionEndpoint=http://h/v2/track", "http://h"),
        (
            CONNECTION_STRING,
            "InstrumentationKey=KEY;EndpointSuffix=ai.test;Location=x",
            "https://x.dc.ai.test",
        ),
        ("APP_INSIGHTS_INSTRUMENTATION_KEY", "KEY", "https://dc.services.visualstudio.com"),
        ("APP_INSIGHTS_KEY", " KEY\n", "https://dc.services.visualstudio.com"),
    ],
)
def test_reading_the_environment(variable, text, endpoint):
    environment = {CONNECTION_STRING: "", variable: text.replace("=KEY", f"={KEY}")}
    if "=" not in text:
        environment[variable] = text.replace("KEY", KEY)
    target = insights_target.find(environment)
    assert (target.url, target.key) == (f"{endpoint}/v2.1/track", KEY)
    assert KEY not in repr(target)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("IngestionEndpoint=http://127.0.0.1", "no instrumentation key"),
        (f"InstrumentationKey={KEY},IngestionEndpoint=http://127.0.0.1", "no instrumentation key"),
        (f"InstrumentationKey={KEY};IngestionEndpoint:http://127.0.0.1", 'no "="'),
        (f"InstrumentationKey={KEY};IngestionEndpoint=", "not an http"),
        (f"InstrumentationKey={KEY};IngestionEndpoint=file:///tmp/x", "not an http"),
        (f"InstrumentationKey={KEY};IngestionEndpoint=http://127.0.0.1:port", "not an http"),
    ],
)
def test_a_damaged_connection_string_is_refused_without_being_repeated(text, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        insights_target.find({CONNECTION_STRING: text})
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    ("redirect", "is_followed"),
    [
        ("https://first.test/other", True),
        ("https://westus-0.in.applicationinsights.azure.com/v2.1/track", True),
        ("http://first.test/", False),
        ("https://in.applicationinsights.azure.com.other.test/", False),
    ],
)
def test_which_redirects_are_followed(redirect, is_followed):
    assert insights_target.may_follow("https://first.test/v2.1/track", redirect) is is_followed
