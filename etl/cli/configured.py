"""These decorators let a command take its options from a site's file."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from etl.errors import UnfitError, UsageError
from etl.log import log
from etl.options import setting

if TYPE_CHECKING:
    from etl.site.site import Site

Command = Callable[..., None]

# A command may take this, though no flag gives it.
_FILES_OWN = "records_connection"


def _own_options(
    *,
    context: typer.Context,
    config: Annotated[Path | None, setting("config", "FILE", "Take the options from a site's file.")] = None,
    summaries: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which of the file's summaries.  [default: the first]")
    ] = None,
) -> None: ...


def reads_summaries(command: Command) -> Command:
    """Fill in the index with its tiers, the connection, the zone and the [report] table."""

    def options_of(site: "Site", name: str | None) -> dict[str, Any]:
        from etl.site.site import without_unmade_tiers

        options = site.for_reading(name)
        return options if "index" in site.flags else without_unmade_tiers(options)

    return _configured(command, options_of)


def draws_summaries(command: Command) -> Command:
    """Fill in the index without its tiers, and the connection."""
    return _configured(command, lambda site, name: site.for_reading(name, with_tiers=False))


def checks_summaries(command: Command) -> Command:
    """Fill in the options with which `run` summarizes."""
    return _configured(command, lambda site, name: site.for_checking(name))


def load_for(context: typer.Context, path: Path, given: Mapping[str, Any]) -> "Site":
    """Load a site, with the options that variables gave beneath it and those that flags gave above it."""
    from etl.site.site import load_site

    def given_by(origin: str) -> dict[str, Any]:
        sources = {name: context.get_parameter_source(name) for name in given}
        return {name: given[name] for name, source in sources.items() if source and source.name == origin}

    return load_site(path, given_by("ENVIRONMENT"), given_by("COMMANDLINE"))


def _configured(command: Command, options_of: Callable[["Site", str | None], dict[str, Any]]) -> Command:
    taken = inspect.signature(command).parameters

    def call(*, context: typer.Context, config: Path | None, summaries: str | None, **given: Any) -> None:
        own = {"context": context} if "context" in taken else {}
        if not config:
            if summaries is not None:
                raise UsageError("--summaries chooses from a site's file.", "Give --config too.")
            return command(**given, **own)
        site = load_for(context, config, given)
        options = options_of(site, summaries)
        required = {name: given[name] for name in given if taken[name].default is inspect.Parameter.empty}
        filled = {name: value for name, value in options.items() if name in taken}
        try:
            return command(**required | filled, **own)
        except UnfitError as error:
            if not (unfit := (filled.keys() - site.flags.keys()).intersection(error.options)):
                raise
            log.info("Going on without the file's %s: %s", " and ".join(sorted(unfit)), error.cause)
        return command(**required | {name: filled[name] for name in filled.keys() - unfit}, **own)

    parameters = {**inspect.signature(_own_options).parameters, **taken}
    parameters.pop(_FILES_OWN, None)
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    call.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    call.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return call
