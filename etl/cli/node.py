"""`occupancy node`."""

import os
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cli.options import LogOptions
from etl.cluster.connection import Connection
from etl.errors import ExitCode, UsageError
from etl.options import setting, with_option_groups
from etl.timetext import parse_duration

if TYPE_CHECKING:
    from etl.spans.store import SpanStore

_LOOPBACK = "127.0.0.1"
_LONGEST_PERIOD = 3600
_LONGEST_NAME = 256


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    TORCHSERVE = "torchserve"
    PROMETHEUS = "prometheus"


@dataclass(frozen=True)
class ProbeOptions:
    os_disk: Annotated[str, typer.Option(metavar="PATH", help="A path on the OS disk.")] = "/"
    user_disk: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A path on the jobs' disk.  [default: /mnt/resources, else /mnt]"),
    ] = None
    nvidia: Annotated[
        bool | None,
        typer.Option("--nvidia/--no-nvidia", help="Read NVIDIA GPUs.  [default: if there are any]"),
    ] = None
    neuron: Annotated[
        str | None, typer.Option(metavar="FILE", help="Add neuron-monitor's reports; - is standard input.")
    ] = None
    neuron_expiry: Annotated[
        str, typer.Option(metavar="DURATION", help="Drop the Neuron gauges after this much silence.")
    ] = "1m"

    def check(self, *, once: bool) -> None:
        for option, path in (("--os-disk", self.os_disk), ("--user-disk", self.user_disk)):
            if path == "":
                raise UsageError(f"{option} is empty.", "Give a path on that disk.")
        if self.neuron in (None, "-"):
            return
        path = self.neuron or "."
        if os.path.isdir(path):
            raise UsageError(
                f'--neuron "{self.neuron}" is not a file.', "Give neuron-monitor's output, or -."
            )
        # A running agent waits for the file instead: neuron-monitor may start after it.
        if once and not os.path.exists(path):
            raise UsageError(f"--neuron {path} does not exist.", "Give neuron-monitor's output, or -.")


@dataclass(frozen=True)
class ServingOptions:
    port: Annotated[
        int | None,
        typer.Option("-p", "--port", min=0, max=65535, metavar="PORT", help="Serve Prometheus metrics."),
    ] = None
    bind: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help=f"Where to serve.  [default: {_LOOPBACK}]")
    ] = None
    cert_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve over TLS. Re-read when it changes.")
    ] = None
    key_file: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None

    def listen(self, *, once: bool) -> tuple[str, int] | None:
        if bool(self.cert_file) != bool(self.key_file):
            raise UsageError(
                "--cert-file and --key-file go together.", "Give both, or neither for plain HTTP."
            )
        if self.port is None:
            if self.bind or self.cert_file:
                raise UsageError(f"{'--bind' if self.bind else '--cert-file'} needs --port.")
            return None
        if once:
            raise UsageError("--once would exit before a scrape.", "Drop --once, or use --format prometheus.")
        return (self.bind or "").strip("[] ") or _LOOPBACK, self.port


@dataclass(frozen=True)
class NameOptions:
    pool: Annotated[
        str | None, setting("pool", "NAME", "This node's pool.  [default: $AZ_BATCH_POOL_ID, else default]")
    ] = None
    node: Annotated[
        str | None, setting("node", "NAME", "Its name.  [default: $AZ_BATCH_NODE_ID, else the host name]")
    ] = None
    site: Annotated[str | None, setting("site", "NAME", "Its site, in spans.")] = None
    partition: Annotated[str | None, typer.Option(metavar="NAME", help="Its partition, in spans.")] = None


@with_option_groups
def command(
    *,
    once: Annotated[bool, typer.Option("--once", help="Take one sample, over a second, and exit.")] = False,
    period: Annotated[
        str, typer.Option("--period", "--interval", metavar="DURATION", help="Time between samples.")
    ] = "5s",
    formats: Annotated[
        list[Format] | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            metavar="|".join(Format),
            help="Print each sample.  [default: text, with --once or no other output]",
        ),
    ] = None,
    serving: ServingOptions,
    output_index: Annotated[
        str | None,
        typer.Option("-o", "--output-index", metavar="URL/INDEX", help="Write a span for each minute."),
    ] = None,
    no_app_insights: Annotated[
        bool, typer.Option("--no-app-insights", help="Ignore an Application Insights key in the environment.")
    ] = False,
    probes: ProbeOptions,
    names: NameOptions,
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Report what this machine's CPUs, memory, disks, network, NVIDIA GPUs and Neuron devices are doing.

    Outputs can be combined. Metrics also go to Application Insights if APPLICATIONINSIGHTS_CONNECTION_STRING,
    APP_INSIGHTS_INSTRUMENTATION_KEY or APP_INSIGHTS_KEY is set. Runs until SIGTERM, then flushes and exits 0.
    """
    import socket

    from etl.node.agent import SHORTEST_PERIOD, Stop

    logging.apply()
    stop = Stop()
    if not once:
        stop.on_signals()

    from etl.node import assembly
    from etl.node.outputs import insights_target

    probes.check(once=once)
    # The agent's own queue does the retrying, for as long as it takes.
    cluster = replace(connection, retry_for="0")
    settings = assembly.Settings(
        pool=_name("--pool", names.pool or os.environ.get("AZ_BATCH_POOL_ID")) or "default",
        node=_name("--node", names.node or os.environ.get("AZ_BATCH_NODE_ID")) or socket.gethostname(),
        period=_seconds("--period", period, SHORTEST_PERIOD, _LONGEST_PERIOD),
        once=once,
        os_disk=probes.os_disk,
        user_disk=probes.user_disk,
        nvidia=probes.nvidia,
        neuron=probes.neuron,
        neuron_expiry=_seconds("--neuron-expiry", probes.neuron_expiry, SHORTEST_PERIOD, 24 * 3600),
        formats=list(dict.fromkeys(formats or ())),
        listen=serving.listen(once=once),
        tls_files=(serving.cert_file, serving.key_file) if serving.cert_file and serving.key_file else None,
        insights=None if no_app_insights else insights_target.find(os.environ),
        spans=None if output_index is None else _span_store(cluster, output_index),
        site=_name("--site", names.site),
        partition=_name("--partition", names.partition),
    )
    if not once:
        assembly.run_until_stopped(settings, stop)
    elif not assembly.run_once(settings):
        raise typer.Exit(ExitCode.FAILED)


def _span_store(connection: Connection, index: str) -> "SpanStore":
    from etl.spans.store import SpanStore

    return SpanStore(connection.open(index, "-o", for_writing=True))


def _seconds(option: str, text: str, least: float, most: int) -> float:
    seconds = parse_duration(text, option)
    if not least <= seconds <= most:
        raise UsageError(f"{option} must be from {least}s to {most // 3600}h.")
    return seconds


def _name(option: str, text: str | None) -> str | None:
    name = (text or "").strip()
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise UsageError(f"{option} must be one line of at most {_LONGEST_NAME} printable characters.")
    return name or None
