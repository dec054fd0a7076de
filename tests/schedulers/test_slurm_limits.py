"""A real slurmdbd that limits what an ordinary user may ask."""

import subprocess

import pytest

from tests.schedulers.slurm_servers import Cluster, until
from tests.support.command import occupancy

pytestmark = pytest.mark.scheduler


def test_a_one_day_limit_on_queries_and_private_events(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("limits"))
    try:
        cluster.script("slurm-start.sh", DBD_EXTRA_CONF="MaxQueryTimeRange=1-00:00:00\nPrivateData=events")
        id = cluster.submit("--wrap", "sleep 2")
        until(lambda: cluster.sacct(id, "State") == ["COMPLETED"])
        with pytest.raises(subprocess.CalledProcessError):
            cluster.ask("-u", "alice", "sacct", "-S", "now-86401", "-E", "now")

        result = occupancy("collect", "slurm", "-y", "--after=3d", env=cluster.env("alice"))
        assert [row["job"] for row in result.rows] == [id]
        assert "PrivateData=events" in result.err
        assert any("offered.Cpus" in row for row in cluster.collect("-y", "--after=3d").rows)
    finally:
        cluster.script("slurm-stop.sh")
