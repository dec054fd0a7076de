"""These functions make spans of a cluster's capacity, less its downtime."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from etl.sources.slurm.claims import SOURCE
from etl.sources.slurm.commands import Event
from etl.sources.slurm.values import MIB
from etl.spans import span
from etl.spans.span import Span

HOUR = 3600


def offers(
    events: Iterable[Event],
    after: int,
    before: int,
    site: str | None,
    edges: Mapping[str, Iterable[int]] | None = None,
) -> Iterator[Span]:
    """Spans end at each event's edge and at each whole hour, where `after` must lie.

    So the spans, and their ids, are the same however a range is sliced, and a later event splits the span
    that it falls in by overwriting it. They also end at a pool's `edges`: given the starts of the stored
    spans, a restated event overwrites every one of them, and the summaries never see one disappear.
    """
    by_cluster = defaultdict(list)
    for event in events:
        by_cluster[event.cluster].append(event)
    for pool, own in by_cluster.items():
        for start, end, levels, has_gpus in _steps(own, after, before, (edges or {}).get(pool, ())):
            # Slurm keeps no history of which CPUs sit beside GPUs.
            kinds = {"CPU": ["Cpus", "Memory"], "GPU": ["GPUs"]} if has_gpus else {"CPU": ["Cpus", "Memory"]}
            for slot_type, resources in kinds.items():
                amounts = span.offered({name: max(0, levels[name]) for name in resources})
                yield Span(
                    SOURCE,
                    pool,
                    f"capacity/{slot_type}@{start}",
                    start,
                    end,
                    amounts,
                    slot_type,
                    site or pool,
                )


def _steps(
    events: list[Event], after: int, before: int, edges: Iterable[int]
) -> Iterator[tuple[int, int, dict[str, int], bool]]:
    changes: dict[int, list[tuple[Event, bool]]] = {
        edge: [] for edge in [*range(after, before, HOUR), *edges, before]
    }
    for event in events:
        start, end = int(max(event.start, after)), int(min(event.end or before, before))
        if start < end:
            changes.setdefault(start, []).append((event, True))
            changes.setdefault(end, []).append((event, False))
    # By node, with "" for the cluster. Where events of one node overlap, only the newest counts.
    open_events: dict[str, list[Event]] = defaultdict(list)
    levels: Counter[str] = Counter()
    for start, end in pairwise(sorted(changes)):
        for event, is_opening in changes[start]:
            own = open_events[event.node]
            levels.subtract(_effect(own))
            own.append(event) if is_opening else own.remove(event)
            levels.update(_effect(own))
        if open_events[""]:
            yield start, end, levels, any(event.resources.gpus for event in open_events[""])


def _effect(events: list[Event]) -> dict[str, int]:
    if not events:
        return {}
    newest = max(events, key=lambda event: event.start)
    sign, (cpus, memory, gpus, *_) = -1 if newest.node else 1, newest.resources
    return {"Cpus": sign * (cpus or 0), "Memory": sign * round((memory or 0) / MIB), "GPUs": sign * gpus}
