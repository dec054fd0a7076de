"""Logins and TLS, through a proxy that demands them."""

import base64
import ssl
from urllib.parse import parse_qs

import pytest
import trustme

from tests.support.command import occupancy
from tests.support.glideins import Job, random_pool
from tests.support.proxy import Proxy, Reply, always, engine_error

SECRET = "s3cr3t-Hunter2"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def demanding(header):
    """It echoes what it was sent, as a careless proxy might."""
    return always(
        lambda request: request.headers.get("authorization") != header,
        lambda request: engine_error(
            401, "security_exception", f"bad {request.headers.get('authorization')}"
        ),
    )


def assert_secret_kept(result):
    for form in (SECRET, encoded(f"ops:{SECRET}")):
        assert form not in result.out + result.err


@pytest.fixture
def job(server):
    return Job.over(server, random_pool(1, size=20))


@pytest.mark.parametrize(
    ("header", "flags", "env"),
    [
        (f"Basic {encoded(f'ops:{SECRET}')}", ["--user=ops", "--password", SECRET], {}),
        (f"Basic {encoded(f'ops:{SECRET}')}", [], {"OCCUPANCY_USER": "ops", "OCCUPANCY_PASSWORD": SECRET}),
        (f"ApiKey {SECRET}", ["--api-key-file=/dev/stdin"], {}),
        (f"ApiKey {encoded(f'ops:{SECRET}')}", [f"--api-key=ops:{SECRET}"], {}),
        (f"Bearer {SECRET}", [], {"OCCUPANCY_TOKEN_FILE": "/dev/stdin"}),
    ],
    ids=["basic", "basic from the environment", "key from a file", "id:key", "token from a file"],
)
def test_each_login_works_and_stays_out_of_the_log(job, proxy, header, flags, env):
    given = {"url": proxy.url, "env": env, "stdin": f"{SECRET}\r\n"}
    proxy.rule = demanding("something else")
    refused = job.run("-v", *flags, code=1, **given)
    assert "HTTP 401" in refused.err
    assert_secret_kept(refused)
    proxy.rule = demanding(header)
    assert_secret_kept(job.run("-v", *flags, **given))
    job.assert_matches_oracle()


def test_a_login_in_the_url_and_a_path_prefix(job, proxy):
    check = demanding(f"Basic {encoded(f'ops:{SECRET}')}")
    proxy.rule = lambda request: check(request) or request.forward(path=request.path.removeprefix("/es/v1"))
    assert_secret_kept(job.run("-v", url=proxy.url.replace("//", f"//ops:{SECRET}@") + "/es/v1"))
    assert all(request.path.startswith("/es/v1/") for request in proxy.requests)
    job.assert_matches_oracle()


def test_help_shows_no_secret_from_the_environment():
    names = ("PASSWORD", "API_KEY", "TOKEN", "CLIENT_SECRET", "ADDRESS", "INPUT_INDEX")
    assert_secret_kept(occupancy("summarize", "--help", env={f"OCCUPANCY_{name}": SECRET for name in names}))


@pytest.mark.parametrize("path", ["/realm/token", "/realm"], ids=["endpoint", "issuer"])
def test_an_oauth2_token_is_renewed_when_it_expires_in_mid_run(job, proxy, path):
    tokens, uses = [], []

    def rule(request):
        if request.path == "/realm/.well-known/openid-configuration":
            return Reply(200, {"token_endpoint": f"{proxy.url}/realm/token"})
        if request.path == "/realm":
            return Reply(405)
        if request.path == "/realm/token":
            form = parse_qs(request.body.decode())
            if form != {
                "grant_type": ["client_credentials"],
                "client_id": ["cron"],
                "client_secret": [SECRET],
            }:
                return Reply(401, {"error": "invalid_client"})
            tokens.append(f"{SECRET}-{len(tokens)}")
            return Reply(200, {"access_token": tokens[-1], "expires_in": 3600})
        uses.append(request)
        valid = 0 if len(uses) < 5 else 1
        return demanding(f"Bearer {SECRET}-{valid}")(request)

    proxy.rule = rule
    flags = ["--client_id=cron", "--token_url", proxy.url + path, "-v"]
    assert "invalid_client" in job.run(*flags, "--client-secret=wrong", url=proxy.url, code=1).err
    assert_secret_kept(job.run(*flags, "--client_secret", SECRET, url=proxy.url))
    assert len(tokens) == 2
    job.assert_matches_oracle()


def test_each_cluster_gets_only_its_own_credentials(server, job, proxy):
    with Proxy(server.url) as other:
        proxy.rule, other.rule = demanding("Bearer reader"), demanding("ApiKey writer")
        flags = ["--token=reader", "--output-address", other.url]
        assert "--output-api-key" in job.run(*flags, url=proxy.url, code=1).err
        job.run(*flags, url=proxy.url, env={"OCCUPANCY_OUTPUT_API_KEY": "writer"})
    assert {request.headers.get("authorization") for request in other.requests} == {None, "ApiKey writer"}
    assert not any(job.output in request.path for request in proxy.requests)
    job.assert_matches_oracle()


def test_a_dry_run_only_reads_the_input(job, proxy):
    job.run("-y", url=proxy.url)
    paths = {request.path.partition("?")[0] for request in proxy.requests}
    assert paths == {f"/{job.source}/_field_caps", f"/{job.source}/_search"}


def test_writing_needs_no_right_to_refresh(job, proxy):
    proxy.rule = always(lambda request: "_refresh" in request.path, engine_error(403, "security_exception"))
    job.run(url=proxy.url)
    job.assert_matches_oracle()


@pytest.fixture
def authority(tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    client = ca.issue_cert("cron")
    client.cert_chain_pems[0].write_to_path(tmp_path / "client.pem")
    client.private_key_pem.write_to_path(tmp_path / "client.key")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.configure_trust(context)
    return context


def test_tls_needs_the_ca_and_a_client_certificate(server, job, authority, tmp_path):
    authority.verify_mode = ssl.CERT_REQUIRED
    ca = ["--ca-file", tmp_path / "ca.pem"]
    with Proxy(server.url, authority) as proxy:
        assert "certificate verify failed" in job.run(url=proxy.url, code=1).err
        assert "cert" in job.run(*ca, "--retry-for=0s", url=proxy.url, code=1).err
        assert "CA file" in job.run("--ca-file", tmp_path / "client.key", url=proxy.url, code=2).err
        assert job.stored() == {}
        job.run(
            *ca,
            "--client-cert",
            tmp_path / "client.pem",
            "--client-key",
            tmp_path / "client.key",
            url=proxy.url,
        )
    job.assert_matches_oracle()


def test_a_cloud_id_names_the_cluster(server, job, authority, tmp_path):
    with Proxy(server.url, authority) as proxy:
        # A Cloud ID's host is <deployment>.<domain>, which here spells the loopback address.
        cloud_id = "lab:" + encoded(f"0.0.1:{proxy.port}$127$kibana")
        flags = ["-i", job.source, "--cloud-id", cloud_id, "--ca-file", tmp_path / "ca.pem"]
        occupancy("summarize", *job.arguments()[2:], *flags)
    job.assert_matches_oracle()
