"""A loopback proxy in front of the real engine, which injects faults, and can demand TLS or a login."""

import contextlib
import gzip
import json
import socket
import struct
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


@dataclass
class Reply:
    status: int
    body: object = b""
    content_type: str | None = "application/json"


RESET = Reply(0)
STALL = Reply(1)


def engine_error(status, kind, reason="injected"):
    return Reply(status, {"error": {"type": kind, "reason": reason}, "status": status})


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes
    upstream: str

    @property
    def is_bulk(self):
        """It writes rows or records, and not the summaries' note."""
        return "/_bulk" in self.path and b'"occupancy-note-' not in self.body[:100]

    @property
    def is_rollup(self):
        """A census, which only counts the records, is none."""
        return b"scripted_metric" in self.body and bool(self.params["recipe"]["columns"])

    @property
    def is_page(self):
        """A rollup of only some of the groups."""
        return self.is_rollup and bool(
            self.source_field or self.part["hashes_to"] - self.part["hashes_from"] < 2**32
        )

    @property
    def is_later_page(self):
        return self.is_rollup and ("after" in self.composite or self.part["hashes_from"] > 0)

    @property
    def composite(self):
        return json.loads(self.body)["aggs"]["groups"]["composite"]

    @property
    def source_field(self):
        """The key that a rollup is paged by; None if it is one bucket."""
        field = self.composite["sources"][0]["key"]["terms"]["field"]
        return None if field == "occupancy_has_no_such_field" else field

    @property
    def params(self):
        return json.loads(self.body)["aggs"]["groups"]["aggs"]["bins"]["scripted_metric"]["params"]

    @property
    def part(self):
        """What a rollup asks for: its bins, its range of key hashes and its stretch for peaks."""
        return self.params["part"]

    def forward(self, body=None, path=None):
        """The engine's reply, with its JSON parsed so that a rule can change it."""
        headers = {"content-type": self.headers.get("content-type", "application/json")}
        if auth := urllib3.util.parse_url(self.upstream).auth:
            headers |= urllib3.make_headers(basic_auth=auth)
        url = self.upstream + (path or self.path)
        answer = urllib3.request(
            self.method, url, body=body or self.body or None, headers=headers, timeout=120
        )
        return Reply(answer.status, json.loads(answer.data))

    def bulk_actions(self):
        lines = iter(self.body.splitlines(keepends=True))
        return [line if line.startswith(b'{"delete"') else line + next(lines) for line in lines]

    def forward_except(self, failing, status, kind):
        """Applies a bulk request but for the positions in `failing`, which get an error each."""
        actions = self.bulk_actions()
        kept = b"".join(action for place, action in enumerate(actions) if place not in failing)
        applied = iter(self.forward(kept).body["items"] if kept else [])
        failure = {"index": engine_error(status, kind).body}
        return Reply(
            200, {"items": [failure if place in failing else next(applied) for place in range(len(actions))]}
        )


def first(times, matches, fault):
    """A rule that answers the first `times` matching requests with `fault`, a Reply or a function."""

    def rule(request):
        if matches(request) and rule.hits < times:
            rule.hits += 1
            return fault(request) if callable(fault) else fault
        return None

    rule.hits, rule.times = 0, times
    return rule


def always(matches, fault):
    return first(float("inf"), matches, fault)


def assert_fired(rule):
    """A fault that is never injected proves nothing: `first` must have fired in full, and `always` once."""
    assert rule.hits >= (1 if rule.times == float("inf") else rule.times), "the fault did not fire"


class Proxy:
    """`rule` takes each Request, and returns a Reply, or None to pass it on."""

    def __init__(self, upstream, tls=None):
        self.rule = lambda request: None
        self.requests = []
        self.stalled = threading.Event()
        self._closing = threading.Event()
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                if self.headers.get("content-encoding") == "gzip":
                    body = gzip.decompress(body)
                request = Request(self.command, self.path, self.headers, body, upstream)
                proxy.requests.append(request)
                proxy._answer(self, proxy.rule(request) or request.forward())

            do_GET = do_POST = do_PUT = do_DELETE = serve

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *arguments: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, handler, reply):
        if reply is STALL:
            self.stalled.set()
            self._closing.wait()
        if reply is STALL or reply is RESET:
            handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            handler.connection.close()
            handler.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with contextlib.suppress(OSError):
            handler.send_response(reply.status)
            if reply.content_type:
                handler.send_header("content-type", reply.content_type)
            handler.send_header("content-length", str(len(body)))
            handler.end_headers()
            handler.wfile.write(body)
