"""These checks say whether an index maps its fields as a profile needs them."""

from collections.abc import Iterator

from elasticsearch.dsl.aggs import Max

from etl.cluster.indices import read_fields
from etl.cluster.queries import EVERYTHING, all_of, equal, has
from etl.cluster.searching import aggregate, has_any
from etl.errors import OccupancyError, UsageError
from etl.fields import COARSE_TYPES, DATE_TYPES, FLAT_TYPES, NUMBER_TYPES
from etl.metric import UNKNOWN
from etl.profile import Profile
from etl.profile.expression import Field, ProfileError, walk
from etl.profile.filters import fields_in_filter
from etl.profile.lifetime import likely_unit
from etl.profile.settings import SETTINGS
from etl.profile.value_types import ValueType
from etl.records.mapped import MappedIndex
from etl.text import did_you_mean


def faults(source: MappedIndex) -> list[OccupancyError]:
    profile = source.profile
    keys, amounts = _plain_keys(profile), _plain_amounts(profile)
    found = [
        *(_hidden_fault(source, name) for name in (*profile.lifetime.fields, *profile.value_fields)),
        *(fault for role in ("start", "end", "duration") for fault in _lifetime_faults(source, role)),
        *(_key_fault(source, name) for name in keys.values()),
        *(_amount_fault(source, name) for name in amounts),
        *(
            _value_fault(source, name)
            for name in profile.value_fields
            if name not in (*keys.values(), *amounts)
        ),
    ]
    return [fault for fault in found if fault] or list(_type_faults(source))


def warnings(source: MappedIndex) -> list[str]:
    profile, index = source.profile, source.index.name
    keys, amounts, unmapped = _plain_keys(profile), _plain_amounts(profile), source.unmapped_fields
    found = [
        f'{index} has no field "{name}", so every row has {key} = {UNKNOWN}.'
        for key, name in keys.items()
        if name in unmapped and source.may_lack(name)
    ]
    for name in unmapped:
        if not source.may_lack(name) and name not in keys.values() and _role_is_served(source, name):
            effect = "it counts as 0" if name in amounts else "no record has a value for it"
            found.append(f'{index} has no field "{name}", so {effect}.{_suggest(source, name)}')
    return [*filter(None, [profile.guess_warning]), *found, *_filter_warnings(source)]


def _filter_warnings(source: MappedIndex) -> Iterator[str]:
    fields, index = source.fields, source.index.name
    for text in source.profile.filters:
        for name in fields_in_filter(text):
            if fields.parent_of_type(name, FLAT_TYPES):
                continue
            if not fields.types(name):
                if not (text == source.profile.filter and source.may_lack(name)):
                    yield f'the filter names "{name}", but {index} has no such field.{_suggest(source, name)}'
            elif _hidden_fault(source, name):
                yield f'the filter names "{name}", which is nested in {index}, so that it matches no record.'


def _plain_keys(profile: Profile) -> dict[str, str]:
    """Return the field behind each key that is not computed."""
    return {key: found.name for key, found in profile.key_expressions.items() if isinstance(found, Field)}


def _plain_amounts(profile: Profile) -> list[str]:
    """Return the fields that metrics and splits name directly, and not through `[fields]`."""
    nodes = (
        node for name in (*profile.columns, *profile.split) for node in walk(profile.expression_of(name))
    )
    return list(dict.fromkeys(node.name for node in nodes if isinstance(node, Field) and not node.place.text))


def _role_is_served(source: MappedIndex, name: str) -> bool:
    """Say no for a field of the lifetime whose absence is a fault, and so needs no warning."""
    lifetime = source.profile.lifetime
    roles = (names for names in (lifetime.start, lifetime.end, lifetime.duration) if name in names)
    return all(any(map(source.fields.types, names)) for names in roles)


def _hidden_fault(source: MappedIndex, name: str) -> OccupancyError | None:
    fields = source.fields
    if parent := fields.parent_of_type(name, {"nested"}):
        where = sorted(fields.indices_with(parent, ["nested"]) & fields.indices_with(name))
        if all(_is_copied_to_root(source, name, index) for index in where):
            return None
    elif not (parent := fields.parent_of_type(name, FLAT_TYPES)):
        return None
    return OccupancyError(
        f'{source.index.name} keeps "{name}" inside "{parent}", where a rollup cannot read it '
        f"(found: {fields.describe(parent)}).",
        f'Reindex with "{parent}" as a plain object, or name another field in a profile.',
    )


def _is_copied_to_root(source: MappedIndex, name: str, index: str) -> bool:
    """Search for the effect of `include_in_root`, which a role that may not read mappings cannot see."""
    return has_any(source.index, all_of(has(name), equal("_index", index)))


