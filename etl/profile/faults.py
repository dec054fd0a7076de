"""Turns whatever is wrong with a profile into one message that points at the place."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from etl.errors import UsageError
from etl.profile.expression import Place, ProfileError, excerpt
from etl.profile.files import FORMAT_FIX, ProfileFile
from etl.profile.settings import SETTINGS, TABLES, Split
from etl.text import closest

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
    under_a_table = [f"{table}.{setting}" for table in TABLES if setting in SETTINGS]
    parents = [setting.rsplit(".", steps)[0] for steps in range(1, setting.count(".") + 1)]
    for name in (setting, *under_a_table, *parents):
        for file in files:
            if found := file.line_of(name):
                number, line = found
                shown = "" if error.place.text else f"\n{excerpt(line.strip())}"
                is_misplaced = name in under_a_table or name.partition(".")[2] in set(SETTINGS) - set(TABLES)
                fix = _MISPLACED_FIX if is_misplaced else FORMAT_FIX
                return UsageError(f"{file.title} is wrong on line {number}: {error}{shown}", fix)
    return UsageError(f"{files[0].title} is wrong: {error}", FORMAT_FIX)


def _unknown_key(name: str, last_step: str) -> str:
    known = Split.model_fields if name != last_step else SETTINGS
    if last_step in SETTINGS:
        return f'"{name}" is misplaced (settings go above the first [table])'
    close = closest(last_step, known)
    return f'the key "{name}" is unknown' + (f' (did you mean "{close}"?)' if close else "")


def _wrong_value(name: str, fault: Any) -> str:
    limits = fault.get("ctx", {})
    if expected := _EXPECTED.get(fault["type"]):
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
