"""One HTTP exchange, with no retry."""

import ssl
from dataclasses import dataclass, replace
from pathlib import Path

import certifi
import urllib3
from urllib3 import exceptions

from etl.cluster.errors import ClusterError, TimedOutError, TransientError, UnreachableError
from etl.cluster.target import Address
from etl.errors import UsageError

_CONNECTIONS = 10


@dataclass(frozen=True)
class Tls:
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    is_only_ca: bool = True
    """Whether `ca_file` replaces the public authorities."""

    def lent(self) -> "Tls":
        """For another host than the one that the CA was named for, which may have a public certificate."""
        return replace(self, is_only_ca=False)

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise UsageError(f"cannot read the CA file {self.ca_file}: {error}.", "It must be PEM.") from None
        if self.ca_file:
            # On since Python 3.13, it refuses the CA that Elasticsearch long generated, with no keyUsage.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not (self.ca_file and self.is_only_ca):
            context.load_default_certs()
            context.load_verify_locations(certifi.where())
        if self.client_cert:
            try:
                # An empty password makes an encrypted key fail, where OpenSSL would prompt under cron.
                context.load_cert_chain(self.client_cert, self.client_key, password="")
            except OSError as error:
                raise UsageError(
                    f"cannot load the client certificate {self.client_cert} and its key: {error}.",
                    "Both must be PEM files that belong together, and the key must have no passphrase.",
                ) from None
        return context


class Connection:
    """On urllib3 itself, because elastic_transport adds the public authorities to any TLS context."""

    def __init__(self, address: Address, tls: Tls) -> None:
        self.address = address
        self._pool = (
            urllib3.HTTPSConnectionPool(
                address.host, address.port, maxsize=_CONNECTIONS, block=True, ssl_context=tls.context()
            )
            if address.scheme == "https"
            else urllib3.HTTPConnectionPool(address.host, address.port, maxsize=_CONNECTIONS, block=True)
        )

    def send(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> tuple[int, bytes]:
        target = self.address.prefix + path or "/"
        try:
            answer = self._pool.urlopen(
                method, target, body, headers, retries=False, redirect=False, timeout=timeout
            )
        except (exceptions.HTTPError, OSError) as error:
            raise self._explain(error, timeout) from None
        return answer.status, answer.data

    def _explain(self, error: Exception, timeout: float) -> ClusterError:
        if isinstance(error, exceptions.NewConnectionError):
            is_unknown = isinstance(error, exceptions.NameResolutionError)
            why = "the host name does not resolve" if is_unknown else str(error).rpartition("] ")[2]
            return UnreachableError(
                f"cannot reach {self.address}: {why}.", "Check the address, and that the cluster is running."
            )
        if isinstance(error, exceptions.TimeoutError | TimeoutError):
            # A smaller search does not help with a connection that never opens.
            kind = TransientError if isinstance(error, exceptions.ConnectTimeoutError) else TimedOutError
            return kind(
                f"{self.address} did not answer within {timeout:.0f} s.",
                "Check the address and any firewall. Once a cluster has answered, --timeout sets this limit.",
            )
        # A TLS connection that is merely cut is as transient as a plain one.
        if isinstance(error, exceptions.SSLError | ssl.SSLError) and "EOF" not in str(error):
            return ClusterError(
                f"TLS with {self.address} failed: {error}.",
                "Name the cluster's CA with --ca-file, give --client-cert if it asks for one, "
                "or use http:// if it has no TLS.",
            )
        return TransientError(
            f"the connection to {self.address} broke: {error}.",
            "Check the cluster's health. If it uses TLS, write https:// and give any client certificate.",
        )
