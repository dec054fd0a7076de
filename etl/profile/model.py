"""A profile says which fields of a record are its lifetime, its keys and its amounts."""

import difflib
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from etl.errors import UsageError

BOOKKEEPING = ("timestamp", "count", "interval", "complete", "origin", "digest", "settling_count")

_BUILT_IN = Path(__file__).parent / "built_in"
_LARGEST_FILE = 1_000_000
_FORMAT_FIX = "docs/profiles.md describes the format."


def _check_name(name: str) -> str:
    name = name.strip()
    if not all(name.split(".")) or set(name) & set("*,") or not name.isprintable() or len(name) > 255:
        raise ValueError(f'"{name[:60]}" is not a field name: give one name per string, with no * or comma')
    return name


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _flatten(table: Any) -> Any:
    """`claimed.Cpus = ...` without quotes is a nested table to TOML, but means the same."""

    def entries(prefix: str, inner: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for name, value in inner.items():
            yield from (
                entries(f"{prefix}{name}.", value) if isinstance(value, dict) else [(prefix + name, value)]
            )

    if not isinstance(table, dict):
        return table
    flat = list(entries("", table))
    if len(dict(flat)) < len(flat):
        raise ValueError("a metric is defined twice, with and without quotes")
    return dict(flat)


Name = Annotated[str, AfterValidator(_check_name)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]


class Split(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    field: Name
    positive: str
    otherwise: str


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    start: Name
    end: Name
    group_by: Annotated[Names, Field(max_length=16)]
    metrics: Annotated[
        dict[Name, Annotated[Names, Field(min_length=1, max_length=8)]],
        Field(min_length=1, max_length=256),
        BeforeValidator(_flatten),
    ]
    split: Annotated[dict[Name, Split], Field(max_length=4)] = {}
    id: Names | None = None
    filter: str = ""
    fractions: Annotated[list[str], BeforeValidator(_as_list)] = []
    input: str = "condor_status"
    output: str = "glidein_resources"

    @property
    def keys(self) -> list[str]:
        return [*self.group_by, *self.split]

    @property
    def id_keys(self) -> list[str]:
        return self.keys if self.id is None else self.id

    @property
    def names_its_output(self) -> bool:
        return "output" in self.model_fields_set

    @property
    def number_fields(self) -> list[str]:
        factors = [field for fields in self.metrics.values() for field in fields]
        return list(dict.fromkeys([*factors, *(split.field for split in self.split.values())]))

    @property
    def fraction_fields(self) -> list[str]:
        return [
            field for field in self.number_fields if any(fnmatchcase(field, glob) for glob in self.fractions)
        ]

    @model_validator(mode="after")
    def _check_row_fields(self) -> Self:
        names = [*self.keys, *self.metrics]
        for name in names:
            if name.partition(".")[0] in BOOKKEEPING or name.startswith("_"):
                raise ValueError(f'"{name}" is reserved in a row, and cannot be a key or a metric')
            if names.count(name) > 1:
                raise ValueError(f'"{name}" is named twice among the keys and metrics')
            if child := next((other for other in names if other.startswith(f"{name}.")), None):
                raise ValueError(f'an index cannot hold both "{name}" and "{child}"; rename one')
        if misplaced := [name for name in ("id", "filter", "fractions") if name in self.metrics]:
            raise ValueError(f'"{misplaced[0]}" is under [metrics]; settings go above the first [table]')
        if stray := [key for key in self.id_keys if key not in self.keys]:
            raise ValueError(f'id names "{stray[0]}", which is neither in group_by nor a split')
        return self


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def is_built_in(name_or_file: str) -> bool:
    return name_or_file.strip().lower() in built_in_names()


def load_profile(name_or_file: str) -> Profile:
    if is_built_in(name_or_file):
        path = _BUILT_IN / f"{name_or_file.strip().lower()}.toml"
    else:
        path = Path(name_or_file).expanduser()
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise UsageError(f"the profile {path} is larger than 1 MB.", _FORMAT_FIX)
        return Profile.model_validate(tomllib.loads(text))
    except OSError as error:
        raise UsageError(
            f'cannot read the profile "{name_or_file}": {error.strerror}.',
            f"Give a TOML file, or a built-in name: {', '.join(built_in_names())}.",
        ) from None
    except UnicodeError:
        raise UsageError(f"the profile {path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"the profile {path} is not valid TOML: {error}.", _FORMAT_FIX) from None
    except RecursionError:
        raise UsageError(f"the profile {path} is nested too deeply.", _FORMAT_FIX) from None
    except ValidationError as error:
        faults = "; ".join(_explain(fault) for fault in error.errors()[:5])
        raise UsageError(f"the profile {path} is wrong: {faults}.", _FORMAT_FIX) from None


def _explain(fault: Any) -> str:
    place = ".".join(str(step) for step in fault["loc"] if isinstance(step, str) and step != "[key]")
    if fault["type"] == "missing":
        return f'"{place}" is missing'
    if fault["type"] == "extra_forbidden":
        known = [*Profile.model_fields, *Split.model_fields]
        close = difflib.get_close_matches(str(fault["loc"][-1]).lower(), known, n=1)
        if close == [fault["loc"][-1]]:
            return f'"{place}" is misplaced (settings go above the first [table])'
        return f'the key "{place}" is unknown' + (f' (did you mean "{close[0]}"?)' if close else "")
    message = str(fault["msg"]).removeprefix("Value error, ")
    return f"{place}: {message[0].lower()}{message[1:]}" if place else message
