"""This module builds the agent that was asked for. It imports only the parts in use, to keep it small."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from etl.errors import MissingExtraError, OccupancyError
from etl.log import log
from etl.node.agent import Agent, Probes, Stop
from etl.node.faults import Faults
from etl.node.outputs import Output
from etl.node.probes.host import HostProbe
from etl.node.sample import Gpu

if TYPE_CHECKING:
    from etl.node.outputs.insights_target import Target
    from etl.node.probes.neuron.probe import NeuronProbe
    from etl.spans.store import SpanStore

_FIRST_REPORT_PATIENCE = 30.0


@dataclass(frozen=True)
class Settings:
    pool: str
    node: str
    period: float = 5.0
    once: bool = False
    os_disk: str = "/"
    user_disk: str | None = None
    nvidia: bool | None = None
    """None reads the GPUs if there are any."""
    neuron: str | None = None
    neuron_expiry: float = 60.0
    formats: Sequence[str] = ()
    listen: tuple[str, int] | None = None
    tls_files: tuple[Path, Path] | None = None
    insights: "Target | None" = None
    spans: "SpanStore | None" = None
    site: str | None = None
    partition: str | None = None


def run_until_stopped(settings: Settings, stop: Stop) -> None:
    agent = build(settings, stop)
    agent.run(settings.period, stop)
    agent.close()


def run_once(settings: Settings) -> bool:
    """Deliver what can be read once. Return False if an output failed, or the GPUs that were asked for."""
    agent = build(settings, Stop())
    sample = agent.once(settings.period)
    is_delivered = agent.close()
    if settings.neuron and not (sample.neuron and sample.neuron.reports):
        raise OccupancyError(
            f"--neuron {settings.neuron} gave no whole neuron-monitor report.",
            "Give a file of its output, or pipe it in: neuron-monitor | occupancy node --neuron -",
        )
    return is_delivered and not (settings.nvidia and sample.gpus is None)


def build(settings: Settings, stop: Stop) -> Agent:
    faults = Faults()
    gpus = _nvidia(settings.nvidia, faults)
    outputs = _outputs(settings, faults, stop)
    neuron = _neuron(settings, faults)
    host = HostProbe(faults, settings.os_disk, settings.user_disk)
    probes = Probes(host.read, gpus, neuron.read if neuron else lambda: None)
    return Agent(settings.pool, settings.node, probes, outputs, faults)


def _nvidia(is_wanted: bool | None, faults: Faults) -> Callable[[], tuple[Gpu, ...] | None]:
    if is_wanted is False:
        return lambda: None
    if find_spec("pynvml"):
        from etl.node.probes.nvidia import NvidiaProbe

        return NvidiaProbe(faults, is_required=bool(is_wanted)).read
    missing = MissingExtraError("reading NVIDIA GPUs", "nvidia")
    if is_wanted:
        raise missing
    if os.path.exists("/dev/nvidiactl"):
        log.warning("%s", missing)
    return lambda: None


def _neuron(settings: Settings, faults: Faults) -> "NeuronProbe | None":
    if not settings.neuron:
        return None
    from etl.node.probes.neuron.probe import NeuronProbe

    probe = NeuronProbe(
        None if settings.neuron == "-" else Path(settings.neuron), settings.neuron_expiry, faults
    )
    if settings.once:
        probe.settle(_FIRST_REPORT_PATIENCE)
    return probe


def _outputs(settings: Settings, faults: Faults, stop: Stop) -> list[Output]:
    outputs: list[Output] = []
    if settings.listen:
        from etl.node.outputs.certificate import Certificate
        from etl.node.outputs.server import MetricsServer

        certificate = Certificate(*settings.tls_files, faults) if settings.tls_files else None
        outputs.append(MetricsServer(*settings.listen, certificate))
    if settings.insights:
        from etl.node.outputs.insights import Insights

        outputs.append(Insights(settings.insights, settings.pool, settings.node, faults))
        log.info("sending metrics to %s", settings.insights.url)
    if settings.spans:
        from etl.node.outputs.minutes import MinuteAverager
        from etl.node.outputs.spans import SpanWriter

        outputs.append(SpanWriter(settings.spans, MinuteAverager(settings.site, settings.partition), faults))
        log.info("writing spans to %s", settings.spans.index)
    if formats := settings.formats or (["text"] if settings.once or not outputs else []):
        from etl.node.outputs.printed import Printer

        renderers = [import_module(f"etl.node.outputs.{name}").render for name in formats]
        # `| head` ends an agent that only prints, and no other.
        on_reader_gone = stop.request if settings.once or not outputs else None
        outputs.append(Printer(renderers, faults, on_reader_gone, waits_for_reader=settings.once))
    return outputs
