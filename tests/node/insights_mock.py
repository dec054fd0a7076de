"""An Application Insights ingestion endpoint on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "0a1b2c3d-1111-2222-3333-444455556666"


class InsightsMock(ThreadingHTTPServer):
    """Gives the `script`'s answers (status, headers, body) in turn, and then `usual`. No status hangs up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = []
        self.usual = (200, {}, {"errors": []})
        self.requests = []
        self.accepted = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "APPLICATIONINSIGHTS_CONNECTION_STRING": f"InstrumentationKey={KEY};IngestionEndpoint={self.url}/"
        }
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        items = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        mock = self.server
        status, headers, body = mock.script.pop(0) if mock.script else mock.usual
        request = {"at": time.monotonic(), "path": self.path, "type": self.headers["Content-Type"]}
        mock.requests.append(request | {"items": items})
        if status in (200, 206):
            refused = {error["index"] for error in body["errors"]}
            mock.accepted += [item for index, item in enumerate(items) if index not in refused]
        if status:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
