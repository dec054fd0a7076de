"""A report is shown as `Label : value` lines. Scripts read them, so the customary labels keep their order."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from etl.jobinfo.figures import Figures, Suggestion, Summary
from etl.jobinfo.report import JobReport
from etl.jobinfo.units import (
    UNKNOWN,
    format_clock,
    format_local,
    format_percent,
    format_size,
)
from etl.text import printable

_LABEL_WIDTH = 20
_HINT_WIDTH = 76

Line = tuple[str, object]


def render(report: JobReport, more_help: str) -> str:
    if report.kind == "array":
        hints = Counter(hint.text for member in report.members for hint in member.hints)
        advice = [f"{text} ({times} of {report.summary.jobs} tasks)" for text, times in hints.items()]
        warnings = [
            ("Warning", f"{task.job_id}: {found.text}") for task in report.members for found in task.warnings
        ]
        blocks = [
            _labelled(_array_heading(report)),
            _task_table(report.members),
            _labelled(
                [
                    *_summary(report.summary, "Tasks"),
                    *warnings,
                    *_advice(advice, report.suggestion, more_help),
                ]
            ),
        ]
    else:
        blocks = [_labelled(_job(member, more_help)) for member in report.members]
        if report.kind == "heterogeneous":
            blocks.append(
                _labelled([("Heterogeneous job", report.job_id), *_summary(report.summary, "Components")])
            )
    return "\n\n".join(blocks)


def _labelled(lines: Iterable[Line]) -> str:
    shown = ((label, UNKNOWN if value in (None, "") else printable(str(value))) for label, value in lines)
    return "\n".join(f"{label:{_LABEL_WIDTH}}{':' if label else ' '} {value}" for label, value in shown)


def _job(job: Figures, more_help: str) -> Iterator[Line]:
    yield from _customary(job)
    for node, percent in job.gpu_percent.items():
        yield (
            "Average GPU usage",
            f"{UNKNOWN} ({node}: no samples)" if percent is None else f"{percent:.1f}% ({node})",
        )
    extras = {
        "Average GPU usage": job.gpu_error and f"{UNKNOWN} ({job.gpu_error})",
        "GPUs": job.gpus,
        "Account": job.account,
        "Comment": job.comment,
        "Exit code": _exit_code(job),
        "Expected start": job.expected_start and format_local(job.expected_start),
        "Suspended": job.suspended_seconds and format_clock(job.suspended_seconds),
    }
    yield from ((label, value) for label, value in extras.items() if value)
    for run in job.earlier_runs:
        where = f"after {format_clock(run.elapsed_seconds)} on {run.nodes}, from {format_local(run.start)}"
        yield "Earlier run", f"{run.state} {where if run.start else 'before it started'}"
    yield from (("Warning", warning.text) for warning in job.warnings)
    yield from _advice([hint.text for hint in job.hints], job.suggestion, more_help)


def _customary(job: Figures) -> Iterator[Line]:
    so_far = " (Until last completed step)" if job.partial else ""
    per = "node" if job.max_rss_step in ("batch", "extern") else "task"
    largest = f"{format_size(job.max_rss_bytes)} ({job.max_rss_node or 'Node unknown'}, per {per})"
    yield "Job ID", job.job_id
    yield "Name", job.name
    yield "User", job.user
    yield "Partition", job.partition
    yield "Nodes", job.nodes or "None assigned"
    yield "Number of Nodes", job.node_count
    yield "Cores", job.cores
    yield "Number of Tasks", job.tasks
    yield "State", _state(job)
    yield "Submit", format_local(job.submit)
    yield "Start", format_local(job.start)
    yield "End", format_local(job.end)
    yield "Reserved walltime", format_clock(job.time_limit_seconds)
    yield "Used walltime", format_clock(job.elapsed_seconds)
    yield "Used CPU time", format_clock(job.cpu_seconds) + _efficiency(job.cpu_efficiency_percent) + so_far
    yield "% User (Computation)", format_percent(job.user_percent)
    yield "% System (I/O)", format_percent(job.system_percent)
    yield "Mem reserved", format_size(job.memory_reserved_bytes, is_request=True)
    yield (
        "Max Mem (Node/step)",
        job.max_rss_bytes and largest,
    )
    yield (
        "Full Max Mem usage",
        format_size(job.memory_used_bytes) + _efficiency(job.memory_efficiency_percent) + so_far,
    )
    yield "Total Disk Read", format_size(job.disk_read_bytes) + so_far
    yield "Total Disk Write", format_size(job.disk_write_bytes) + so_far


def _state(job: Figures) -> str:
    by = f" by {job.cancelled_by}" if job.cancelled_by else ""
    return job.state + by + "".join(f" ({detail})" for detail in (job.reason, job.dependency) if detail)


def _exit_code(job: Figures) -> str:
    code, _, signal = job.exit_code.partition(":")
    return code if signal in ("", "0") else f"{code} (signal {signal})"


def _efficiency(percent: float | None) -> str:
    return "" if percent is None else f" (efficiency: {format_percent(percent)})"


def _advice(hints: list[str], suggestion: Suggestion | None, more_help: str) -> Iterator[Line]:
    if suggestion:
        options = {"mem": suggestion.mem, "time": suggestion.time, "cpus-per-task": suggestion.cpus_per_task}
        yield "Suggested next time", " ".join(f"--{name}={value}" for name, value in options.items() if value)
    lines = [
        line
        for number, hint in enumerate(hints, 1)
        for line in textwrap.wrap(f"{number}) {hint}", _HINT_WIDTH, subsequent_indent="   ")
    ]
    if lines:
        yield "Hints and tips", lines[0]
        yield from (("", line) for line in [*lines[1:], *more_help.splitlines()] if line)


def _array_heading(report: JobReport) -> Iterator[Line]:
    def distinct(values: Iterable[object]) -> str:
        return ", ".join(dict.fromkeys(map(str, values)))

    tasks = report.members
    yield "Job ID", report.job_id
    yield "Name", distinct(task.name for task in tasks)
    yield "User", tasks[0].user
    yield "Partition", distinct(task.partition for task in tasks)
    yield "Cores", distinct(task.cores or UNKNOWN for task in tasks)
    yield "Submit", format_local(tasks[0].submit)
    yield "Reserved walltime", distinct(format_clock(task.time_limit_seconds) for task in tasks)
    yield "Mem reserved", distinct(format_size(task.memory_reserved_bytes, is_request=True) for task in tasks)


def _task_table(tasks: list[Figures]) -> str:
    rows = [["Task", "Walltime", "CPU time", "CPU eff", "Max Mem", "Mem eff", "Exit", "Nodes", "State"]]
    for task in tasks:
        rows.append(
            [
                task.job_id,
                format_clock(task.elapsed_seconds),
                format_clock(task.cpu_seconds),
                format_percent(task.cpu_efficiency_percent),
                format_size(task.memory_used_bytes),
                format_percent(task.memory_efficiency_percent),
                task.exit_code or UNKNOWN,
                task.nodes or UNKNOWN,
                _state(task) + (f" (run {len(task.earlier_runs) + 1})" if task.earlier_runs else ""),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        printable(
            "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(row, "<>>>>>><<", widths, strict=True)
            )
        ).rstrip()
        for row in rows
    )


def _summary(summary: Summary, members: str) -> Iterator[Line]:
    yield members, f"{summary.jobs} ({', '.join(f'{n} {state}' for state, n in summary.states.items())})"
    if summary.longest_seconds is not None:
        yield (
            "Used walltime",
            f"{format_clock(summary.shortest_seconds)} to {format_clock(summary.longest_seconds)}",
        )
        yield "Used CPU time", format_clock(summary.cpu_seconds) + _efficiency(summary.cpu_efficiency_percent)
        yield (
            "Highest Mem usage",
            format_size(summary.memory_used_bytes) + _efficiency(summary.memory_efficiency_percent),
        )
