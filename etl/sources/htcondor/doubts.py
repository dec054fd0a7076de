"""What can be wrong with a pool's ads. Each kind is reported once, with a count."""

from etl.sources.findings import Doubt

_SAVE_WHOLE_ADS = "Save whole ads, without -attributes."

NO_AMOUNT = {
    "Cpus": Doubt(
        "runs with no usable CpusProvisioned, RequestCpus or MachineAttrCpus0",
        f"Each is counted as 1 CPU. {_SAVE_WHOLE_ADS} Expressions are evaluated only in -long output.",
    ),
    **{
        resource: Doubt(
            f"runs with no usable {resource}Provisioned or Request{resource}",
            f"They add nothing to the totals of {resource}.",
        )
        for resource in ("GPUs", "Memory", "Disk")
    },
}
IMPOSSIBLE_CPU_TIME = Doubt(
    "runs that used several times the CPUs that they claimed",
    "The use is stored as given. Either they ran more threads than they asked for, or their ads are wrong.",
)
NO_END = Doubt(
    "runs whose end is missing, or earlier than their start",
    f"They count for no time. {_SAVE_WHOLE_ADS}",
)
WALL_CLOCK_DISAGREES = Doubt(
    "runs whose start and end disagree with RemoteWallClockTime by over an hour",
    "Their start and end were used.",
)
STARTS_BEFORE_SUBMISSION = Doubt(
    "ads skipped because the run starts before the job was submitted",
    "Check JobCurrentStartDate and QDate in them.",
    needs_attention=True,
)
NO_CAPACITY = Doubt(
    "machines with no usable TotalCpus or TotalMemory",
    f"They add nothing to what is offered of it. {_SAVE_WHOLE_ADS}",
)
NO_MACHINE_START = Doubt(
    "machines with no usable DaemonStartTime", "Each is offered from when it was first seen."
)
FOREIGN_AD = Doubt("ads skipped as neither a machine's nor a job's")
STRAY_LINE = Doubt("lines skipped as no part of an ad")
UNFINISHED_AD = Doubt(
    "ads skipped because their file ends in the middle of them",
    "If the file was being written, load it again: nothing is counted twice.",
    needs_attention=True,
)


def lacking(attribute: str) -> Doubt:
    return Doubt(f"ads skipped for want of a usable {attribute}")
