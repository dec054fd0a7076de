"""Lets what runs in a scheduler's network namespace reach the test engine, which is outside it."""

import contextlib
import socket
import subprocess
import sys
import threading

import urllib3

_HAND_OUT_LISTENER = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
socket.send_fds(socket.socket(fileno=0), [b"."], [listener.fileno()])
"""


class Relay:
    """`url` is the engine's address inside the namespace of the scheduler that runs in `folder`."""

    def __init__(self, folder, engine_url, port=0):
        self.enter = ["nsenter", "--net", "--target", (folder / "pids/ns").read_text().split()[0]]
        self._engine = urllib3.util.parse_url(engine_url)
        # A socket stays in the namespace where it was made, whichever process accepts on it.
        ours, theirs = socket.socketpair()
        with ours, theirs:
            hand_out = [*self.enter, sys.executable, "-c", _HAND_OUT_LISTENER, str(port)]
            subprocess.run(hand_out, stdin=theirs, check=True)
            self._listener = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
        self.url = self._engine._replace(host="127.0.0.1", port=self._listener.getsockname()[1]).url
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                inside, _ = self._listener.accept()
                threading.Thread(target=self._join, args=[inside], daemon=True).start()

    def _join(self, inside):
        with inside, socket.create_connection((self._engine.host, self._engine.port)) as outside:
            answers = threading.Thread(target=_copy, args=[outside, inside], daemon=True)
            answers.start()
            _copy(inside, outside)
            answers.join()


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
