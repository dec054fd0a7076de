"""Options that several commands share."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer

from etl import log

EXTRA_ARGUMENT = 'there is an extra argument. Put quotes around values with spaces: "2026-03-01 10:00".'
"""It never repeats the argument, which may be half of a password that lacks its quotes."""


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options as one parameter; typer sees its fields."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: (parameter.annotation, inspect.signature(parameter.annotation).parameters)
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }
    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for member in (groups[name][1].values() if name in groups else [parameter])
    ]

    def call(**given: Any) -> None:
        built = {
            name: group(**{member: given.pop(member) for member in members})
            for name, (group, members) in groups.items()
        }
        command(**given, **built)

    call.__doc__ = command.__doc__
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


def setting(name: str, metavar: str, help: str, *aliases: str, hidden: bool = False) -> Any:
    """An option that also has an OCCUPANCY_* variable."""
    variable = "OCCUPANCY_" + name.upper().replace("-", "_")
    return typer.Option(
        *aliases, f"--{name}", envvar=variable, show_envvar=False, metavar=metavar, help=help, hidden=hidden
    )


StoredScripts = Annotated[
    bool,
    typer.Option(
        "--stored-scripts",
        envvar="OCCUPANCY_STORED_SCRIPTS",
        show_envvar=False,
        help="Use the scripts that `scripts install` stored.",
    ),
]


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


@dataclass(frozen=True)
class LogOptions:
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Log each request.")] = False
    quiet: Annotated[bool, typer.Option("-q", "--quiet", help="Log only warnings and errors.")] = False
    log_format: Annotated[
        LogFormat,
        typer.Option(
            envvar="OCCUPANCY_LOG_FORMAT", show_envvar=False, case_sensitive=False, help="Log format."
        ),
    ] = LogFormat.TEXT

    def apply(self) -> None:
        level = logging.DEBUG if self.verbose else logging.WARNING if self.quiet else logging.INFO
        log.configure(level, as_json=self.log_format is LogFormat.JSON)
