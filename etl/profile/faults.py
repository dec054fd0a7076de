"""Turns whatever is wrong with a profile into one message that points at the place."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from etl.errors import UsageError
from etl.profile.expression import Place, ProfileError, excerpt
from etl.profile.files import FORMAT_FIX, ProfileFile
from etl.profile.settings import SETTINGS, TABLES, CollectSettings, Split
from etl.text import closest
from etl.toml import wrong_on

_MISPLACED_FIX = "Settings go above the first [table]."
_EXPECTED = {
    "string_type": "text between quotes",
    "dict_type": "a table, which begins with a line such as [{name}]",
    "model_type": 'a table with "field", "positive" and "otherwise"',
}


def first_fault(error: ValidationError) -> ProfileError:
    # A misspelt setting is both unknown and missing, and only the first has a place.
    fault: Any = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    steps = [step for step in fault["loc"] if isinstance(step, str) and step != "[key]"]
    name = ".".join(steps)
    if fault["type"] == "missing":
        hint = "; write group_by = [] for no keys" if name == "group_by" else ""
        return ProfileError(Place(name), f'"{name}" is missing{hint}', names_place=True)
    if fault["type"] == "extra_forbidden":
        return ProfileError(Place(name), _unknown_key(name, steps[-1]), names_place=True)
    return ProfileError(Place(name), _wrong_value(name, fault))


def explain(error: ProfileError, files: Sequence[ProfileFile]) -> UsageError:
    """`files` is the profile, and then those that it extends."""
    setting = error.place.setting
    under_a_table = [f"{table}.{setting}" for table in TABLES if _is_misplaced(f"{table}.{setting}")]
    parents = [setting.rsplit(".", steps)[0] for steps in range(1, setting.count(".") + 1)]
    for name in (setting, *under_a_table, *parents):
        for file in files:
            if found := file.line_of(name):
                number, line = found
                shown = "" if error.place.text else f"\n{excerpt(line.strip())}"
                fix = _MISPLACED_FIX if _is_misplaced(name) else FORMAT_FIX
                return wrong_on(file.title, number, f"{error}{shown}", fix)
    return wrong_on(files[0].title, None, str(error), FORMAT_FIX)


def _is_misplaced(name: str) -> bool:
    """Say whether a name such as `metrics.filter` is that of a setting which has slipped under a table."""
    table, _, entry = name.partition(".")
    is_at_home = table == "collect" and entry in CollectSettings.model_fields
    return entry in SETTINGS and entry not in TABLES and not is_at_home


def _unknown_key(name: str, last_step: str) -> str:
    table = CollectSettings if name.startswith("collect.") else Split
    known = table.model_fields if name != last_step else SETTINGS
    if name == last_step and name in CollectSettings.model_fields:
        return f'"{name}" belongs under [collect]'
    if last_step in SETTINGS:
        return f'"{name}" is misplaced (settings go above the first [table])'
    close = closest(last_step, known)
    return f'the key "{name}" is unknown' + (f' (did you mean "{close}"?)' if close else "")


def _wrong_value(name: str, fault: Any) -> str:
    limits = fault.get("ctx", {})
    kind = "dict_type" if (name, fault["type"]) == ("collect", "model_type") else fault["type"]
    if expected := _EXPECTED.get(kind):
        found = json.dumps(fault["input"], default=str, ensure_ascii=False)
        return f"expected {expected.replace('{name}', name)}, but found {found[:60]}"
    if fault["type"] == "too_long":
        return f"give at most {limits['max_length']}"
    if fault["type"] == "too_short":
        return f"give at least {limits['min_length']}"
    if fault["type"] == "literal_error":
        return f"give {limits['expected']}".replace("'", '"')
    message = str(fault["msg"]).removeprefix("Value error, ")
    return message[0].lower() + message[1:]
