"""Reads a profile together with those that it extends."""

import glob
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from etl.errors import UsageError
from etl.profile.expression import Place, ProfileError
from etl.profile.faults import explain, first_fault
from etl.profile.files import FORMAT_FIX, ProfileFile, is_built_in, read_file
from etl.profile.filters import fields_in_filter
from etl.profile.model import Profile
from etl.profile.settings import TABLES, as_list, flatten

_LONGEST_CHAIN = 8


def load_profile(name_or_file: str) -> Profile:
    return _load(read_file(name_or_file, Path()))


def build_profile(settings: Mapping[str, Any], title: str = "the profile", folder: Path = Path()) -> Profile:
    """From what a TOML file would hold. A file that it extends is looked for in `folder`."""
    return _load(ProfileFile(title, settings, folder))


def optional_fields(built_in: Profile) -> list[str]:
    """The `optional` setting that makes a file as lenient as a built-in profile is."""
    names = [*built_in.lifetime.fields, *built_in.value_fields, *fields_in_filter(built_in.filter)]
    return [glob.escape(name) for name in dict.fromkeys(names)]


def _load(file: ProfileFile) -> Profile:
    chain = [file]
    try:
        while "extends" in chain[-1].settings:
            chain.append(_parent_of(chain))
        return Profile.model_validate(_merged(chain))
    except ValidationError as error:
        raise explain(first_fault(error), chain) from None
    except ProfileError as error:
        raise explain(error, chain) from None
    except RecursionError:
        raise UsageError(f"{file.title} is nested too deeply.", FORMAT_FIX) from None


def _parent_of(chain: list[ProfileFile]) -> ProfileFile:
    child = chain[-1]
    name = child.settings["extends"]
    if not isinstance(name, str):
        raise explain(ProfileError(Place("extends"), "give one built-in name or file"), [child])
    if len(chain) > _LONGEST_CHAIN:
        raise ProfileError(
            Place("extends"), f"it goes in a circle, or through over {_LONGEST_CHAIN} profiles"
        )
    return read_file(name, child.folder)


def _merged(chain: list[ProfileFile]) -> dict[str, Any]:
    own = dict(chain[0].settings)
    if (parent := own.pop("extends", None)) is None:
        return own
    inherited = _merged(chain[1:])
    merged = _merge(inherited, own)
    # What an index of the family may lack does not become an error by being inherited.
    lenient = optional_fields(Profile.model_validate(inherited)) if is_built_in(parent) else []
    if own.get("optional") is False:
        merged.pop("optional", None)
    elif optional := [*as_list(inherited.get("optional", [])), *lenient, *as_list(own.get("optional", []))]:
        merged["optional"] = optional
    return merged


def _merge(inherited: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Tables merge and other settings replace. `false` removes what was inherited."""
    merged = inherited | own
    for table in TABLES:
        old, new = inherited.get(table, {}), own.get(table, {})
        if table in merged and isinstance(old, dict) and isinstance(new, dict):
            if table != "split":
                old, new = _flat(table, old), _flat(table, new)
            merged[table] = _without_removed(old | new, old)
    return _without_removed(merged, inherited)


def _flat(table: str, entries: dict[str, Any]) -> Any:
    try:
        return flatten(entries)
    except ValueError as error:
        raise ProfileError(Place(table), str(error)) from None


def _without_removed(merged: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in merged.items() if value is not False or name not in inherited}
