"""This output serves the latest sample to Prometheus."""

import contextlib
import gzip
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from prometheus_client import PROCESS_COLLECTOR, generate_latest

from etl import __version__
from etl.errors import OccupancyError
from etl.log import log
from etl.node.outputs import Output, prometheus
from etl.node.outputs.certificate import Certificate
from etl.node.sample import Sample

MOST_CONNECTIONS = 64
_IDLE_SECONDS = 10.0


class MetricsServer(Output):
    name = "prometheus"

    def __init__(self, host: str, port: int, certificate: Certificate | None) -> None:
        self._sample: Sample | None = None
        try:
            self._listener = _Listener(host, port, certificate, self._render)
        except (OSError, UnicodeError) as error:
            raise OccupancyError(
                f"cannot listen on {host} port {port}: {getattr(error, 'strerror', None) or error}.",
                "Give a free --port, and for --bind an address of this machine.",
            ) from None
        scheme, shown = "https" if certificate else "http", f"[{host}]" if ":" in host else host
        self.url = f"{scheme}://{shown}:{self._listener.socket.getsockname()[1]}/metrics"
        log.info("serving %s", self.url)

    def emit(self, sample: Sample) -> None:
        is_first, self._sample = self._sample is None, sample
        # Until now, early scrapes have waited in the socket's backlog.
        if is_first:
            threading.Thread(target=self._listener.serve_forever, args=[3600], daemon=True).start()

    def _render(self) -> bytes:
        assert self._sample is not None
        return prometheus.render(self._sample) + generate_latest(PROCESS_COLLECTOR)


class _Listener(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 2 * MOST_CONNECTIONS

    def __init__(
        self, host: str, port: int, certificate: Certificate | None, render: Callable[[], bytes]
    ) -> None:
        self.render = render
        self._certificate = certificate
        self._open: dict[socket.socket, socket.socket] = {}
        self._lock = threading.Lock()
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._lock:
            # The oldest makes room, so idle clients can neither pile up nor lock a scrape out.
            if len(self._open) >= MOST_CONNECTIONS:
                with self._open.pop(next(iter(self._open))) as oldest, contextlib.suppress(OSError):
                    oldest.shutdown(socket.SHUT_RDWR)
            # A copy, since TLS takes the original's descriptor for itself.
            self._open[request] = request.dup()
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Answer on the connection's own thread, so that a slow handshake delays no other."""
        request.settimeout(_IDLE_SECONDS)
        if self._certificate:
            request = self._certificate.context().wrap_socket(request, server_side=True)
        with request:
            super().finish_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        with self._lock:
            if copy := self._open.pop(request, None):
                copy.close()
        request.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        # A client that hangs up or speaks no TLS is its own problem.
        (log.debug if isinstance(error, OSError) else log.warning)("%s: %r", client_address[0], error)


class _Handler(BaseHTTPRequestHandler):
    server: _Listener

    def do_GET(self) -> None:
        if self.path.partition("?")[0].rstrip("/") not in ("", "/metrics"):
            self.send_error(HTTPStatus.NOT_FOUND, explain="The metrics are at /metrics")
            return
        body = self.server.render()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            body = gzip.compress(body, compresslevel=1)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_GET

    def version_string(self) -> str:
        return f"occupancy/{__version__}"

    def log_message(self, format: str, *arguments: Any) -> None:
        log.debug("%s: %s", self.client_address[0], format % arguments)
