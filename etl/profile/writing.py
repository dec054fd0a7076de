"""These functions write settings as TOML."""

from typing import Any

import tomli_w

from etl.profile.loading import optional_fields
from etl.profile.model import Profile
from etl.profile.settings import METRIC_TABLES


def assignment(name: str, value: Any) -> str:
    """Write `name = value`, with a list on one line."""
    if not isinstance(value, list):
        return tomli_w.dumps({name: value}).rstrip("\n")
    members = (assignment("member", member).removeprefix("member = ") for member in value)
    return f"{assignment(name, 0).removesuffix('0')}[{', '.join(members)}]"


def resolved_text(profile: Profile, is_built_in: bool) -> str:
    """Return a file that extends nothing, and means the same."""
    settings = profile.model_dump(exclude_unset=True)
    for part in (settings, settings.get("collect", {})):
        for role in {"start", "end", "duration", "time"} & part.keys():
            part[role] = _alone_or_listed(part[role])
    if is_built_in:
        settings["optional"] = optional_fields(profile)
    elif profile.optional:
        settings["optional"] = list(dict.fromkeys(profile.optional))
    for table in METRIC_TABLES.keys() & settings:
        settings[table] = {name: _product(factors) for name, factors in settings[table].items()}
    in_order = {name: settings[name] for name in Profile.model_fields if settings.get(name, {}) != {}}
    return tomli_w.dumps(in_order, multiline_strings=True)


def _product(factors: list[str | float]) -> Any:
    tidy = [int(f) if isinstance(f, float) and f.is_integer() and abs(f) < 2**53 else f for f in factors]
    return _alone_or_listed(tidy)


def _alone_or_listed(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values
