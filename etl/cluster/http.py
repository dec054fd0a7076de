"""One HTTP exchange, with no retry."""

import ssl
from dataclasses import dataclass
from pathlib import Path

import elastic_transport as transport

from etl.cluster.errors import ClusterError, TimedOutError, TransientError, UnreachableError
from etl.cluster.target import Address
from etl.errors import UsageError


@dataclass(frozen=True)
class Tls:
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise UsageError(f"cannot read the CA file {self.ca_file}: {error}.", "It must be PEM.") from None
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
    def __init__(self, address: Address, tls: Tls) -> None:
        self.address = address
        context = tls.context() if address.scheme == "https" else None
        # Not `Transport`, which retries without sleeping and loses the status of a non-JSON answer.
        self._node = transport.Urllib3HttpNode(
            transport.NodeConfig(address.scheme, address.host, address.port, ssl_context=context)
        )

    def send(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> tuple[int, bytes]:
        try:
            meta, data = self._node.perform_request(
                method, self.address.prefix + path or "/", body, transport.HttpHeaders(headers), timeout
            )
        except transport.ConnectionTimeout:
            raise TimedOutError(
                f"{self.address} did not answer within {timeout:.0f} s.",
                "Check the address and any firewall. Once a cluster has answered, --timeout sets this limit.",
            ) from None
        except transport.ConnectionError as error:
            raise self._explain(error) from None
        return meta.status, data

    def _explain(self, error: transport.ConnectionError) -> ClusterError:
        detail = str(error.errors[0] if error.errors else error)
        # A TLS connection that is merely cut is as transient as a plain one.
        if isinstance(error, transport.TlsError) and "EOF" not in detail:
            return ClusterError(
                f"TLS with {self.address} failed: {detail}.",
                "Name the cluster's CA with --ca-file, give --client-cert if it asks for one, "
                "or use http:// if it has no TLS.",
            )
        if "Failed to establish" in detail or "Failed to resolve" in detail:
            why = "the host name does not resolve" if "resolve" in detail else detail.rpartition("] ")[2]
            return UnreachableError(
                f"cannot reach {self.address}: {why}.", "Check the address, and that the cluster is running."
            )
        return TransientError(
            f"the connection to {self.address} broke: {detail}.",
            "Check the cluster's health. If it uses TLS, write https:// and give any client certificate.",
        )
