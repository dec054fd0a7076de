"""Each doubt is a kind of flaw that Slurm's records can have, in the words that report it."""

from etl.sources.findings import Doubt

UNREADABLE = Doubt(
    "lines that could not be read",
    "The rest were loaded. Correct them and load the file again: nothing is counted twice.",
    needs_attention=True,
    examples=100,
)
LEFT_OUT = Doubt("jobs left out, because Slurm's record of them makes no sense")
RUNAWAY = Doubt(
    "jobs that are listed as running over a day past their time limit",
    "They count only up to it. Close them with: sacctmgr show runawayjobs",
    examples=20,
)
CLOCK_CHANGE = Doubt(
    "jobs whose Elapsed is an hour, or half an hour, off the time from Start to End",
    "Their CPU-hours follow Elapsed. The clocks probably changed while they ran: "
    "if a file has local times, name their zone with --timezone.",
)
ELAPSED_DISAGREES = Doubt(
    "jobs whose Elapsed is not the time from Start to End, less Suspended",
    "Their CPU-hours follow the shorter of the two. "
    "If a file has local times, name their zone with --timezone.",
)
STATE_DISAGREES = Doubt(
    "jobs that are RUNNING but have an End, or have ended without one",
    "They count for the time that their record gives. Save files without sacct's --truncate.",
)
UNKNOWN_STATE = Doubt("jobs whose State is not one of Slurm's", "They count as failed.")
CPUS_DISAGREE = Doubt("jobs whose NCPUS is not the number of CPUs in AllocTRES", "AllocTRES was taken.")
IMPOSSIBLE_CPU_TIME = Doubt(
    "jobs with over twice the CPU time that their cores can give",
    "Their use of CPUs is stored as unknown. "
    "Either Slurm's counter is wrong, or jobs are not confined to their cores.",
)
ONE_TASKS_MEMORY = Doubt(
    "jobs whose only figure for memory is MaxRSS, which is one task's, with no number of tasks",
    "Their use of memory is stored as unknown. Save the column NTasks or TRESUsageInTot too.",
)
NO_MEMORY = Doubt(
    "jobs with no known amount of memory",
    "They claim none. AllocTRES has the amount, also where ReqMem is 0 for all of a node.",
)
NO_NODE_COUNT = Doubt(
    "jobs that ask for memory or GPUs per node, with no number of nodes",
    "Those amounts are left out. Save the column AllocTRES or NNodes too.",
)
NO_SUBMIT_TIME = Doubt(
    "jobs with neither a Submit nor an Eligible time", "Their wait is unknown, and was not stored."
)
CUT_TASK_LIST = Doubt(
    "waiting arrays whose list of tasks is cut short",
    "Only the tasks that it shows were counted. Save the file with SLURM_BITSTR_LEN=0 and --parsable2.",
)
NO_CLUSTER = Doubt("files that name no cluster", 'Their pool is "unknown". Name it with --cluster.')
NO_GPUS = Doubt(
    "files with no column for GPUs", "Their jobs claim no GPUs. If some did, save the column AllocTRES too."
)
NO_TIME_LIMIT = Doubt(
    "files with running jobs, but no column Timelimit",
    "A job that Slurm has lost track of counts for all of its Elapsed. Save the column Timelimit too.",
)
NO_USE = Doubt(
    "files whose columns for CPU time and memory use are empty or zero throughout",
    "What their jobs used is stored as unknown. "
    "sacct measures steps, so save files without -X (--allocations).",
)
NO_JOBS = Doubt("files that hold no jobs")


def cut_off(column: str) -> Doubt:
    return Doubt(
        f'values of {column} that sacct cut off with "+"',
        "A cut name is kept as it is, and a cut amount is unknown. "
        f"Save the file with --parsable2, or widen the column: {column}%60.",
    )
