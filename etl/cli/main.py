"""The entry points. Only the command that was asked for is imported, so cron pays for nothing else."""

import gc
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from etl import __version__, log, streams
from etl.cli.options import EXTRA_ARGUMENT
from etl.errors import ExitCode, OccupancyError

# Each is the function `command` in the module etl.cli.<name, with "_" for the space>.
COMMANDS = {
    "summarize": "Roll records up into exact time bins.",
    "run": "Collect, summarize, coarsen and prune, as a site's file says.",
    "init": "Look at a cluster and this host, and print a site's file.",
    "report": "Total the summaries by site, period or any key.",
    "statement": "Write each PI's statement, and a summary for finance.",
    "itemize": "List the records behind a line of a statement.",
    "verify": "Recompute bins in Python and compare the stored rows.",
    "doctor": "Check what would make the numbers wrong or a run fail.",
    "coarsen": "Roll summaries up into longer bins, to keep for years.",
    "prune": "Delete old summaries that a coarser tier has taken over.",
    "dashboard": "Make a dashboard for the summaries.",
    "demo": "Summarize a synthetic pool on a local engine.",
    "profile show": "Print a profile, with all that it extends.",
    "profile draft": "Draft a profile from an index's mapping and records.",
    "scripts install": "Store the Painless scripts, for --stored-scripts.",
    "collect slurm": "Load a Slurm cluster's jobs and capacity as spans.",
    "collect htcondor": "Load an HTCondor pool's jobs and machines as spans.",
    "collect records": "Make plain records of files, events or samples.",
    "engine start": "Start a local OpenSearch that keeps its data.",
    "engine status": "Say whether the local OpenSearch runs, and where.",
    "engine stop": "Stop the local OpenSearch, and keep its data.",
    "jobinfo": "Show what a Slurm job asked for and used.",
    "node": "Report what this machine's hardware is doing.",
}
_GROUPS = {
    "profile": "Show or draft a profile, which says how to read an index.",
    "scripts": "Manage the Painless scripts.",
    "collect": "Load records from a scheduler, from files or from events.",
    "engine": "Keep a local OpenSearch, for use without a cluster.",
}
# Rows form no cycles, and Python's own 700 costs a run of many rows about 6% of its time.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    app = _new_app(cls=_LazyGroup)
    app.callback()(_root)
    groups = {name: _new_app(cls=_LazyGroup, help=summary) for name, summary in _GROUPS.items()}
    for name, summary in COMMANDS.items():
        group, _, word = name.rpartition(" ")
        groups.get(group, app).command(word, short_help=summary)(lambda: None)
    for name, group_app in groups.items():
        app.add_typer(group_app, name=name)
    _run(app, "occupancy")


def jobinfo() -> None:
    _run(_app_of("jobinfo"), "jobinfo")


class _LazyGroup(TyperGroup):
    """Lists its commands from empty stand-ins, and imports the one that is chosen."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        word, listed, rest = super().resolve_command(ctx, args)
        name = f"{self.name} {word}" if ctx.parent else str(word)
        return word, typer.main.get_command(_app_of(name)) if name in COMMANDS else listed, rest

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args:
            typer.echo(ctx.get_help(), err=True)
            raise typer.Exit(ExitCode.USAGE)
        return super().parse_args(ctx, args)


class _DiscreetCommand(TyperCommand):
    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if super().parse_args(ctx, args):
            ctx.fail(EXTRA_ARGUMENT)
        return []


def _new_app(**settings: Any) -> typer.Typer:
    # Plain help reads the same in a pipe as on a terminal, and leaves [brackets] in its texts alone.
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        **settings,
    )


def _app_of(name: str) -> typer.Typer:
    module = import_module(f"etl.cli.{name.replace(' ', '_')}")
    app = _new_app()
    app.command(name.split()[-1], cls=_DiscreetCommand)(module.command)
    return app


def _print_version(is_asked_for: bool) -> None:
    if is_asked_for:
        print(f"occupancy {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """What each site of a compute pool offered, what jobs claimed, and what was really used."""


def _run(app: typer.Typer, program: str) -> None:
    streams.protect()
    log.configure()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    code = _exit_code_of(app, program)
    # Searching all that was imported for garbage, on the way out, would take 0.07 s.
    gc.freeze()
    sys.exit(code)


def _exit_code_of(app: typer.Typer, program: str) -> int:
    try:
        try:
            # Not standalone, so that mistakes in arguments are logged like all other errors.
            return int(app(prog_name=program, standalone_mode=False) or ExitCode.DONE)
        finally:
            sys.stdout.flush()
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", program)
        log.log.error("%s\nSee `%s --help`.", error.format_message(), path)
        return error.exit_code
    except OccupancyError as error:
        log.log.error("%s", error)
        return error.exit_code
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except streams.ReaderLeft:
        return ExitCode.DONE
    except OSError as error:
        log.log.error("%s.\nAny output is incomplete.", error)
        streams.discard_output()
        return ExitCode.FAILED
