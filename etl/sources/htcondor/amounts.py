"""These functions say how much a job asked for, how much its slot held, and how much it used."""

from etl.sources.htcondor.ads import Ad, number, text
from etl.spans.schema import RESOURCES

ATTRIBUTES = (
    *(f"{resource}Provisioned" for resource in RESOURCES),
    *(f"Request{resource}" for resource in RESOURCES),
    *(f"MachineAttr{resource}0" for resource in RESOURCES),
    *("AssignedGPUs", "MaxHosts", "RemoteUserCpu", "RemoteSysCpu", "MachineAttrSlotWeight0"),
)
_PARALLEL_UNIVERSE = 11

Levels = dict[str, float | None]
"""Levels go by resource. None is unknown."""


def held(ad: Ad) -> Levels:
    """Return what the slot held, which is often more than the job asked for.

    Failing that it is the request, or, where that is an expression, what the schedd noted of the slot.
    """
    gpus = number(ad, "gpusprovisioned")
    # Only the second choice, because AssignedGPUs outlives the run that it was set for.
    if gpus is None and text(ad, "assignedgpus"):
        gpus = len(str(ad["assignedgpus"]).replace(",", " ").split())
    if gpus is None and "requestgpus" in ad:
        gpus = number(ad, "requestgpus", "machineattrgpus0")
    return {
        "GPUs": gpus,
        "Cpus": number(ad, "cpusprovisioned", "requestcpus") or number(ad, "machineattrcpus0") or None,
        "Memory": number(ad, "memoryprovisioned", "requestmemory", "machineattrmemory0"),
        "Disk": number(ad, "diskprovisioned", "requestdisk", "machineattrdisk0"),
    }


def requested(ad: Ad) -> Levels:
    """Return what the job asked for. An expression with no value gives way to what its last slot held."""
    levels = {resource: number(ad, f"request{resource.lower()}") for resource in RESOURCES}
    if missing := unknown(ad, levels):
        last_slot = held(ad)
        levels |= {resource: last_slot[resource] for resource in missing}
    return levels


def unknown(ad: Ad, levels: Levels) -> list[str]:
    """Return the resources whose amount cannot be told. A job that asks for no GPUs has none."""
    return [
        resource
        for resource, level in levels.items()
        if level is None and (resource != "GPUs" or ad.get("requestgpus") is not None)
    ]


def of_whole_job(ad: Ad, levels: Levels) -> Levels:
    """Scale one slot's `levels` to all the job's slots. A slot has one CPU unless its count is known."""
    levels = levels | {"Cpus": levels["Cpus"] or 1}
    if (slots := _slots(ad)) != 1:
        return {resource: level and level * slots for resource, level in levels.items()}
    return levels


def billing(ad: Ad) -> float | None:
    """Return the SlotWeight of the job's slots, which is what HTCondor's own accountant charges."""
    weight = number(ad, "machineattrslotweight0")
    return weight and weight * _slots(ad)


def cpu_seconds(ad: Ad) -> float | None:
    user, system = number(ad, "remoteusercpu"), number(ad, "remotesyscpu")
    return None if user is None and system is None else (user or 0) + (system or 0)


def _slots(ad: Ad) -> float:
    return (number(ad, "maxhosts") or 1) if number(ad, "jobuniverse") == _PARALLEL_UNIVERSE else 1
