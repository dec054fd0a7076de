"""The entry points. Only the command that was asked for is imported, so cron pays for nothing else."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import typer

from etl import __version__, log
from etl.errors import ExitCode, OccupancyError

# Each is the function `command` in the module etl.cli.<name, with "_" for the space>.
_COMMANDS = {
    "summarize": "Roll records up into exact time bins.",
    "report": "Total the summaries by site, period or any key.",
    "verify": "Recompute bins in Python and compare the stored rows.",
    "doctor": "Check what would make the numbers wrong or a run fail.",
    "demo": "Summarize a synthetic pool on a local engine.",
    "scripts install": "Store the Painless scripts, for --stored-scripts.",
    "collect slurm": "Load a Slurm cluster's jobs and capacity as spans.",
    "collect htcondor": "Load an HTCondor pool's jobs and machines as spans.",
    "jobinfo": "Show what a Slurm job asked for and used.",
    "node": "Report what this machine's hardware is doing.",
}
_GROUPS = {"scripts": "Manage the Painless scripts.", "collect": "Load a scheduler's records as spans."}
_HELP_FLAGS = ["-h", "--help"]


def main() -> None:
    if sys.argv[1:2] == ["jobinfo"] and _ran_plain_jobinfo(sys.argv[2:]):
        return
    app = _new_app(no_args_is_help=True)
    app.callback()(_root)
    groups = {name: _new_app(help=summary, no_args_is_help=True) for name, summary in _GROUPS.items()}
    for name, summary in _COMMANDS.items():
        words = name.split()
        is_asked_for = sys.argv[1 : 1 + len(words)] == words
        parent = groups[words[0]] if len(words) > 1 else app
        parent.command(words[-1], short_help=summary)(_load(name) if is_asked_for else _misplaced)
    for name, group in groups.items():
        app.add_typer(group, name=name)
    _run(app, "occupancy")


def jobinfo() -> None:
    if not _ran_plain_jobinfo(sys.argv[1:]):
        app = _new_app()
        app.command()(_load("jobinfo"))
        _run(app, "jobinfo")


def _ran_plain_jobinfo(arguments: list[str]) -> bool:
    from etl.cli.jobinfo import without_typer

    if call := without_typer(arguments):
        _guard(call, "jobinfo")
    return call is not None


def _new_app(**settings: Any) -> typer.Typer:
    # Plain help: importing rich for it would double the start-up time.
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": _HELP_FLAGS, "max_content_width": 110},
        **settings,
    )


def _load(name: str) -> Callable[..., None]:
    command: Callable[..., None] = import_module(f"etl.cli.{name.replace(' ', '_')}").command
    return command


def _misplaced() -> None:
    raise typer.BadParameter("the command must come first, as in: occupancy summarize --dry-run")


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
    def invoke() -> None:
        command = typer.main.get_command(app)
        if sys.argv[-1] in _HELP_FLAGS and (text := _help_for(command, [program, *sys.argv[1:-1]])):
            print(text)
            return
        with command.make_context(program, sys.argv[1:]) as context:
            command.invoke(context)

    _guard(invoke, program)


def _help_for(command: Any, words: list[str], parent: Any = None) -> str | None:
    """None unless `words` are all command names. Parsing even --help would load pydantic."""
    context = command.context_class(command, info_name=words[0], parent=parent, **command.context_settings)
    if len(words) == 1:
        return str(context.get_help())
    inner = getattr(command, "commands", {}).get(words[1])
    return _help_for(inner, words[1:], context) if inner else None


def _guard(call: Callable[[], None], program: str) -> None:
    # Python has None for a stream that the caller has closed.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    log.configure()
    # Imports and rows make many objects and few cycles, so frequent collections are wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        try:
            call()
        finally:
            sys.stdout.flush()
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
    except typer.TyperException as error:
        _explain_usage(error, program)
    except OccupancyError as error:
        log.log.error("%s", error)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # The reader has all it wants, as with `| head`.
        _discard_output()
    except OSError as error:
        log.log.error("%s.\nAny output is incomplete.", error)
        _discard_output()
        sys.exit(ExitCode.FAILED)


def _discard_output() -> None:
    """Python would fail again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _explain_usage(error: typer.TyperException, program: str) -> None:
    message = error.format_message()
    if message.startswith("Usage:"):
        print(message, file=sys.stderr)
    else:
        if message.startswith("Got unexpected extra argument"):
            # Not repeated, since it may be half of a password that lacks its quotes.
            message = 'there is an extra argument. Put quotes around values with spaces: "2026-03-01 10:00".'
        path = getattr(getattr(error, "ctx", None), "command_path", program)
        log.log.error("%s\nSee `%s --help`.", message, path)
    sys.exit(error.exit_code)
