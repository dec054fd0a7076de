"""Opening indices from keywords. Nothing here sends a request."""

import pytest

from etl.cluster import auth
from etl.errors import UsageError
from tests.support.opening import open_index, open_input_and_output

HERE, THERE = "https://here.invalid", "https://there.invalid"


def test_an_output_shares_the_login_only_on_the_same_cluster():
    source, output = open_input_and_output("jobs", "rows", address=HERE, token="reader")
    assert output.cluster is source.cluster
    source, output = open_input_and_output(
        "jobs", f"{THERE}/rows", address=HERE, token="reader", timeout="7s"
    )
    assert (type(output.cluster.access.login), output.cluster.access.timeout) == (auth.Login, 7)
    source, output = open_input_and_output(
        "jobs", "rows", address=HERE, token="reader", output_token="writer"
    )
    assert str(output) == f"{HERE}:443/rows"
    assert source.cluster.access.login == auth.bearer("reader")
    assert output.cluster.access.login == auth.bearer("writer")


def test_an_output_on_some_of_the_inputs_nodes_is_on_its_cluster():
    both = {"address": f"{HERE},{THERE}", "token": "reader"}
    source, output = open_input_and_output("jobs", f"{THERE}/rows", **both)
    assert output.cluster is source.cluster
    _, output = open_input_and_output("jobs", f"{THERE},https://elsewhere.invalid/rows", **both)
    assert type(output.cluster.access.login) is auth.Login


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="apikey"):
        open_input_and_output("jobs", "rows", address=HERE, apikey="key")


def test_a_secret_file_is_read_as_editors_save_it(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfhunter2 \r\n")
    index = open_index("jobs", address=HERE, token_file=str(tmp_path / "token"))
    assert index.cluster.access.login == auth.bearer("hunter2")


@pytest.mark.parametrize("secret", ["hunter2", "hunter2/a+b==", "hunter2" * 1000])
@pytest.mark.parametrize("keyword", ["password_file", "api_key_file", "token_file", "client_secret_file"])
def test_a_secret_given_as_its_path_is_not_echoed(keyword, secret):
    with pytest.raises(UsageError, match=keyword.replace("_", "-")) as refusal:
        open_index("jobs", address=HERE, **{keyword: secret})
    assert "hunter2" not in str(refusal.value)


def test_an_endless_secret_file_is_refused():
    with pytest.raises(UsageError, match="over 65,536 characters"):
        open_index("jobs", address=HERE, token_file="/dev/zero")
