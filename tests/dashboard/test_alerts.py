"""The shipped alert rules, under promtool."""

import subprocess
from pathlib import Path

import pytest
import yaml

RULES = Path(__file__).parents[2] / "examples" / "alerts.yml"
SUCCESS, RUN = "occupancy_last_success_timestamp_seconds", "occupancy_last_run_timestamp_seconds"
NEWEST, HELD = "occupancy_newest_record_timestamp_seconds", "occupancy_last_run_held"
JOB, SWEEP, COARSEN = (
    'output="pool",after="30d"',
    'output="pool",after="90d"',
    'output="daily",command="coarsen"',
)
HOUR = 3600


def every(period, until=float("inf"), late=0):
    """The time of the last run of a job that stops at `until`, less `late`."""
    return lambda now: min(now, until) // period * period - late


HEALTHY = {
    (SUCCESS, JOB): every(1200),
    (RUN, JOB): every(1200),
    (NEWEST, JOB): lambda now: max(1, every(1200, late=300)(now)),
    (HELD, JOB): lambda now: 0,
    (SUCCESS, SWEEP): every(24 * HOUR),
    (SUCCESS, COARSEN): every(24 * HOUR),
    (RUN, COARSEN): every(24 * HOUR),
    (NEWEST, COARSEN): lambda now: 1,
}
STOPPED = {series: every(1200, until=HOUR) for series in [(SUCCESS, JOB), (RUN, JOB), (NEWEST, JOB)]}
WHOLE, COLLECT, USAGE = (
    'output="site.toml",command="run"',
    'output="spans",command="collect",step="collect slurm"',
    'output="usage",step="summarize usage"',
)
SITE = {(name, labels): every(1200) for name in (SUCCESS, RUN) for labels in (WHOLE, COLLECT, USAGE)}
FAILING = {(SUCCESS, labels): every(1200, until=HOUR) for labels in (WHOLE, COLLECT, USAGE)}
# The series, and the alert that is firing at each hour, if any.
CASES = {
    "healthy": (HEALTHY, {5: None, 23.9: None, 29: None}),
    "job stopped": (HEALTHY | STOPPED, {2: None, 2.5: "NoSuccess", 9: "NoSuccess"}),
    "never succeeded": (
        HEALTHY | {(SUCCESS, JOB): lambda now: 0, (NEWEST, JOB): lambda now: 0},
        {5: "NoSuccess"},
    ),
    "coarsen stopped": (HEALTHY | {(SUCCESS, COARSEN): lambda now: 1}, {25: None, 27: "TierNoSuccess"}),
    "feeder stopped": (HEALTHY | {(NEWEST, JOB): every(1200, until=HOUR)}, {3: None, 3.5: "FeederSilent"}),
    "held once": (
        HEALTHY | {(HELD, JOB): lambda now: 2 * (HOUR <= now < HOUR + 1200)},
        {1.25: None, 1.75: None},
    ),
    "held": (HEALTHY | {(HELD, JOB): lambda now: 2 * (now >= HOUR)}, {1.75: "BinsHeld"}),
    "a healthy site": (SITE, {5: None, 29: None}),
    "a site whose steps fail has one alert": (SITE | FAILING, {2: None, 2.5: "NoSuccess", 29: "NoSuccess"}),
    "a site's held bins": (SITE | {(HELD, own): lambda now: 2 for own in (WHOLE, USAGE)}, {1: "BinsHeld"}),
    "no file": ({}, {0.5: None, 1.5: "MetricsMissing"}),
}


@pytest.mark.scheduler
@pytest.mark.parametrize("case", CASES)
def test_only_the_right_alert_fires(case, tmp_path):
    series, firing = CASES[case]
    samples = [
        {
            "series": f"{name}{{{labels}}}",
            "values": " ".join(str(int(at(now))) for now in range(0, 30 * HOUR, 300)),
        }
        for (name, labels), at in series.items()
    ]
    checks = [
        {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{round(hour * 60)}m",
            "exp_samples": [{"labels": f'{{alertname="Occupancy{alert}"}}', "value": 1}] if alert else [],
        }
        for hour, alert in firing.items()
    ]
    tests = [{"interval": "5m", "input_series": samples, "promql_expr_test": checks}]
    path = tmp_path / "tests.yml"
    path.write_text(yaml.safe_dump({"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": tests}))
    done = subprocess.run(["promtool", "test", "rules", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
