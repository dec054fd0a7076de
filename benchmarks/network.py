"""Times --compress, on loopback and through a relay that is as slow as a network."""

import contextlib
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.glideins import SPAN, pool
from benchmarks.stage import END, Stage
from benchmarks.timing import in_turns
from etl.cluster.connection import Connection

MEGABITS = (20, 100)


def _pass_on(source: socket.socket, sink: socket.socket, line: threading.Lock, megabits: int) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            # All connections share one line.
            with line:
                time.sleep(len(data) * 8e-6 / megabits)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def _relay(stage: Stage, megabits: int) -> Iterator[str]:
    (node,), up, down = stage.cluster.address.nodes, threading.Lock(), threading.Lock()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((node.host, node.port)) as engine:
                for end in (engine, self.request):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(
                    target=_pass_on, args=(engine, self.request, down, megabits), daemon=True
                ).start()
                _pass_on(self.request, engine, up, megabits)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def compression(stage: Stage) -> None:
    names = (pool(stage, "standard").name, stage.index("output").name)
    with contextlib.ExitStack() as stack:
        relays = {f"{speed} Mbit/s": stack.enter_context(_relay(stage, speed)) for speed in MEGABITS}
        for network, address in (relays | {"loopback": str(stage.cluster.address)}).items():
            write = partial(stage.ours.into_empty, *map(Connection(address).open, names), END - SPAN, END)
            plain = f"glideins: first write, {network}"
            cases = {plain: write, f"{plain}, --compress": partial(write, "--compress")}
            for case, timing in in_turns(stage.runs, cases).items():
                stage.row(case, timing, stage.times(timing, plain))
