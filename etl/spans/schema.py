"""These are a span's fields. Collectors write these names, and profiles, reports and dashboards read them."""

DEFAULT_INDEX = "occupancy_spans"
RESOURCES = ("GPUs", "Cpus", "Memory", "Disk")
"""Memory is in MiB and Disk in KiB. The others are counted."""
STATUSES = ("evicted", "removed", "finished", "failed", "running")
KEYS = ("source", "pool", "site", "partition", "account", "slot_type")

AMOUNTS = tuple(
    f"{kind}.{resource}"
    for kind in ("offered", *(f"claimed.{status}" for status in (*STATUSES, "total")), "used")
    for resource in RESOURCES
)
"""The span of a machine or of a run may hold these amounts."""
WAITING_AMOUNTS = tuple(f"waiting.{resource}" for resource in RESOURCES)
"""These amounts are what a job asked for while it waited."""

BILLING = "Billing"
"""This resource is the scheduler's own weighting of a claim. Nothing offers or uses it."""
ENERGY, WAITED, ALLOCATED_CPUS = "energy_joules", "waited_seconds", "allocated_cpus"
DETAILS = (
    *(f"claimed.{status}.{BILLING}" for status in (*STATUSES, "total")),
    ENERGY,
    WAITED,
    ALLOCATED_CPUS,
)
"""The span of a run may also hold these numbers, which only the accounting profile reads."""

WAIT = "wait"
"""Only a waiting span has this field. It says how the wait ended, if it has."""
PENDING, STARTED, WITHDRAWN = "pending", "started", "withdrawn"

SEEN = "seen"
"""This field says when a run was last seen running, where its `end` was cut to an earlier time."""
OPEN_MARK = "claimed.running.Cpus"
"""The span of a run has this field until the run ends."""
