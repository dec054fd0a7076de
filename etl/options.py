"""Options are declared once, as the fields of dataclasses. Commands and the Python API both read those.

A field is annotated with its typer option, or is itself such a dataclass, which is called a group here.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any, TypeVar, get_args, get_origin

import typer

T = TypeVar("T")


@dataclass(frozen=True)
class Twins:
    """Twins annotates a group whose options are offered a second time, hidden and with a prefix."""

    prefix: str


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable_of(name: str) -> str:
    return "OCCUPANCY_" + name.upper().replace("-", "_")


def setting(name: str, metavar: str | None, help: str, *aliases: str, hidden: bool = False) -> Any:
    """Declare an option that also has an OCCUPANCY_* variable."""
    flags, variable = (*aliases, f"--{name}"), variable_of(name)
    return typer.Option(*flags, envvar=variable, show_envvar=False, metavar=metavar, help=help, hidden=hidden)


def switch(name: str, help: str, *aliases: str) -> Any:
    """Declare an option that takes no value."""
    return typer.Option(*aliases, f"--{name}", help=help)


def with_option_groups(function: Callable[..., T]) -> Callable[..., T]:
    """Let a function that takes groups be called with each of their options as a keyword."""
    signature = inspect.Signature(list(parameters_of(function)))

    def call(**given: Any) -> T:
        # A misspelt login must not pass as no login.
        signature.bind(**given)
        return build(function, given)

    call.__name__, call.__doc__ = function.__name__, function.__doc__
    call.__signature__ = signature  # type: ignore[attr-defined]
    call.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    return call


def parameters_of(taker: Callable[..., object], prefix: str = "") -> Iterator[inspect.Parameter]:
    """Yield each option that a function or a group takes, also through the groups within it."""
    for parameter, group, inner_prefix in _members(taker):
        if group:
            yield from parameters_of(group, inner_prefix)
            continue
        if prefix:
            name = prefix + parameter.name
            twin = setting(name.replace("_", "-"), "VALUE", "", hidden=True)
            parameter = parameter.replace(name=name, annotation=Annotated[type_of(parameter), twin])
        yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def build(taker: Callable[..., T], given: dict[str, Any], prefix: str = "") -> T:
    """Call a function, or make a group, with those of the `given` options that it takes."""
    arguments = {}
    for parameter, group, inner_prefix in _members(taker):
        if group:
            arguments[parameter.name] = build(group, given, inner_prefix)
        elif prefix + parameter.name in given:
            arguments[parameter.name] = given[prefix + parameter.name]
    return taker(**arguments)


def values_of(group: object, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield the name, the value and the default of each option in a group."""
    for parameter, inner, inner_prefix in _members(type(group)):
        value = getattr(group, parameter.name)
        if inner:
            yield from values_of(value, inner_prefix)
        else:
            yield prefix + parameter.name, value, parameter.default


def _members(taker: Callable[..., object]) -> Iterator[tuple[inspect.Parameter, type | None, str]]:
    for parameter in inspect.signature(taker).parameters.values():
        declared = type_of(parameter)
        twins = [note for note in get_args(parameter.annotation) if isinstance(note, Twins)]
        is_group = isinstance(declared, type) and is_dataclass(declared)
        yield parameter, declared if is_group else None, twins[0].prefix if twins else ""


def type_of(parameter: inspect.Parameter) -> Any:
    annotation = parameter.annotation
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
