"""Where the data begins and where the stored rows stop, which can move the start of a window."""

from dataclasses import replace

from elasticsearch.dsl import Q

from etl.rollup.plan import SETTLED_AFTER
from etl.rollup.scripted import query
from etl.rollup.scripted.aggregator import MOST_CHUNK_BINS
from etl.rollup.source import Source
from etl.rollup.stored import Output
from etl.window import Window, check_size, snap


def find_hole(window: Window, now: float, source: Source, output: Output) -> Window | None:
    """The bins that were missed while nothing ran, for a window that reaches now."""
    stored = output.first_and_newest() if window.before > now else None
    if not stored or stored[1] >= window.after:
        return None
    first, newest = stored
    # A pool that has stood idle since then leaves no rows either, and no run could ever fill that hole.
    if _is_idle_since(newest, window, source, output):
        return None
    # The last rows before an outage were written while heartbeats were still due.
    after = snap(max(first, newest - SETTLED_AFTER), window.interval)
    check_size(replace(window, after=after))
    return Window(after, window.after, window.interval)


def _is_idle_since(newest: int, window: Window, source: Source, output: Output) -> bool:
    start = snap(newest, window.interval)
    later = query.records_in(source.profile, replace(window, after=start + window.interval))
    if source.index.search(query.aggregate(later, {}, count_hits=True))["hits"]["total"]["value"]:
        return False
    return not output.has_any(query.time_range("timestamp", gte=start) & Q("term", complete=False))


def without_empty_start(window: Window, source: Source, output: Output) -> Window:
    """Spares `--after 2000-01-01` its thousands of empty chunks."""
    if window.bins <= 4 * MOST_CHUNK_BINS:
        return window
    profile = source.profile
    # An unset start is often written as the epoch.
    earliest = {
        role: {"filter": query.time_range(field, gt=0).to_dict(), "aggs": {"time": {"min": {"field": field}}}}
        for role, field in (("start", profile.start), ("end", profile.end))
    }
    body = query.aggregate(query.records_in(profile, window), earliest)
    found = [entry["time"]["value"] for entry in source.index.search(body)["aggregations"].values()]
    times = [milliseconds / 1000 for milliseconds in found if milliseconds is not None]
    if stored := output.first_and_newest():
        times.append(stored[0])
    return window.since(max(window.after, min(times, default=window.before)))
