"""Sources are different work, and add up on a bill, unless one runs inside another."""

from collections.abc import Collection, Mapping, Sequence

from etl.errors import UsageError
from etl.report.asking.names import match_name, offer_choices, split_lists

_NODE_AGENT = "node"
_COLLECTORS = ("slurm", "htcondor", _NODE_AGENT)


def read_nesting(options: Sequence[str], sources: Collection[str]) -> dict[str, str]:
    """Return the source that each inner one runs inside, from the values of --inside."""
    names = {*sources, *_COLLECTORS}

    def named(typed: str) -> str:
        if name := match_name(typed.strip(), names):
            return name
        choices = offer_choices(typed.strip(), names, "sources")
        raise UsageError(f'--inside: there is no source "{typed.strip()[:100]}".', choices)

    outer_of: dict[str, str] = {}
    for option in split_lists(options):
        inner, equals, outer = option.partition("=")
        if not equals:
            raise UsageError(f'--inside "{option[:100]}" is not INNER=OUTER.', "Write it as htcondor=slurm.")
        inner, outer = named(inner), named(outer)
        if outer == _NODE_AGENT or inner in (outer, *_around(outer, outer_of), *outer_of):
            raise UsageError(
                f"--inside: {inner} cannot run inside {outer}.",
                "Name each inner source once, with the scheduler whose jobs hold its work.",
            )
        outer_of[inner] = outer
    return outer_of


def inner_sources(sources: Collection[str], outer_of: Mapping[str, str]) -> set[str]:
    """Return those of the sources whose work another of them counts too, as any does the node agent's."""
    return {
        source
        for source in sources
        if (source == _NODE_AGENT and len(sources) > 1) or set(_around(source, outer_of)) & set(sources)
    }


def _around(source: str, outer_of: Mapping[str, str]) -> list[str]:
    return [outer_of[source], *_around(outer_of[source], outer_of)] if source in outer_of else []
