import json
import os
import random
import subprocess

import pytest

from etl.node.outputs import json as json_output
from etl.node.outputs import prometheus, text
from etl.node.probes.neuron import sources
from etl.node.probes.neuron.framing import LARGEST_REPORT
from etl.node.probes.neuron.probe import NeuronProbe
from tests.node.neuron_reports import INSTANCE, lines, report, runtime
from tests.node.support import Series, sample, scrape
from tests.support.command import occupancy
from tests.support.waiting import eventually


class Monitor:
    """A file of reports, and the probe that reads it."""

    def __init__(self, path, faults, clock):
        self.path = path
        self.probe = NeuronProbe(path, 60, faults, clock)

    def series(self):
        self.probe.settle(60)
        return Series(prometheus.render(sample(neuron=self.probe.read())))

    def write(self, content, mode="w"):
        with self.path.open(mode + "b") as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return self.series()

    def show(self, one):
        return self.write(lines(one))


@pytest.fixture
def monitor(tmp_path, faults, clock):
    return Monitor(tmp_path / "report.json", faults, clock)


def completed(series, tag="a"):
    return series.value("execution_status_total", status_type="completed", runtime_tag=tag)


def ecc(series):
    return series.value("hardware_ecc_events_total", event_type="mem_ecc_corrected")


def test_every_series_has_the_name_and_labels_of_the_aws_exporter(monitor):
    found = [entry for entry in monitor.show(report(runtime())).all if "occupancy" not in entry.name]
    assert all(INSTANCE.items() <= entry.labels.items() for entry in found)
    own = [sorted(entry.labels.items() - INSTANCE.items()) for entry in found]
    assert sorted(
        " ".join([entry.name, *map("=".join, labels), f"{entry.value:g}"])
        for entry, labels in zip(found, own, strict=True)
    ) == [
        "execution_errors_total error_type=generic runtime_tag=a 0",
        "execution_errors_total error_type=hardware runtime_tag=a 1",
        "execution_latency_seconds percentile=p50 runtime_tag=a 0.02",
        "execution_latency_seconds percentile=p99 runtime_tag=a 0.5",
        "execution_status_total runtime_tag=a status_type=completed 10",
        "execution_status_total runtime_tag=a status_type=timed_out 2",
        "hardware_ecc_events_total event_type=mem_ecc_corrected neuron_device_index=0 1",
        "hardware_ecc_events_total event_type=mem_ecc_uncorrected neuron_device_index=0 0",
        "instance_info 1",
        "neuron_hardware_info neuron_device_count=1 neuroncore_per_device_count=2 1",
        "neuron_runtime_memory_used_bytes memory_location=host runtime_tag=a 1000",
        "neuron_runtime_memory_used_bytes memory_location=neuron_device runtime_tag=a 2000",
        "neuron_runtime_vcpu_usage_ratio runtime_tag=a usage_type=system 0.05",
        "neuron_runtime_vcpu_usage_ratio runtime_tag=a usage_type=user 0.25",
        "neuroncore_memory_usage_constants memory_location=None neuroncore=0 runtime_tag=a 1",
        "neuroncore_memory_usage_model_code memory_location=None neuroncore=0 runtime_tag=a 2",
        "neuroncore_memory_usage_model_shared_scratchpad memory_location=None neuroncore=0 runtime_tag=a 3",
        "neuroncore_memory_usage_runtime_memory memory_location=None neuroncore=0 runtime_tag=a 4",
        "neuroncore_memory_usage_tensors memory_location=None neuroncore=0 runtime_tag=a 5",
        "neuroncore_utilization_ratio neuroncore=0 runtime_tag=a 0.4",
        "neuroncore_utilization_ratio neuroncore=1 runtime_tag=a 0",
        "system_memory_total_bytes 800",
        "system_memory_used_bytes 200",
        "system_swap_total_bytes 80",
        "system_swap_used_bytes 0",
        "system_vcpu_count 2",
        "system_vcpu_usage_ratio usage_type=system 0.1",
        "system_vcpu_usage_ratio usage_type=user 0.25",
    ]


