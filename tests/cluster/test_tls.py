"""Which authorities are trusted. The server is a loopback one that answers by itself."""

import datetime
import ssl

import certifi
import pytest
import trustme
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from etl.cluster.errors import ClusterError
from etl.errors import UsageError
from tests.support.opening import open_cluster, open_input_and_output
from tests.support.proxy import Proxy, Reply

ANSWER = {"access_token": "a-token"}


def authority_without_key_usage():
    """Such as elasticsearch-certutil and Elasticsearch's first start made until April 2025."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=Elasticsearch security auto-configuration HTTP CA")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    key_bytes = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return trustme.CA.from_pem(certificate.public_bytes(pem), key_bytes)


def server_under(authority, name="127.0.0.1"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name).configure_cert(context)
    server = Proxy(None, context)
    server.rule = lambda request: Reply(200, ANSWER)
    return server


def ask(cluster):
    return cluster.request("GET", "/", doing="asking")


@pytest.fixture
def saved(tmp_path):
    def save(authority):
        path = tmp_path / f"{id(authority)}.pem"
        authority.cert_pem.write_to_path(path)
        return str(path)

    return save


@pytest.fixture(params=["certifi", "the system"])
def public(request, saved, monkeypatch):
    """An authority that stands among the public ones."""
    authority = trustme.CA()
    if request.param == "certifi":
        monkeypatch.setattr(certifi, "where", lambda: saved(authority))
    else:
        monkeypatch.setenv("SSL_CERT_FILE", saved(authority))
    return authority


def test_the_ca_that_elasticsearch_generated_is_accepted(saved):
    authority = authority_without_key_usage()
    with server_under(authority) as server:
        cluster = open_cluster(address=server.url, ca_file=saved(authority))
        assert ask(cluster) == ANSWER
        strict = cluster.access.tls.context()
        strict.verify_flags |= ssl.VERIFY_X509_STRICT
        with pytest.raises(urllib3.exceptions.SSLError, match="key usage"):
            urllib3.PoolManager(ssl_context=strict, retries=False).request("GET", server.url)


def test_a_named_ca_vouches_only_for_the_right_host(saved):
    authority = authority_without_key_usage()
    with server_under(authority, "other.invalid") as server, pytest.raises(ClusterError, match="mismatch"):
        ask(open_cluster(address=server.url, ca_file=saved(authority)))


def test_a_named_ca_replaces_the_public_ones(public, saved):
    with server_under(public) as server:
        assert ask(open_cluster(address=server.url)) == ANSWER
        with pytest.raises(ClusterError, match="certificate verify failed"):
            ask(open_cluster(address=server.url, ca_file=saved(trustme.CA())))


def test_an_output_elsewhere_and_a_token_service_may_have_public_certificates(public, saved):
    private = trustme.CA()
    with server_under(private) as inside, server_under(public) as outside:
        login = {"client_id": "cron", "client_secret": "hunter2", "token_url": outside.url}
        names, ca = (f"{inside.url}/jobs", f"{outside.url}/rows"), saved(private)
        source, output = open_input_and_output(*names, ca_file=ca, **login)
        assert ask(source.cluster) == ask(output.cluster) == ANSWER
        _, output = open_input_and_output(*names, ca_file=ca, output_ca_file=ca)
        with pytest.raises(ClusterError, match="certificate verify failed"):
            ask(output.cluster)


def fingerprint_of(authority):
    return x509.load_pem_x509_certificate(authority.cert_pem.bytes()).fingerprint(hashes.SHA256()).hex()


def server_showing(authority, signer, tmp_path):
    """Like Elasticsearch, it shows a CA after its own certificate, which `signer` has signed."""
    chain = tmp_path / "chain.pem"
    chain.write_bytes(
        signer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes() + authority.cert_pem.bytes()
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain)
    server = Proxy(None, context)
    server.rule = lambda request: Reply(200, ANSWER)
    return server


def test_a_fingerprint_stands_for_the_ca_however_it_is_written(tmp_path):
    authority = authority_without_key_usage()
    digits = fingerprint_of(authority)
    from_openssl = "sha256 Fingerprint=" + bytes.fromhex(digits).hex(":").upper()
    with server_showing(authority, authority, tmp_path) as server:
        for written in (digits, f"  {digits}\n", from_openssl):
            assert ask(open_cluster(address=server.url, ca_fingerprint=written)) == ANSWER
        with pytest.raises(ClusterError, match=r"TLS with .* failed: Fingerprints did not match"):
            ask(open_cluster(address=server.url, ca_fingerprint=fingerprint_of(trustme.CA())))


def test_showing_the_pinned_ca_is_not_enough_without_its_signature(tmp_path):
    authority = trustme.CA()
    with server_showing(authority, trustme.CA(), tmp_path) as server:
        with pytest.raises(ClusterError, match="certificate verify failed"):
            ask(open_cluster(address=server.url, ca_fingerprint=fingerprint_of(authority)))
        assert server.requests == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ca_fingerprint": "ab" * 20}, "64 hexadecimal digits"),
        ({"ca_file": "ca.pem"}, "not both"),
        ({"address": "http://here.invalid"}, "starts with https://"),
    ],
)
def test_a_fingerprint_that_cannot_serve_is_refused(given, message):
    with pytest.raises(UsageError, match=message):
        open_cluster(**{"address": "https://here.invalid", "ca_fingerprint": "ab" * 32} | given)


def test_the_clients_own_log_shows_no_secret(saved, caplog):
    authority = trustme.CA()
    with server_under(authority) as server, caplog.at_level("DEBUG"):
        login = {"client_id": "cron", "client_secret": "hunter2", "token_url": server.url}
        ask(open_cluster(address=server.url, ca_file=saved(authority), **login))
    assert "elastic_transport" in caplog.text
    assert "hunter2" not in caplog.text
    assert "a-token" not in caplog.text
