"""Against the real Prometheus and promtool."""

import json
import socket
import subprocess
import time

import pytest
import urllib3

from etl.node.outputs import prometheus
from etl.node.sample import Backlog, Gpu, Space
from tests.node.certificates import Pair
from tests.node.neuron_reports import lines, report, runtime
from tests.node.support import sample
from tests.node.test_formats import TROUBLED
from tests.support.waiting import eventually

pytestmark = pytest.mark.scheduler


def lint(exposition):
    done = subprocess.run(["promtool", "check", "metrics"], input=exposition, capture_output=True)
    return done.returncode, (done.stdout + done.stderr).decode().splitlines()


def test_promtool_accepts_every_name_of_ours():
    memory = Space(3, 2, 1)
    gpus = (Gpu(0, "A100", "GPU-1", 50, memory), Gpu(1, mig_instances=(Gpu(0, memory=memory),)))
    everything = sample(host=TROUBLED.host, gpus=gpus, outputs={"spans": Backlog(1, 2, 3)}, faults={"a": "b"})
    assert lint(prometheus.render(everything)) == (0, [])


def test_promtool_objects_only_to_a_name_that_aws_chose(agent, tmp_path):
    (tmp_path / "report").write_text(lines(report(runtime())))
    running = agent("-p", 0, "--neuron", tmp_path / "report")
    exposition = urllib3.request("GET", running.url).data
    assert b"execution_latency_seconds{" in exposition
    assert [line.split()[0] for line in lint(exposition)[1]] == ["system_vcpu_count"]


@pytest.fixture
def start_prometheus(tmp_path):
    started = []

    def start(target, ca_files):
        """One job for each CA, named after it. Returns a function that runs a query."""
        jobs = [
            {
                "job_name": name,
                "scheme": "https",
                "tls_config": {"ca_file": str(path)},
                "static_configs": [{"targets": [target]}],
            }
            for name, path in ca_files.items()
        ]
        config = tmp_path / "prometheus.yml"
        config.write_text(json.dumps({"global": {"scrape_interval": "2s"}, "scrape_configs": jobs}))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        options = {
            "config.file": config,
            "storage.tsdb.path": tmp_path / "data",
            "web.listen-address": address,
        }
        started.append(
            subprocess.Popen(["prometheus", *(f"--{key}={value}" for key, value in options.items())])
        )

        def query(expression):
            url = f"http://{address}/api/v1/query"
            try:
                answer = urllib3.request("GET", url, fields={"query": expression}, retries=False)
            except urllib3.exceptions.HTTPError:
                return []
            results = answer.json()["data"]["result"] if answer.status == 200 else []
            return [float(result["value"][1]) for result in results]

        return query

    yield start
    for process in started:
        process.terminate()
        process.wait()


def test_prometheus_scrapes_over_tls_through_a_rotation(agent, start_prometheus, tmp_path):
    old, new = Pair(tmp_path, "old").install(), Pair(tmp_path, "new")
    both = tmp_path / "both.pem"
    both.write_bytes(old.ca_file.read_bytes() + new.ca_file.read_bytes())
    (tmp_path / "report").write_text(lines(report(runtime())))
    running = agent("-p", 0, *old.arguments, "--neuron", tmp_path / "report", "--neuron-expiry", "1h")
    query = start_prometheus(
        f"127.0.0.1:{running.port}", {"old": old.ca_file, "new": new.ca_file, "both": both}
    )

    def wait_until_up(job, other):
        since = time.time()
        fresh = f'timestamp(up{{job=~"{job}|{other}|both"}}) > {since}'
        eventually(lambda: query(f"count({fresh})") == [3], seconds=120)
        eventually(lambda: query(f'up{{job="{job}"}}') == [1] and query(f'up{{job="{other}"}}') == [0])

    wait_until_up("old", "new")
    new.install_cert()
    eventually(lambda: query('occupancy_node_fault{job="both",part="certificate"}') == [1])
    wait_until_up("old", "new")
    new.install_key()
    wait_until_up("new", "old")

    assert query('min_over_time(up{job="both"}[10m])') == [1]
    assert query('neuroncore_utilization_ratio{job="new",neuroncore="0"}') == [0.4]
    assert query('changes(process_start_time_seconds{job="both"}[10m])') == [0]
    running.stop()
