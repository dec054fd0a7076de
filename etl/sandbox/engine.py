"""An engine is an OpenSearch node on loopback, which this process starts."""

import contextlib
import json
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from etl.cluster.client import Access, Cluster
from etl.cluster.errors import ClusterError
from etl.cluster.target import Address, Node
from etl.errors import OccupancyError
from etl.sandbox.install import DEFAULT_VERSION, install

START_SECONDS = 300
STOP_SECONDS = 30
# Most of a short-lived node's CPU time goes to the optimizing compiler and the concurrent collector.
_LIGHT_JVM = ("-XX:TieredStopAtLevel=1", "-XX:-UseG1GC", "-XX:+UseSerialGC", "-XX:-AlwaysPreTouch")
_LOGGING = """\
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%p][%c{1.}] %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
        return port


def loopback(port: int) -> Address:
    return Address.of(Node("http", "127.0.0.1", port))


def data_argument(folder: Path) -> str:
    """Return the word of an engine's command line that says where its data is."""
    return f"-Epath.data={folder / 'data'}"


def is_ready(address: Address, nodes: int = 1) -> bool:
    health = {"wait_for_status": "yellow", "wait_for_nodes": str(nodes), "timeout": "1s"}
    try:
        Cluster(address, Access(retry_for=0)).request(
            "GET", "/_cluster/health", doing="waiting", params=health
        )
    except ClusterError:
        return False
    return True


class Engine:
    """`stop` keeps the data, so that `start` can bring the same node back; `remove` deletes it.

    A node that `is_light` starts sooner and does small jobs with less CPU, but is slower at large ones.
    """

    def __init__(
        self,
        version: str = DEFAULT_VERSION,
        *,
        heap: str = "1g",
        settings: dict[str, Any] | None = None,
        is_light: bool = False,
        folder: Path | None = None,
        port: int | None = None,
    ) -> None:
        self._prefix = install(version)
        self._home = self._prefix / "libexec/opensearch"
        self._jvm_options = [f"-Xms{heap}", f"-Xmx{heap}", *(_LIGHT_JVM if is_light else ())]
        self._process: subprocess.Popen[bytes] | None = None
        self.folder = folder or Path(tempfile.mkdtemp(prefix="occupancy-engine-"))
        self.port = port or free_port()
        self.address = loopback(self.port)
        self.transport_port = free_port()
        self.settings: dict[str, Any] = {
            "cluster.name": self.folder.name,
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": self.transport_port,
            "path.logs": str(self.folder / "logs"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
            **(settings or {}),
        }

    @property
    def url(self) -> str:
        return str(self.address)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def start(self) -> None:
        """Start the node, and return at once. `wait` waits until it is ready."""
        self._write_config()
        owner: dict[str, Any] = {}
        if os.geteuid() == 0:
            # OpenSearch refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in [self.folder, self.folder / "tmp", *self.folder.glob("config/**/")]:
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            for path in (self.folder / "config").iterdir():
                os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)
        environment = {
            "PATH": os.defpath,
            "OPENSEARCH_JAVA_HOME": str(self._prefix / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": str(self.folder / "config"),
            "OPENSEARCH_TMPDIR": str(self.folder / "tmp"),
        }
        try:
            (self.folder / "engine.log").unlink(missing_ok=True)
            with (self.folder / "engine.log").open("xb") as output:
                # Its own session, so that Ctrl-C reaches only us and we choose when it stops.
                self._process = subprocess.Popen(
                    [self._home / "bin/opensearch", data_argument(self.folder)],
                    cwd=self.folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                    **owner,
                )
        except OSError as error:
            raise OccupancyError(
                f"cannot start {self._home}/bin/opensearch: {error.strerror}.",
                f"Under root it runs as nobody: {self._prefix} and {self.folder} must be open to that user.",
            ) from None

    def wait(self, nodes: int = 1) -> None:
        give_up = time.monotonic() + START_SECONDS
        while self._process and self._process.poll() is None and time.monotonic() < give_up:
            if is_ready(self.address, nodes):
                return
            time.sleep(0.2)
        last_lines = (self.folder / "engine.log").read_text(errors="replace").splitlines()[-15:]
        raise OccupancyError("OpenSearch did not start. Its log ends:", "\n".join(last_lines))

    def stop(self, *, gracefully: bool = True) -> None:
        if self._process:
            if gracefully:
                self._process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(STOP_SECONDS)
            self._process.kill()
            self._process.wait()
            self._process = None

    def remove(self) -> None:
        self.stop(gracefully=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _write_config(self) -> None:
        config = self.folder / "config"
        for stale in (config, self.folder / "tmp"):
            shutil.rmtree(stale, ignore_errors=True)
        shutil.copytree(self._home / "config", config)
        (self.folder / "tmp").mkdir()
        # JSON is YAML, and needs no quoting rules of our own.
        settings = "".join(f"{name}: {json.dumps(value)}\n" for name, value in self.settings.items())
        (config / "opensearch.yml").write_text(settings)
        (config / "log4j2.properties").write_text(_LOGGING)
        # Nothing may write into the shared installation: no collector log, heap dump or crash file.
        stock = (config / "jvm.options").read_text().splitlines()
        kept = [line for line in stock if not any(word in line for word in ("logs/", "HeapDump", "-Xm"))]
        (config / "jvm.options").write_text("\n".join([*kept, *self._jvm_options, ""]))


@contextlib.contextmanager
def running(
    version: str = DEFAULT_VERSION, *, settings: dict[str, Any] | None = None, is_light: bool = False
) -> Iterator[Engine]:
    engine = Engine(version, settings=settings, is_light=is_light)
    try:
        engine.start()
        engine.wait()
        yield engine
    finally:
        engine.remove()
