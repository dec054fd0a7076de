"""`jobinfo`, also known as `occupancy jobinfo`"""

import io
import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from etl.cli.options import LogOptions
from etl.errors import ExitCode, OccupancyError
from etl.log import log
from etl.sources.slurm.names import JobId, job_id

MOST_IDS = 1000
_ID_IN_LIST = re.compile(r"(?:\[[^][]*\]|[^,\s])+")


def command(
    jobs: Annotated[
        list[str],
        typer.Argument(
            metavar="JOBID...", help="A job or array (123), task (123_4), component (123+1) or step (123.0)."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object per line and id.")] = False,
    every: Annotated[
        bool, typer.Option("--all", help="Also show earlier jobs that had the same id.")
    ] = False,
    config: Annotated[
        Path | None,
        typer.Option(
            envvar="OCCUPANCY_JOBINFO_CONFIG",
            show_envvar=False,
            metavar="FILE",
            help="The site's settings.  [default: /etc/occupancy/jobinfo.toml]",
        ),
    ] = None,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Log each Slurm command.")] = False,
) -> None:
    """Show what a Slurm job asked for and used, and what to ask for next time."""
    from etl.jobinfo import lookup, settings, text
    from etl.jobinfo.report import Reporter
    from etl.sources.slurm.commands import Slurm

    LogOptions(verbose=verbose).apply()
    ids = _parse_ids(jobs)
    site = settings.load(config)
    slurm = Slurm(
        site.slurm.timeout_seconds, timeout_fix="Or raise slurm.timeout_seconds in the settings file."
    )
    reporter = Reporter(slurm, site)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    gap, is_any_unknown = "", False
    for asked in ids:
        submissions = lookup.find(slurm, asked)
        if not submissions:
            log.error("No such job: %s.\nSlurm may have purged it, or may show it only to its owner.", asked)
            is_any_unknown = True
        for submission in submissions if every else submissions[-1:]:
            report = reporter.report(submission, asked)
            print(
                json.dumps(report.document()) if as_json else gap + text.render(report, site.hints.more_help)
            )
            gap = "\n"
        if len(submissions) > 1 and not every:
            log.info(
                "%d jobs have had the id %s. This is the newest; --all shows each.", len(submissions), asked
            )
    if is_any_unknown:
        raise typer.Exit(ExitCode.FAILED)


def _parse_ids(arguments: list[str]) -> list[JobId]:
    """Commas also separate ids, as for sacct."""
    words = list(
        dict.fromkeys(word for argument in arguments for word in _ID_IN_LIST.findall(argument) or [""])
    )
    if len(words) > MOST_IDS:
        raise OccupancyError(f"there are {len(words):,} ids; the limit is {MOST_IDS:,}.")
    ids = []
    for word in words:
        try:
            ids.append(job_id(word))
        except ValueError as error:
            raise OccupancyError(f'"{word[:60]}" {error}.') from None
    return ids
