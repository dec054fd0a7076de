"""The demo sets up a cluster and two indices for as long as they are needed, and runs the real job there."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from etl.cluster import indices
from etl.cluster.client import Cluster, Index
from etl.cluster.errors import ClusterError, MissingIndexError
from etl.log import log
from etl.profile import load_profile
from etl.records.loading import load
from etl.records.source import RecordSource
from etl.rollup.job import Job
from etl.rollup.run import Run
from etl.sandbox import story
from etl.sandbox.engine import Engine
from etl.sandbox.install import install
from etl.summaries.cluster_store import ClusterStore
from etl.window import Window, snap

_INTERVAL = 1200
PROFILE = Path(__file__).with_name("demo.toml")
RATES = Path(__file__).with_name("rates.csv")

WaitFor = Callable[[Callable[[], object]], object]
"""It runs a slow step, and raises if the demo is stopped meanwhile."""


@dataclass
class Stage:
    records: Index
    summaries: Index
    engine: Engine | None = None
    is_kept: bool = False
    """This is set once the demo has succeeded, so that one that fails or is stopped leaves nothing behind."""


@contextlib.contextmanager
def on_local_engine(wait_for: WaitFor) -> Iterator[Stage]:
    wait_for(install)
    profile, engine = load_profile(str(PROFILE)), Engine()
    cluster = Cluster(engine.address)
    stage = Stage(Index(cluster, profile.input), Index(cluster, profile.output), engine)
    try:
        engine.start()
        log.info("Waiting for OpenSearch to start at %s (about 20 s).", engine.url)
        wait_for(engine.wait)
        yield stage
    finally:
        if not stage.is_kept:
            engine.remove()


@contextlib.contextmanager
def on_cluster(cluster: Cluster, wait_for: WaitFor) -> Iterator[Stage]:
    prefix = f"occupancy-demo-{os.urandom(6).hex()}"
    stage = Stage(Index(cluster, f"{prefix}-records"), Index(cluster, f"{prefix}-summaries"))
    # A wrong address or login fails here, where there is nothing to clean up yet.
    with contextlib.suppress(MissingIndexError):
        wait_for(partial(indices.read_fields, stage.records))
    try:
        yield stage
    except BaseException:
        cluster.close()
        # A write that is on its way may still arrive, and would create its index again.
        time.sleep(1)
        raise
    finally:
        if not stage.is_kept:
            _drop_indices(cluster, [stage.records.name, stage.summaries.name])


def _drop_indices(cluster: Cluster, names: list[str]) -> None:
    # Ctrl-C is ignored by now, so a cluster that has gone away must not be waited for.
    impatient = Cluster(cluster.address, replace(cluster.access, retry_for=5, timeout=15))
    for index in (Index(impatient, name) for name in names):
        try:
            indices.drop(index)
        except ClusterError as error:
            log.warning("%s\nIf %s exists, delete it yourself.", error.cause, index)


def summarize_story(stage: Stage, now: float) -> Window:
    """Load the week that ended at the last full hour, and roll it up."""
    end = snap(now, story.HOUR)
    window = Window(end - story.SPAN, end, _INTERVAL)
    log.info("Loading a week of a made-up pool into %s.", stage.records)
    loaded = load(stage.records, story.glideins(end), shards=1)
    log.info("Summarizing %s glideins into %s.", f"{loaded:,}", stage.summaries)
    profile = load_profile(str(PROFILE))
    source, store = RecordSource(stage.records, profile, now), ClusterStore.as_output(stage.summaries)
    job = Job(source, store, window, now, stage.records.name)
    log.info("Wrote %s rows.", f"{Run(job).execute().written:,}")
    return window
