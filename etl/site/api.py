"""This function is `occupancy run` for Python programs. It does not print, exit, lock or handle a signal."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from etl.cluster.connection import Connection
from etl.errors import ExitCode, OccupancyError
from etl.rollup.api import NeedsAttentionError, Summary
from etl.site.run import SiteRun
from etl.site.site import load_site
from etl.site.steps import Step


class StepsFailedError(OccupancyError):
    def __init__(self, problems: list[str], work: SiteRun) -> None:
        super().__init__("\n".join(problems))
        self.steps = work.steps


class StepsNeedAttentionError(NeedsAttentionError):
    """Its summary is that of all the steps that summarize."""

    def __init__(self, problems: list[str], work: SiteRun) -> None:
        total = work.figures()
        figures = {field.name: total[field.name] for field in fields(Summary) if field.name != "changes"}
        changes = [line for step in work.steps if step.command == "summarize" for line in step.changes]
        super().__init__(problems, Summary(**figures, changes=changes))
        self.steps = work.steps


def run(
    config: str | PathLike[str], *, plan: bool = False, after: object = None, **connection: Any
) -> list[Step]:
    """Do what is due for the site that the file describes. The keywords win over the file.

    If a step failed or needs a person, the others are done first, and the error has all the `steps`.
    """
    # A misspelt login must not pass as no login.
    Connection(**connection)
    flags = connection if after is None else {**connection, "after": str(after)}
    work = SiteRun(load_site(Path(config), flags=flags), plan)
    work.execute()
    if work.exit_code is ExitCode.DONE:
        return work.steps
    problems = [f"{step.name}: {problem}" for step in work.steps for problem in step.problems]
    if work.exit_code is ExitCode.NEEDS_ATTENTION:
        raise StepsNeedAttentionError(problems, work)
    raise StepsFailedError(problems, work)