def _lifetime_faults(source: MappedIndex, role: str) -> Iterator[OccupancyError | None]:
    names = getattr(source.profile.lifetime, role)
    mapped = [name for name in names if source.fields.types(name)]
    yield from (_time_fault(source, name, role) for name in mapped)
    if names and not mapped:
        is_computed = names[0] in source.profile.fields
        hint = " A lifetime cannot come from [fields]." if is_computed else _suggest(source, names[0])
        yield (OccupancyError if source.is_built_in else UsageError)(
            _lacks(source, "numeric" if role == "duration" else "date", names[0]) + hint,
            f"Check -i and --profile, or name another field as `{role}`.",
        )


def _time_fault(source: MappedIndex, name: str, role: str) -> OccupancyError | None:
    types, is_readable = source.fields.types(name), source.fields.has_doc_values(name)
    fix = f"or name another field as `{role}` in a profile."
    if role == "duration":
        is_number = is_readable and types <= NUMBER_TYPES
        return (
            None
            if is_number
            else OccupancyError(_lacks(source, "numeric", name), f"Reindex it as a number, {fix}")
        )
    if not is_readable or not (types <= DATE_TYPES or types <= NUMBER_TYPES):
        return OccupancyError(_lacks(source, "date", name), f"Reindex it as a date, {fix}")
    if types & COARSE_TYPES:
        return OccupancyError(
            f'{source.index.name} maps the time "{name}" as {source.fields.describe(name)}, '
            "which rounds it by a minute or more.",
            f"Reindex it as a date, a long or a double, {fix}",
        )
    if types <= NUMBER_TYPES and not source.profile.time_unit:
        return _unit_fault(source, name)
    return None


def _unit_fault(source: MappedIndex, name: str) -> OccupancyError:
    largest = aggregate(source.index, EVERYTHING, {"largest": Max(field=name)})["largest"]["value"]
    cause = _lacks(source, "date", name) + " A number can be a time, if the profile gives its unit."
    if not (unit := likely_unit(largest or 0)):
        return OccupancyError(cause, 'If it counts from 1970, set time_unit to "s", "ms", "us" or "ns".')
    extending = " that extends this one" if source.is_built_in else ""
    return OccupancyError(
        cause, f'Its values reach {largest:.0f}, so add time_unit = "{unit}" to a profile{extending}.'
    )


def _key_fault(source: MappedIndex, name: str) -> OccupancyError | None:
    fields = source.fields
    if fields.groupable(name) or (source.may_lack(name) and not fields.types(name)):
        return None
    if not fields.types(name):
        return UsageError(
            f'{source.index.name} has no field "{name}" to group by.{_suggest(source, name)}',
            "Correct `group_by` in the profile.",
        )
    return OccupancyError(
        f'{source.index.name} cannot be grouped by "{name}" (found: {fields.describe(name)}).',
        "Every index must map it alike: as keyword, as text with a keyword sub-field, or as an integer.",
    )


def _amount_fault(source: MappedIndex, name: str) -> OccupancyError | None:
    types = source.fields.types(name)
    if (types <= NUMBER_TYPES or types == {"boolean"}) and source.fields.has_doc_values(name):
        return None
    if source.field_type(name) == ValueType.TEXT and source.fields.groupable(name):
        fix = "Read it with number(...) under [fields], or name another field in a profile."
    else:
        fix = "Reindex it as a number, or name another field in a profile."
    return OccupancyError(_lacks(source, "numeric", name), fix)


def _value_fault(source: MappedIndex, name: str) -> OccupancyError | None:
    fields = source.fields
    is_number = any(fields.types(name) <= family for family in (NUMBER_TYPES, DATE_TYPES))
    if fields.groupable(name) or (is_number and fields.has_doc_values(name)):
        return None
    return OccupancyError(
        f'an expression cannot read "{name}" in {source.index.name} (found: {fields.describe(name)}).',
        "Every index must map it alike: as a number, date, boolean or keyword, or with a keyword sub-field.",
    )


def _type_faults(source: MappedIndex) -> Iterator[OccupancyError]:
    try:
        source.profile.check_types(source.field_type)
    except ProfileError as error:
        yield OccupancyError(f"the profile does not fit {source.index.name}: {error}", "Correct the profile.")


def _lacks(source: MappedIndex, kind: str, name: str) -> str:
    return f'{source.index.name} has no {kind} field "{name}" (found: {source.fields.describe(name)}).'


def _suggest(source: MappedIndex, name: str) -> str:
    known = [*read_fields(source.index).capabilities, *source.profile.fields]
    if hint := did_you_mean(name, [other for other in known if other != name and not other.startswith("_")]):
        return hint
    if not set(name).isdisjoint("+-/()<>= ") and name not in source.profile.lifetime.fields:
        return " If that is an expression, put it under [fields]."
    misplaced = [key for key, column in source.profile.columns.items() if column.expression == Field(name)]
    if misplaced and misplaced[0] in SETTINGS:
        return f' If "{misplaced[0]}" is meant as a setting, put it above the first [table].'
    return ""
