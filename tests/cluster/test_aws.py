"""SigV4, against a loopback server that checks each signature as Amazon documents it, without botocore."""

import hashlib
import hmac
import os
import re
import sys
from urllib.parse import quote, unquote

import pytest

from etl.cluster.aws import SignedLogin
from etl.cluster.errors import DeniedError
from etl.errors import MissingExtraError, UsageError
from tests.support.glideins import Job, random_pool
from tests.support.opening import ANY_SEARCH, open_cluster, open_index
from tests.support.proxy import Proxy, Reply

KEY_ID, SECRET, SESSION, REGION = "AKIDEXAMPLE", "an/example+secret", "an-example-session" * 30, "eu-west-1"
AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")
ANONYMOUS = "User: anonymous is not authorized to perform: es:ESHttpGet"


@pytest.fixture(autouse=True)
def static_credentials(monkeypatch, tmp_path):
    """Leaves botocore no other source of credentials, and no host to ask for them."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_SESSION_TOKEN", SESSION)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def canonical(request, signed):
    path, _, query = request.path.partition("?")
    pairs = [[quote(unquote(part), safe="") for part in pair.split("=")] for pair in query.split("&") if pair]
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in signed.split(";"))
    parameters = "&".join("=".join(pair) for pair in sorted(pairs))
    return "\n".join([request.method, quote(path), parameters, headers, signed, sha256(request.body)])


def amazon(request, service="es"):
    """Refuses as Amazon's front end does, or lets the request pass."""
    if not (found := AUTHORIZATION.fullmatch(request.headers.get("authorization", ""))):
        return Reply(403, {"Message": ANONYMOUS})
    key_id, scope, signed, signature = found.groups()
    moment, key = request.headers["x-amz-date"], f"AWS4{SECRET}".encode()
    text = "\n".join(["AWS4-HMAC-SHA256", moment, scope, sha256(canonical(request, signed).encode())])
    for part in (moment[:8], REGION, service, "aws4_request", text):
        key = hmac.digest(key, part.encode(), "sha256")
    if (key_id, signature) != (KEY_ID, key.hex()) or not {"host", "x-amz-security-token"} <= {
        *signed.split(";")
    }:
        return Reply(403, {"message": f"The request signature does not match.\n{canonical(request, signed)}"})
    return None


@pytest.fixture
def domain():
    with Proxy(None) as server:
        server.rule = lambda request: amazon(request) or Reply(200, {"_shards": {"total": 1}, "hits": {}})
        yield server


def test_every_request_of_a_run_is_signed(server, proxy):
    job = Job.over(server, random_pool(1, size=20))
    proxy.rule = amazon
    result = job.run("-v", "--aws-region", REGION, url=proxy.url)
    assert SECRET not in result.err and SESSION not in result.err
    job.assert_matches_oracle()


def test_serverless_is_signed_for_its_own_service(domain):
    def serverless(request):
        assert request.headers["x-amz-content-sha256"] == sha256(request.body)
        return amazon(request, "aoss") or Reply(200, {"_shards": {"total": 1}, "hits": {}})

    domain.rule = serverless
    index = open_index(f"{domain.url}/jobs", aws_region=REGION, aws_service="AOSS")
    assert index.search(ANY_SEARCH)["hits"] == {}
    with pytest.raises(UsageError, match="neither es"):
        open_cluster(address=domain.url, aws_region=REGION, aws_service="s3")


@pytest.mark.parametrize("service", ["es", "aoss"])
def test_the_hosts_name_tells_the_service(service):
    """It only signs, and sends nothing."""
    headers = SignedLogin(REGION, None, "--").headers("GET", f"https://x.{REGION}.{service}.invalid/", None)
    assert f"/{REGION}/{service}/aws4_request" in headers["Authorization"]


@pytest.mark.parametrize("name", ["jobs-*,other", "remote:jobs", "zürich+1", "a/prefix/jobs"])
def test_names_that_need_escaping(domain, name):
    index = open_index(f"{domain.url}/{name}", aws_region=" EU-West-1")
    assert index.search(ANY_SEARCH, params={"filter_path": "a.*,b c"})["hits"] == {}


def test_amazons_reason_is_shown_with_the_remedy(domain, monkeypatch):
    with pytest.raises(DeniedError, match=f"(?s){ANONYMOUS}.*--aws-region"):
        open_index(f"{domain.url}/jobs").search(ANY_SEARCH)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a wrong secret")
    with pytest.raises(DeniedError, match="signature does not match") as refusal:
        open_cluster(address=domain.url, aws_region=REGION).request("GET", "/", doing="asking")
    assert "an-example-session" not in str(refusal.value)


def test_without_credentials_nothing_is_sent(domain, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(DeniedError, match="no AWS credentials"):
        open_index(f"{domain.url}/jobs", aws_region=REGION).search(ANY_SEARCH)
    monkeypatch.setenv("AWS_PROFILE", "misspelt")
    with pytest.raises(DeniedError, match="misspelt"):
        open_index(f"{domain.url}/jobs", aws_region=REGION).search(ANY_SEARCH)
    assert domain.requests == []


def test_bad_usage(domain, monkeypatch):
    with pytest.raises(UsageError, match="not the name of an AWS region"):
        open_cluster(address=domain.url, aws_region="Ireland")
    with pytest.raises(UsageError, match="different ways to log in"):
        open_cluster(address=domain.url, aws_region=REGION, token="hunter2")
    monkeypatch.delitem(sys.modules, "etl.cluster.aws")
    monkeypatch.setitem(sys.modules, "botocore.auth", None)
    with pytest.raises(MissingExtraError, match=r"\[aws\]"):
        open_cluster(address=domain.url, aws_region=REGION)
