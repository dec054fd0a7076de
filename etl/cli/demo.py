"""`occupancy demo`"""

import contextlib
import os
import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cli.options import LogOptions
from etl.cli.stopping import Stopped, Watch, watching
from etl.cluster.connection import Connection
from etl.log import log
from etl.options import with_option_groups
from etl.timetext import format_instant

if TYPE_CHECKING:
    from etl.sandbox.demo import Stage
    from etl.window import Window

_GPUS_AND_COST = ("offered.GPUs", "mean.offered.GPUs", "peak.offered.GPUs", "priced.*", "cost.*", "cost")


@with_option_groups
def command(
    *,
    context: typer.Context,
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave the engine and the indices, and print commands to try.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="The html page.  [default: a new temporary file]"),
    ] = None,
    connection: Connection,
    logging: LogOptions,
) -> None:
    """Load a made-up pool, summarize it, and report on it.

    It runs on a throwaway OpenSearch, which is installed from conda-forge on first use. With --address on the
    command line it uses that cluster, where it touches only two new indices of its own.
    """
    from etl.report.api import ask
    from etl.report.asking.options import Question
    from etl.report.rendering.destination import open_destination
    from etl.report.rendering.page import write_page
    from etl.report.rendering.table import write_table
    from etl.sandbox import demo, story
    from etl.summaries.cluster_store import ClusterStore

    logging.apply()
    page = (
        out.expanduser() if out else Path(tempfile.gettempdir(), f"occupancy-demo-{os.urandom(4).hex()}.html")
    )
    # A variable that was set for the real job must not send made-up records to the real cluster.
    sources = [context.get_parameter_source(name) for name in ("address", "cloud_id")]
    has_cluster = any(source and source.name == "COMMANDLINE" for source in sources)
    setting = partial(demo.on_cluster, connection.cluster()) if has_cluster else demo.on_local_engine

    with _until_stopped() as watch, contextlib.ExitStack() as stack:
        # Opened first, so that a bad --out fails before the wait.
        with open_destination(page) as stream:
            stage = stack.enter_context(setting(watch.wait_for))
            now = time.time()
            window = watch.wait_for(lambda: demo.summarize_story(stage, now))
            summaries = ClusterStore(stage.summaries)
            after, before = format_instant(window.after), format_instant(window.before)
            by_site = Question(after=after, before=before, by=["site"])
            everything = replace(by_site, rates=demo.RATES, stat=["mean", "p95"])
            watch.wait_for(lambda: write_page(ask(summaries, everything, now), stream))
        log.info(
            "Look for the outage at %s, the evictions at %s, the idle time at %s, and the waste at %s.\n",
            *(story.OUTAGE_SITE, story.EVICTING_SITE, story.IDLE_SITE, story.WASTING_SITE),
        )
        with open_destination(None) as stream:
            cpus = replace(by_site, only=["Cpus"])
            watch.wait_for(lambda: write_table(ask(summaries, cpus, now), stream))
            print(file=stream)
            gpus_and_cost = replace(everything, columns=list(_GPUS_AND_COST))
            watch.wait_for(lambda: write_table(ask(summaries, gpus_and_cost, now), stream))
            if keep:
                print(_things_to_try(stage, window), file=stream)
            print(f"\nEvery resource, with charts: {page.absolute()}", file=stream)
        stage.is_kept = keep


def _things_to_try(stage: "Stage", window: "Window") -> str:
    from etl.sandbox.demo import PROFILE, RATES

    program = shlex.quote(sys.argv[0]) if Path(sys.argv[0]).name == "occupancy" else "occupancy"
    records, summaries = shlex.quote(str(stage.records)), shlex.quote(str(stage.summaries))
    week = f"--after {format_instant(window.after)} --before {format_instant(window.before)}"
    rates = shlex.quote(str(RATES))
    job = f"-i {records} -o {summaries} --profile {shlex.quote(str(PROFILE))} {week}"
    if stage.engine:
        heading = f"OpenSearch is still running at {stage.engine.url}. Try:"
        ending = "To stop it and delete its data:"
        removal = f"kill -9 {stage.engine.pid}; rm -rf {shlex.quote(str(stage.engine.folder))}"
    else:
        heading = "The two indices are still there. Try these, with any login options that you gave:"
        ending = "To delete them:"
        removal = f"curl -X DELETE {records} {summaries}"
    lines = [
        f"\n{heading}",
        f"  {program} report -i {summaries} {week} --by site --only GPUs",
        f"  {program} report -i {summaries} {week} --period day --rates {rates} --format csv",
        f"  {program} report -i {summaries} {week} --only Cpus --period hour-of-week",
        f"  {program} summarize {job} --plan",
        f"  {program} verify {job}",
        ending,
        f"  {removal}",
    ]
    return "\n".join(lines)


@contextlib.contextmanager
def _until_stopped() -> Iterator[Watch]:
    signals = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, a hangup is meant to be ignored.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signals.append(signal.SIGHUP)
    with watching(signals) as watch:
        try:
            yield watch
        except Stopped as stopped:
            # After a hangup there is no terminal to write to.
            with contextlib.suppress(OSError):
                log.info("Stopped by %s.", signal.Signals(watch.received[0]).name)
            raise typer.Exit(stopped.exit_code) from None
