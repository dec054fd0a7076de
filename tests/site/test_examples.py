"""The site's files and cron lines that the manual and the examples show."""

import re

import pytest
import yaml

from etl.site.run import SiteRun
from etl.site.site import load_site
from tests.support.manual import DOCS

PAGE = (DOCS / "site.md").read_text()
COMPOSE = yaml.safe_load((DOCS.parent / "docker-compose.yml").read_text())


@pytest.mark.parametrize(
    ("text", "outputs"),
    [
        (
            re.findall(r"```toml\n(.*?)```", PAGE, re.S)[0],
            ["occupancy_spans", "usage", "usage_daily", "usage"],
        ),
        (
            re.sub(r"\$\{\w+:-(\w+)\}", r"\1", COMPOSE["configs"]["site.toml"]["content"]),
            ["glidein_resources"],
        ),
    ],
    ids=["manual", "compose"],
)
def test_the_file_is_sound(tmp_path, text, outputs):
    (tmp_path / "write.key").write_text("a2V5OmtleQ==")
    (tmp_path / "site.toml").write_text(text)
    assert [step.output for step in SiteRun(load_site(tmp_path / "site.toml")).steps] == outputs


def test_cron_and_systemd_run_the_line_of_the_manual():
    (line,) = re.findall(r"```crontab\n(.*?)\n```", PAGE)
    assert line in (DOCS.parent / "examples/crontab").read_text().splitlines()
    assert f"run{line.partition(' -q')[2]}\n" in (DOCS.parent / "examples/occupancy.service").read_text()
