"""A transport sends one request through the official client, to one of a cluster's nodes, with no retry.

The client's API methods refuse OpenSearch and older servers. Its transport does not, so that is what is used.
"""

import socket
import ssl
from collections.abc import Callable
from typing import Any

import elastic_transport
import orjson
from elastic_transport import HttpHeaders, NodeConfig, Urllib3HttpNode
from elasticsearch import Elasticsearch
from urllib3.exceptions import ConnectTimeoutError, NameResolutionError, NewConnectionError, SSLError

from etl import __version__
from etl.cluster.errors import ClusterError, TimedOutError, TransientError, UnreachableError
from etl.cluster.target import Address, Node
from etl.cluster.tls import Tls

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
# Higher levels cost several times the CPU for a few percent of the bytes.
_COMPRESSION_LEVEL = 1

Signer = Callable[[str, str, bytes | None], dict[str, str]]
"""A signer gives the login's headers for a method, a URL and a body."""


class Transport:
    def __init__(
        self, address: Address, tls: Tls, sign: Signer | None = None, compress: bool = False
    ) -> None:
        self._address = address
        self._transport = Elasticsearch(
            [_node_config(node, tls, sign) for node in sorted(address.nodes)],
            node_class=_Node,
            serializers={JSON: _Lenient(), FORM: _Lenient()},
            http_compress=compress,
            http_compress_level=_COMPRESSION_LEVEL,
        ).transport

    def send(
        self, method: str, target: str, body: bytes | None, content_type: str, timeout: float
    ) -> tuple[int, Any]:
        """Return the answer's status and its JSON, which is None if it has none."""
        headers = {"accept": JSON, "user-agent": f"occupancy/{__version__}"}
        if body is not None:
            headers["content-type"] = content_type
        try:
            meta, answer = self._transport.perform_request(
                method, target, body=body, headers=headers, max_retries=0, request_timeout=timeout
            )
        except elastic_transport.TransportError as error:
            raise self._explain(error.__cause__ or error, timeout) from None
        return meta.status, answer

    def _explain(self, error: BaseException, timeout: float) -> ClusterError:
        if isinstance(error, NewConnectionError | ConnectionRefusedError | socket.gaierror):
            is_unknown = isinstance(error, NameResolutionError | socket.gaierror)
            why = "the host name does not resolve" if is_unknown else str(error).rpartition("] ")[2]
            return UnreachableError(
                f"cannot reach {self._address}: {why}.", "Check the address, and that the cluster is running."
            )
        if "Timeout" in type(error).__name__:
            # A smaller search does not help with a connection that never opens.
            kind = TransientError if isinstance(error, ConnectTimeoutError) else TimedOutError
            return kind(
                f"{self._address} did not answer within {timeout:.0f} s.",
                "Check the address and any firewall. Once a cluster has answered, --timeout sets this limit.",
            )
        # A TLS connection that is merely cut is as transient as a plain one.
        if isinstance(error, SSLError | ssl.SSLError | elastic_transport.TlsError) and "EOF" not in str(
            error
        ):
            return ClusterError(
                f"TLS with {self._address} failed: {str(getattr(error, 'message', error)).rstrip('.')}.",
                "Name the cluster's CA with --ca-file or --ca-fingerprint, give --client-cert if it asks for "
                "one, or use http:// if it has no TLS.",
            )
        return TransientError(
            f"the connection to {self._address} broke: {error}.",
            "Check the cluster's health. If it uses TLS, write https:// and give any client certificate.",
        )


def _node_config(node: Node, tls: Tls, sign: Signer | None) -> NodeConfig:
    trust: dict[str, Any] = {}
    if node.scheme == "https":
        # Making the context also checks the files that a pinned connection loads by itself.
        trust = {"ssl_context": tls.context()}
        if tls.ca_fingerprint:
            files = {"client_cert": tls.client_cert, "client_key": tls.client_key}
            trust = {"ssl_assert_fingerprint": tls.ca_fingerprint, **files}
    return NodeConfig(*node, _extras={"node": node, "sign": sign}, **trust)


class _Node(Urllib3HttpNode):
    """A node logs in by itself, because a signature covers the host that the transport has chosen."""

    def __init__(self, config: NodeConfig) -> None:
        super().__init__(config)
        if config.ssl_context:
            # The public authorities would otherwise be added to a private CA.
            self.pool.ca_certs = None  # type: ignore[union-attr]

    def perform_request(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Any = None,
        request_timeout: Any = None,
    ) -> Any:
        node, sign = self.config._extras["node"], self.config._extras["sign"]
        if sign:
            headers = HttpHeaders({**headers, **sign(method, f"{node}{target}", body)})
        answer = super().perform_request(method, target, body, headers, request_timeout)
        # The transport loses the status of an answer whose type it does not know, such as a proxy's.
        answer.meta.headers["content-type"] = JSON
        return answer

    def _log_request(self, *_: Any, **__: Any) -> None:
        """Log nothing: the client's own log quotes bodies and headers, which may hold secrets."""


class _Lenient(elastic_transport.Serializer):
    def dumps(self, data: bytes) -> bytes:
        return data

    def loads(self, data: bytes) -> Any:
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            return None
