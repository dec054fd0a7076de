import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.command import environment
from tests.support.glideins import Job, random_pool

ROOT = Path(__file__).parent.parent


def test_the_wheel_runs_the_job_away_from_the_checkout(server, tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    job = Job.over(server, random_pool(1))

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path / "site", env=environment(), text=True)

    assert python("-c", "import etl; print(etl.__file__)").startswith(str(tmp_path))
    python("-m", "etl", "summarize", *job.arguments())
    job.assert_matches_oracle()
