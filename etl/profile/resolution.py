"""Resolving replaces the names of `[fields]` by their expressions, and leaves only the index's fields."""

from collections.abc import Mapping
from dataclasses import replace

from etl.profile.expression import SEARCHES, Call, Expression, Field, Op, ProfileError, Text, walk

DEEPEST_TREE = 64
LARGEST_TREE = 500


def resolve_all(written: Mapping[str, Expression]) -> dict[str, Expression]:
    """Within its own definition, a name means the index's field: `site = "first(site, 'home')"`."""
    resolved: dict[str, Expression] = {}

    def definition(name: str, path: tuple[str, ...], depth: int) -> Expression:
        if name not in resolved:
            resolved[name] = _within_limits(substitute(written[name], (*path, name), depth))
        return resolved[name]

    def substitute(node: Expression, path: tuple[str, ...], depth: int) -> Expression:
        if depth > DEEPEST_TREE:
            raise _too_deep(node)
        if isinstance(node, Call):
            arguments = tuple(substitute(argument, path, depth + 1) for argument in node.arguments)
            return _with_fitting_arguments(replace(node, arguments=arguments))
        if not isinstance(node, Field) or node.name not in written or node.name == path[-1]:
            return node
        if node.name in path:
            circle = " -> ".join([*path[path.index(node.name) :], node.name])
            raise ProfileError(node.place, f"these are defined by each other: {circle}")
        return definition(node.name, path, depth + 1)

    return {name: definition(name, (), 1) for name in written}


def _with_fitting_arguments(call: Call) -> Call:
    last = call.arguments[-1]
    if call.op == Op.SUM and not isinstance(last, Field):
        raise ProfileError(call.place, "sum() takes the name of a field of the index")
    if call.op == Op.ITEM and not isinstance(last, Text):
        raise ProfileError(last.place, "the item's name must be text between quotes")
    if call.op != Op.ITEM and call.op in SEARCHES and not (isinstance(last, Text) and last.value):
        raise ProfileError(last.place, f"what {call.op}() looks for must be some text between quotes")
    return call


def _within_limits(expression: Expression) -> Expression:
    for count, _ in enumerate(walk(expression), start=1):
        if count > LARGEST_TREE:
            fault = f"with the [fields] that it uses, it has more than {LARGEST_TREE} values and operations"
            raise ProfileError(expression.place, fault)
    if _depth(expression) > DEEPEST_TREE:
        raise _too_deep(expression)
    return expression


def _depth(node: Expression) -> int:
    return 1 + (max(map(_depth, node.arguments)) if isinstance(node, Call) else 0)


def _too_deep(node: Expression) -> ProfileError:
    fault = f"with the [fields] that it uses, it is more than {DEEPEST_TREE} operations deep"
    return ProfileError(node.place, fault)
