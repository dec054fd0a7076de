"""One engine for all of pytest's workers, started when the first of them needs it."""

import contextlib
import os
import threading
from multiprocessing.connection import Client, Listener

from etl.errors import OccupancyError
from etl.sandbox.engine import Engine
from etl.sandbox.install import DEFAULT_VERSION

# Tests make thousands of tiny indices, which cost more to keep track of and to map than to search.
_SHORT_LIVED_INDICES = {
    "cluster.indices.tombstones.size": 0,
    "gateway.write_dangling_indices_info": False,
    "node.store.allow_mmap": False,
}


def engine_version():
    return os.environ.get("OCCUPANCY_TEST_OPENSEARCH", DEFAULT_VERSION)


class EngineKeeper:
    """Lives in pytest's first process, and tells whoever connects to `address` the engine's URL."""

    def __init__(self):
        self._listener = Listener(family="AF_UNIX", backlog=64)
        self._engine = None
        self.address = self._listener.address
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._listener.close()
        if self._engine:
            self._engine.remove()

    def _serve(self):
        answer = None
        with contextlib.suppress(OSError):
            while True:
                with self._listener.accept() as asker:
                    answer = answer or self._start()
                    asker.send(answer)

    def _start(self):
        try:
            self._engine = Engine(engine_version(), heap="2g", settings=_SHORT_LIVED_INDICES, is_light=True)
            self._engine.start()
            self._engine.wait()
        except Exception as error:
            return OccupancyError(f"the tests' engine did not start: {error}")
        return self._engine.url


def ask_for_url(address):
    with Client(address) as keeper:
        answer = keeper.recv()
    if isinstance(answer, Exception):
        raise answer
    return answer
