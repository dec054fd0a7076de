"""These doubts say what can be wrong with a pool's ads. Each kind is reported once, with a count."""

from etl.sources.findings import Doubt
from etl.spans.schema import RESOURCES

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
NO_REQUEST = {
    resource: Doubt(
        f"waits with no usable Request{resource}",
        "Each is counted as asking for 1 CPU."
        if resource == "Cpus"
        else f"They add no {resource} to the backlog.",
    )
    for resource in RESOURCES
}
IMPOSSIBLE_CPU_TIME = Doubt(
    "runs that used several times the CPUs that they claimed",
    "The use is stored as given. Either they ran more threads than they asked for, or their ads are wrong.",
)
NO_END = Doubt(
    "runs whose end is missing, or earlier than their start",
    f"They count for no time. {_SAVE_WHOLE_ADS}",
    needs_attention=True,
)
NO_OUTCOME = Doubt(
    "runs whose outcome is a guess, for want of JobStatus or ExitCode",
    f"One that completed counts as finished, and any other as evicted. {_SAVE_WHOLE_ADS}",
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
UNREADABLE_VALUE = Doubt("attributes left out because their values cannot be parsed, or are too long")
UNFINISHED_AD = Doubt(
    "ads skipped because their file ends in the middle of them",
    "If the file was being written, load it again: nothing is counted twice.",
    needs_attention=True,
)


def lacking(attribute: str) -> Doubt:
    return Doubt(f"ads skipped for want of a usable {attribute}", _SAVE_WHOLE_ADS, needs_attention=True)
