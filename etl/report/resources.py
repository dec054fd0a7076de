"""A resource is a set of metrics, whose names say what they mean and which figures follow from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from etl.spans.schema import RESOURCES, STATUSES

Hours = Mapping[str, float]
"""These are resource-hours by metric."""

STARTED_JOBS, SECONDS_WAITED = "started.jobs", "started.wait_seconds"
"""These are the events from which the mean wait follows."""
UNKNOWN_WAITS = "started.unknown_waits"
"""So many of the started jobs have no known wait, and are left out of the mean."""
ENERGY, METERED, METERED_AMONG = "energy.kWh", "metered.Cpus", "claimed.total.Cpus"
"""Energy is known for so much of these claims."""
BYTES_PER_STORED_UNIT = {"Memory": 2**20, "Disk": 2**10}

_GOOD_STATUSES = ("finished", "running")
LOST_STATUSES = tuple(sorted(set(STATUSES) - set(_GOOD_STATUSES)))

_RESOURCE_ORDER = tuple(dict.fromkeys(("Cpus", *RESOURCES)))
_STATUS_ORDER = (*_GOOD_STATUSES, *LOST_STATUSES)
_KINDS = ("offered", "claimed", "used", "idle", "waiting")
# These say for how much of the claims some other figure is known.
_ASIDES = ("unweighted", "metered")
# Sums of equal amounts differ in their last digits; that is not idle time.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Resource:
    """A resource has its metrics sorted by meaning. A figure is None where the rows cannot give it."""

    name: str
    offered: str | None = None
    claimed: tuple[str, ...] = ()
    """The sum of these metrics is all that was claimed."""
    statuses: dict[str, str] = field(default_factory=dict)
    used: str | None = None
    others: dict[str, str] = field(default_factory=dict)
    """These are any further metrics, by their labels."""
    measured: str | None = None
    """This metric has the claims of the runs whose use is known."""

    @property
    def metrics(self) -> list[str]:
        named = (self.offered, *self.statuses.values(), *self.claimed, self.used, *self.others.values())
        return list(dict.fromkeys(metric for metric in (*named, self.measured) if metric))

    @property
    def load_label(self) -> str:
        """This figure ranks and is charted: claimed, or else the nearest thing that the rows have."""
        return "claimed" if self.claimed else "used" if self.used else next(iter(self.others), "offered")

    @property
    def load_metrics(self) -> tuple[str, ...]:
        return self.claimed or (self.used or next(iter(self.others.values()), self.metrics[0]),)

    @property
    def has_utilisation(self) -> bool:
        return bool(self.offered and self.claimed)

    @property
    def has_goodput(self) -> bool:
        return bool(self.claimed) and "finished" in self.statuses

    def load(self, hours: Hours) -> float:
        return sum(hours[metric] for metric in self.load_metrics)

    def idle(self, hours: Hours) -> float | None:
        """Return the idle hours, which are negative where more was claimed than offered."""
        if not self.offered or not self.claimed:
            return None
        offered, claimed = hours[self.offered], self.load(hours)
        if claimed and not offered:
            return None
        return offered - claimed if abs(offered - claimed) > _ROUNDING * offered else 0.0

    def utilisation(self, hours: Hours) -> float | None:
        return ratio(self.load(hours), hours[self.offered]) if self.offered and self.claimed else None

    def goodput(self, hours: Hours) -> float | None:
        return ratio(hours[self.statuses["finished"]], self.load(hours)) if self.has_goodput else None

    def narrowed(self, total: Hours) -> "Resource":
        """Leave out what is zero throughout: the spans profile writes 0.0 for what a source cannot know."""
        measured = self.measured if self.measured and total[self.measured] else None
        used = self.used if self.used and (total[self.used] or measured) else None
        claimed = self.claimed if self.claimed and (self.load(total) or not used) else ()
        return replace(
            self,
            offered=self.offered if self.offered and total[self.offered] else None,
            claimed=claimed,
            statuses={
                status: metric
                for status, metric in self.statuses.items()
                if total[metric] or (claimed and status == "finished")
            },
            used=used,
            others={name: own for name, own in self.others.items() if total[own] or name not in _ASIDES},
            measured=measured,
        )


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def find_resources(metrics: Iterable[str]) -> list[Resource]:
    """`offered.R`, `claimed.STATUS.R`, `used.R` and the like belong to R; other levels stand alone."""
    parts = {metric: metric.rpartition(".") for metric in metrics}
    known = {name for prefix, _, name in parts.values() if prefix.partition(".")[0] in _KINDS}
    by_resource: dict[str, dict[str, str]] = {}
    for metric, (prefix, _, name) in parts.items():
        owner, label = (name, prefix or metric) if name in known else (metric, "total")
        by_resource.setdefault(owner, {})[label] = metric
    return [_assemble(name, by_resource[name]) for name in _in_order(by_resource, _RESOURCE_ORDER)]


def _assemble(name: str, by_prefix: dict[str, str]) -> Resource:
    offered, used = by_prefix.pop("offered", None), by_prefix.pop("used", None)
    total = by_prefix.pop("claimed.total", None) or by_prefix.pop("claimed", None)
    found = [prefix.removeprefix("claimed.") for prefix in by_prefix if prefix.startswith("claimed.")]
    statuses = {status: by_prefix.pop(f"claimed.{status}") for status in _in_order(found, _STATUS_ORDER)}
    measured = by_prefix.pop("measured", None) if used else None
    claimed = (total,) if total else tuple(statuses.values())
    return Resource(name, offered, claimed, statuses, used, by_prefix, measured)


def _in_order(names: Iterable[str], usual: tuple[str, ...]) -> list[str]:
    return sorted(names, key=lambda name: (usual.index(name) if name in usual else len(usual), name))
