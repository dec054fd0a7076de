"""`occupancy run`"""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from etl.cli.configured import load_for
from etl.cli.options import LogOptions
from etl.cli.running import Supervised, wants_bar
from etl.errors import ExitCode
from etl.log import closing_line, log
from etl.options import build, setting, switch, values_of, with_option_groups
from etl.rollup.options import Places
from etl.supervision import Supervision

if TYPE_CHECKING:
    from etl.cli.metrics_file import Reading
    from etl.site.steps import Step


@with_option_groups
def command(
    *,
    context: typer.Context,
    config: Annotated[Path, setting("config", "FILE", "The site's file, such as `occupancy init` prints.")],
    plan: Annotated[bool, switch("plan", "Say what each step would change; write nothing.")] = False,
    after: Annotated[
        str | None, typer.Option(metavar="TIME", help="Collect and summarize from here, as for a backfill.")
    ] = None,
    supervision: Supervision,
    places: Places,
    logging: LogOptions,
) -> None:
    """Do what is due for a whole site, in order: collect, summarize, coarsen, prune.

    One step's failure stops only what depends on it. Flags win over the file, and the file over variables.
    """
    from etl.cli.progress import progress
    from etl.site.run import SiteRun

    logging.apply()
    given = {name: value for group in (supervision, places) for name, value, _ in values_of(group)}
    # Until the file is read, only a flag or a variable can name the metrics file.
    with Supervised(supervision, command="run", after="", is_writing=not plan):
        site = load_for(context, config, {"after": after, **given})
    supervision = build(Supervision, site.values())
    with Supervised(supervision, command="run", after="", is_writing=not plan) as supervised:
        with site.top.blamed(typed=site.flags):
            supervision.deadline_seconds()
        work = SiteRun(site, plan, partial(progress, wants_bar(logging)))
        supervised.lock(site.top.file.path.resolve())
        failure = supervised.execute(work)
        for step in work.steps if plan else ():
            for change in step.changes:
                print(json.dumps({"step": step.name, "output": step.output, **change}))
        if failure:
            log.error("%s\nNothing is lost. Run the same command again to go on.", failure)
        states = Counter(step.state.replace(" ", "_") for step in work.steps)
        label = "stopped" if failure else "plan" if plan else "run"
        closing_line(label, {**states, "seconds": round(supervised.seconds(), 2)})
        code = failure.exit_code if failure else work.exit_code
        readings = list(map(_reading, work.steps)) if supervision.metrics_file else None
        supervised.finish(code, config.name, work.figures(), steps=readings)


def _reading(step: "Step") -> "Reading":
    from etl.cli.metrics_file import Reading
    from etl.site.steps import State

    codes = {State.DONE: ExitCode.DONE, State.NEEDS_ATTENTION: ExitCode.NEEDS_ATTENTION, State.NOT_DUE: None}
    labels = {"step": step.name, "output": step.output}
    # As when summarize runs by itself, its series have no label for the command.
    if step.command != "summarize":
        labels["command"] = step.command
    return Reading(
        labels, codes.get(step.state, ExitCode.FAILED), step.seconds, step.figures, step.newest_record
    )
