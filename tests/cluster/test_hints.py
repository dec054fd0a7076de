"""The remedy that goes with each way of refusing scripts."""

import pytest

from etl.cluster.errors import classify


@pytest.mark.parametrize(
    ("reason", "present", "absent"),
    [
        ("cannot execute [inline] scripts", ["scripts install"], "allowed_stored_metric_scripts"),
        (
            "[init_script] contains not allowed script: [bins]",
            ["allowed_stored_metric_scripts", "--stored-scripts", "Serverless"],
            "bans inline",
        ),
        ("Unknown aggregation type [scripted_metric]", ["Serverless"], "scripts install"),
    ],
)
def test_refused_scripts(reason, present, absent):
    cause = {"type": "illegal_argument_exception", "reason": reason}
    body = {"error": {"type": "search_phase_execution_exception", "reason": "failed", "caused_by": cause}}
    error = classify(400, body, "searching jobs", "")
    assert reason in error.cause
    assert all(words in error.fix for words in present)
    assert absent not in error.fix
