"""Finds a profile, reads it with those that it extends, and explains what is wrong with it."""

import glob
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from etl.errors import UsageError
from etl.profile.expression import ExpressionError
from etl.profile.filters import fields_in_filter
from etl.profile.model import Profile
from etl.profile.settings import METRIC_TABLES, Split, as_list, flatten
from etl.text import closest

FORMAT_FIX = "docs/profiles.md describes the format."

_BUILT_IN = Path(__file__).parent / "built_in"
_LARGEST_FILE = 1_000_000
_LONGEST_CHAIN = 8
_TABLES = ("fields", "split", *METRIC_TABLES)
_SETTINGS = ("extends", *Profile.model_fields)


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def is_built_in(name_or_file: str) -> bool:
    return name_or_file.strip().lower() in built_in_names()


def load_profile(name_or_file: str) -> Profile:
    path = _locate(name_or_file, Path())
    return build_profile(_read(path), f"the profile {path}", path.parent)


def build_profile(settings: Mapping[str, Any], title: str = "the profile", folder: Path = Path()) -> Profile:
    """From what a TOML file would hold. A file that it extends is looked for in `folder`."""
    try:
        return Profile.model_validate(_with_ancestors(settings, folder, _LONGEST_CHAIN))
    except ExpressionError as error:
        is_setting = error.place.setting.removeprefix("fields.") in set(_SETTINGS) - {error.place.setting}
        fix = "Settings go above the first [table]." if is_setting else FORMAT_FIX
        raise UsageError(f"{title} is wrong: {error}", fix) from None
    except ValidationError as error:
        faults = "; ".join(_explain(fault) for fault in error.errors()[:5])
        raise UsageError(f"{title} is wrong: {faults}.", FORMAT_FIX) from None
    except ValueError as error:
        raise UsageError(f"{title} is wrong: {error}.", FORMAT_FIX) from None
    except RecursionError:
        raise UsageError(f"{title} is nested too deeply.", FORMAT_FIX) from None


def _locate(name_or_file: str, folder: Path) -> Path:
    if is_built_in(name_or_file):
        return _BUILT_IN / f"{name_or_file.strip().lower()}.toml"
    return folder / Path(name_or_file).expanduser()


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise UsageError(f"the profile {path} is larger than 1 MB.", FORMAT_FIX)
        return tomllib.loads(text)
    except OSError as error:
        raise UsageError(
            f'cannot read the profile "{path}": {error.strerror}.',
            f"Give a TOML file, or a built-in name: {', '.join(built_in_names())}.",
        ) from None
    except UnicodeError:
        raise UsageError(f"the profile {path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except ValueError as error:
        raise UsageError(f"the profile {path} is not valid TOML: {error}.", FORMAT_FIX) from None
    except RecursionError:
        raise UsageError(f"the profile {path} is nested too deeply.", FORMAT_FIX) from None


def _with_ancestors(settings: Mapping[str, Any], folder: Path, generations: int) -> dict[str, Any]:
    own = dict(settings)
    parent = own.pop("extends", None)
    if parent is None:
        return own
    if not isinstance(parent, str):
        raise ValueError('"extends" takes one built-in name or file')
    if not generations:
        raise ValueError(f'"extends" goes in a circle, or through more than {_LONGEST_CHAIN} profiles')
    path = _locate(parent, folder)
    inherited = _with_ancestors(_read(path), path.parent, generations - 1)
    merged = _merge(inherited, own)
    # What an index of the family may lack does not become an error by being inherited.
    lenient = optional_fields(Profile.model_validate(inherited)) if is_built_in(parent) else []
    if optional := [*as_list(inherited.get("optional", [])), *lenient, *as_list(own.get("optional", []))]:
        merged["optional"] = optional
    return merged


def optional_fields(built_in: Profile) -> list[str]:
    """The `optional` setting that makes a file as lenient as a built-in profile is."""
    names = [*built_in.lifetime.fields, *built_in.value_fields, *fields_in_filter(built_in.filter)]
    return [glob.escape(name) for name in dict.fromkeys(names)]


def _merge(inherited: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Tables merge and other settings replace. `false` removes what was inherited."""
    merged = inherited | own
    for table in _TABLES:
        tables = [inherited.get(table, {}), own.get(table, {})]
        if table in merged and all(isinstance(entries, dict) for entries in tables):
            old, new = tables if table == "split" else map(flatten, tables)
            merged[table] = _without_removed(old | new, old)
    return _without_removed(merged, inherited)


def _without_removed(merged: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in merged.items() if value is not False or name not in inherited}


def _explain(fault: Any) -> str:
    place = ".".join(str(step) for step in fault["loc"] if isinstance(step, str) and step != "[key]")
    if fault["type"] == "missing":
        return f'"{place}" is missing'
    if fault["type"] == "extra_forbidden":
        known = [*_SETTINGS, *Split.model_fields]
        close = closest(str(fault["loc"][-1]), known)
        if close == fault["loc"][-1]:
            return f'"{place}" is misplaced (settings go above the first [table])'
        return f'the key "{place}" is unknown' + (f' (did you mean "{close}"?)' if close else "")
    message = str(fault["msg"]).removeprefix("Value error, ")
    return f"{place}: {message[0].lower()}{message[1:]}" if place else message