@pytest.mark.parametrize(
    "save",
    [
        json.dumps,
        lambda one: json.dumps({"1": one}),
        lambda one: json.dumps({"1": one}, indent=2),
        lambda one: '{"1":\n' + json.dumps(one, indent=0) + "\n}\n",
        lambda one: "\ufeff" + json.dumps(one, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
        lambda one: f"neuron-monitor starting\n\n{json.dumps(one)}\r\n\n",
    ],
    ids=["no newline", "wrapped", "indented", "wrapped by hand", "Notepad", "after a title"],
)
def test_a_report_that_is_read_again_counts_once(monitor, save):
    first = save(report(runtime("é")))
    assert completed(monitor.write(first), "é") == 10
    assert completed(monitor.series(), "é") == 10
    assert completed(monitor.write(first[:-40]), "é") == 10
    assert completed(monitor.write(first), "é") == 10
    series = monitor.write(save(report(runtime("é"))))
    assert (completed(series, "é"), ecc(series)) == (20, 2)


@pytest.mark.parametrize(
    "respell",
    [
        lambda saved: f"[{saved}]",
        lambda saved: json.dumps(json.loads(saved, parse_int=float)),
        lambda saved: json.dumps(json.loads(saved, parse_int=str, parse_float=str)),
    ],
    ids=["in an array", "whole numbers with a point", "numbers as text"],
)
def test_a_report_that_another_tool_saved_gives_the_same_series(monitor, tmp_path, faults, clock, respell):
    saved = json.dumps(report(runtime()))
    assert Monitor(tmp_path / "other", faults, clock).write(respell(saved)).all == monitor.write(saved).all


def test_a_growing_file_counts_each_report_once_wherever_a_write_ends(monitor):
    content = lines(*(report(runtime(completed=count)) for count in range(30))).encode()
    cuts = sorted(random.Random(8).sample(range(len(content)), 60))
    for start, end in zip([0, *cuts], [*cuts, len(content)], strict=True):
        series = monitor.write(content[start:end], "a")
    assert completed(series) == sum(range(30))
    assert series.value("occupancy_node_neuron_bad_reports_total") == 0


def test_a_file_that_keeps_the_last_few_reports(monitor):
    reports = [report(runtime(completed=10**power)) for power in range(4)]
    monitor.write(lines(*reports[:3]))
    assert completed(monitor.write(lines(*reports[1:]))) == 1111


def test_only_the_end_of_a_huge_file_is_read(monitor, monkeypatch):
    reports = [report(runtime()) for _ in range(10)]
    monkeypatch.setattr(sources, "LONGEST_BACKLOG", len(lines(*reports[-3:])) + 50)
    assert completed(monitor.write(lines(*reports))) == 30
    assert completed(monitor.series()) == 30


def test_an_exited_runtime_goes_and_system_counters_stay(monitor):
    monitor.show(report(runtime("a"), runtime("b")))
    series = monitor.show(report(runtime("b")))
    assert {entry.labels.get("runtime_tag") for entry in series.all} == {None, "b"}
    series = monitor.show(report())
    assert {entry.labels.get("runtime_tag") for entry in series.all} == {None}
    assert (ecc(series), series.value("system_vcpu_count")) == (3, 2)
    assert completed(monitor.show(report(runtime("a")))) == 10


def test_runtimes_that_share_a_tag_add_up(monitor):
    series = monitor.show(report(runtime(pid=1, cores=(40, 0), p50=0.3), runtime(pid=2, cores=(0, 60))))
    assert [entry.value for entry in series.find("neuroncore_utilization_ratio")] == [0.4, 0.6]
    assert series.value("neuron_runtime_memory_used_bytes", memory_location="host") == 2000
    assert series.value("execution_latency_seconds", percentile="p50") == 0.3
    assert completed(series) == 20
    assert completed(monitor.show(report(runtime(pid=2)))) == 30


def test_a_section_with_an_error_is_left_out_and_its_counters_keep_their_totals(monitor, faults):
    monitor.show(report(runtime("a"), runtime("b")))
    sick = report(runtime("a"), runtime("b") | {"error": "socket closed"})
    sick["neuron_runtime_data"][0]["report"]["neuron_runtime_vcpu_usage"]["error"] = "no such file"
    sick["system_data"]["neuron_hw_counters"]["error"] = "driver"
    sick["instance_info"] = dict.fromkeys(sick["instance_info"], "") | {"error": "no metadata"}
    series = monitor.show(sick)
    assert "neuron_runtime_vcpu_usage_ratio" not in series.names
    assert {entry.labels["runtime_tag"] for entry in series.find("neuroncore_utilization_ratio")} == {"a"}
    assert (completed(series, "a"), completed(series, "b"), ecc(series)) == (20, 10, 1)
    assert series.find("instance_info")[0].labels == INSTANCE
    assert "neuron_runtime_vcpu_usage (no such file)" in faults.standing()["neuron-monitor"]


def members(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from members(node[key])


@pytest.mark.parametrize("odd", [None, "missing", [], "\ud800", float("nan"), -1, 10**400], ids=lambda _: "")
def test_any_member_can_be_null_missing_or_odd_at_no_cost_to_the_rest(monitor, odd):
    for position in range(len(list(members(report(runtime()))))):
        damaged = report(runtime())
        parent, key = list(members(damaged))[position]
        parent[key] = odd
        if odd == "missing":
            del parent[key]
        series = monitor.show(damaged | {"serial": position})
        assert series.value("occupancy_node_neuron_reports_total") == position + 1
        assert series.names & {"system_memory_used_bytes", "neuroncore_utilization_ratio"}
        assert all(0 <= entry.value < 1e13 for entry in series.all)
        taken = sample(neuron=monitor.probe.read())
        assert b"Neuron" in text.render(taken)
        assert json.loads(json_output.render(taken))["neuron"]["is_fresh"]


def test_a_report_of_nulls_keeps_the_totals(monitor):
    monitor.show(report(runtime()))
    series = monitor.show(dict.fromkeys(report()))
    assert (ecc(series), completed(series), series.value("system_vcpu_count")) == (1, None, None)


def test_a_silent_source_expires_its_gauges_and_says_so(monitor, faults, clock):
    monitor.show(report(runtime()))
    clock.now += 60
    assert monitor.series().value("occupancy_node_neuron_up") == 1
    clock.now += 1
    series = monitor.series()
    assert {name for name in series.names if "occupancy" not in name and not name.endswith("_info")} == {
        "execution_errors_total",
        "execution_status_total",
        "hardware_ecc_events_total",
    }
    assert series.value("occupancy_node_neuron_up") == 0
    assert "for over 1m" in faults.standing()["neuron reports"]
    series = monitor.show(report(runtime()))
    assert (completed(series), series.value("occupancy_node_neuron_up"), faults.standing()) == (20, 1, {})


def test_a_missing_file_is_waited_for(monitor, faults):
    assert monitor.series().value("occupancy_node_neuron_up") == 0
    assert "No such file" in faults.standing()["neuron source"]
    assert completed(monitor.show(report(runtime()))) == 10


BAD_LINES = {
    "text": "panic: oops",
    "another object": '{"a": 1}',
    "cut in a string": '{"neuron_runtime_data": [{"pi',
    "cut before a value": '{"neuron_runtime_data": [',
    "too deep": '{"a":' * 100_000,
    "too large": '{"system_data": "' + "x" * (LARGEST_REPORT + 2**21) + '"}',
}


@pytest.mark.parametrize("bad", BAD_LINES)
def test_a_bad_line_is_skipped_and_counted(monitor, faults, bad):
    series = monitor.write(lines(report(runtime())) + BAD_LINES[bad] + "\n" + lines(*[report(runtime())] * 2))
    assert completed(series) == 30
    assert series.value("occupancy_node_neuron_bad_reports_total") >= 1
    assert "not a neuron-monitor report" in faults.standing()["neuron input"]


def test_once_adds_up_a_saved_stream_past_bad_lines():
    stream = "".join(lines(report(runtime())) + bad + "\n" for bad in BAD_LINES.values())
    stream += '{"system_data": [\n' + json.dumps(report(runtime()))
    result = occupancy("node", "--once", "--format", "prometheus", "--neuron", "-", stdin=stream)
    assert completed(Series(result.out)) == 10 * (len(BAD_LINES) + 1)


def test_once_does_not_wait_for_a_live_stream_to_end(agent):
    running = agent("--once", "--format", "json", "--neuron", "-", stdin=subprocess.PIPE)
    running.process.stdin.write(lines(report(runtime())).encode())
    running.process.stdin.flush()
    assert running.process.wait(60) == 0
    assert running.samples[0]["neuron"]["runtimes"][0]["executions"]["completed"] == 10


def test_once_with_no_report_prints_the_rest_and_fails():
    result = occupancy("node", "--once", "--period", "0.1s", "--neuron", "-", stdin="a,b\n1,2\n", code=1)
    assert "Memory" in result.out
    assert "gave no whole neuron-monitor report" in result.err


def test_reports_on_stdin_all_count_however_slowly_they_are_sampled(agent):
    running = agent("-p", 0, "--neuron", "-", "--neuron-expiry", "0.5s", stdin=subprocess.PIPE)
    running.process.stdin.write(lines(*[report(runtime())] * 200).encode())
    running.process.stdin.close()
    eventually(lambda: completed(scrape(running.url)) == 2000)
    eventually(lambda: scrape(running.url).value("occupancy_node_neuron_up") == 0)
    assert "nothing new from standard input" in running.log
    running.stop()


def test_a_named_pipe_outlives_its_writers(agent, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    running = agent("-p", 0, "--neuron", pipe)
    for total in (10, 20):
        pipe.write_text(lines(report(runtime())))
        eventually(lambda total=total: completed(scrape(running.url)) == total)
    running.stop()
