"""A table of the file holds options. Their names and types come from the groups that the commands take."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from enum import Enum
from inspect import Parameter
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from etl.cluster.connection import SECRETS
from etl.errors import UsageError
from etl.log import hide, scrub
from etl.options import parameters_of, type_of
from etl.site.file import Place, SiteFile
from etl.text import closest, did_you_mean

Values = dict[str, Any]
Keys = Mapping[str, Parameter]

_FLAG = re.compile(r"(?<![\w/.-])(--[a-z][a-z-]*|-[io])\b")
_SHORT_FLAGS = {"-i": "input_index", "-o": "output_index"}
_LOGINS = (
    ("user", "password", "password_file"),
    ("api_key", "api_key_file"),
    ("token", "token_file"),
    ("client_id", "client_secret", "client_secret_file", "token_url"),
    ("aws_region", "aws_service"),
)
# Each entry lists ways to say one thing, of which only one may be used.
_RIVALS = (
    _LOGINS,
    *(((secret,), (f"{secret}_file",)) for secret in SECRETS),
    (("address",), ("cloud_id",)),
    (("ca_file",), ("ca_fingerprint",)),
    (("during",), ("after", "before")),
)


def keys_of(*groups: Callable[..., object], but: Collection[str] = ()) -> dict[str, Parameter]:
    return {key.name: key for group in groups for key in parameters_of(group) if key.name not in but}


def overlaid(*layers: Mapping[str, Any]) -> Values:
    """Merge options so that later layers win. A login, say, displaces any other kind of login."""
    merged: Values = {}
    for layer in layers:
        for ways in _RIVALS:
            for prefix in ("", "output_"):
                unused = [way for way in ways if not any(prefix + name in layer for name in way)]
                if len(unused) < len(ways):
                    for name in (name for way in unused for name in way):
                        merged.pop(prefix + name, None)
        merged.update(layer)
    return merged


@dataclass(frozen=True)
class Table:
    file: SiteFile
    place: Place
    keys: Keys
    values: Values

    @classmethod
    def read(
        cls,
        file: SiteFile,
        place: Place,
        keys: Keys,
        others: Collection[str] = (),
        advice: Mapping[str, str] | None = None,
    ) -> "Table":
        """Check and convert the options, but for the `others`. `advice` is for keys that belong elsewhere."""
        written: Any = file.settings
        for step in place:
            written = written[step]
        if not isinstance(written, dict):
            raise file.error(place, "a table of keys is expected here.")
        values = {}
        for name, value in written.items():
            if name in others:
                continue
            if name not in keys:
                fix = (advice or {}).get(name, "")
                hint = "" if fix else did_you_mean(name, [*keys, *others], 0.55)
                raise file.error((*place, name), f'there is no key "{name[:60]}" here.{hint}', fix)
            if name.removeprefix("output_") in SECRETS:
                hide(str(value))
            try:
                values[name] = _converted(value, keys[name], file.folder)
            except ValueError as expected:
                raise file.error((*place, name), f"{name} takes {expected}.") from None
        for name, key in keys.items():
            if key.default is Parameter.empty and name not in values:
                raise file.error(place, f"the key {name} is missing.")
        return cls(file, place, keys, values)

    @contextlib.contextmanager
    def blamed(self, *outer: "Table", typed: Collection[str] = ()) -> Iterator[None]:
        """Give a complaint about an option the line of its key, here or in an `outer` table.

        The options that were `typed` as flags are not the file's fault.
        """
        try:
            yield
        except UsageError as error:
            flags = [_key_of(flag) for flag in _FLAG.findall(error.cause)]
            if any(name in typed for name in flags):
                raise
            names = [*flags, *re.findall(r"\w+", error.cause)]
            places = ((*own.place, name) for name in names for own in (self, *outer) if name in own.values)
            known = {name for own in (self, *outer) for name in own.keys}
            cause, fix = (scrub(_in_keys(text, known)) for text in (error.cause, error.fix))
            raise self.file.error(next(places, self.place), cause, fix) from None


def _key_of(flag: str) -> str:
    return _SHORT_FLAGS.get(flag) or flag[2:].replace("-", "_")


def _in_keys(text: str, known: Collection[str]) -> str:
    return _FLAG.sub(lambda flag: _key_of(flag[0]) if _key_of(flag[0]) in known else flag[0], text)


def _converted(value: Any, key: Parameter, folder: Path) -> Any:
    """Return the value as its flag would give it, or raise ValueError with what is expected."""
    declared = type_of(key)
    if isinstance(declared, UnionType):
        (declared,) = set(get_args(declared)) - {NoneType}
    if get_origin(declared) is list:
        return [_single(one, get_args(declared)[0], folder) for one in _listed(value)]
    converted = _single(value, declared, folder)
    option = get_args(key.annotation)[1]
    if option.min is not None and converted < option.min:
        raise ValueError(f"at least {option.min}")
    if option.max is not None and converted > option.max:
        raise ValueError(f"at most {option.max}")
    return converted


def _listed(value: Any) -> Iterable[Any]:
    """A table stands for a list of KEY=VALUE."""
    if isinstance(value, dict):
        return [f"{name}={_text(one)}" for name, some in value.items() for one in _listed(some)]
    return value if isinstance(value, list) else [value]


def _single(value: Any, declared: type, folder: Path) -> Any:
    if declared in (bool, int):
        if type(value) is not declared:
            raise ValueError(f"{'true or false' if declared is bool else 'a whole number'}, without quotes")
        return value
    text = _text(value)
    if issubclass(declared, Enum):
        choices = [choice.value for choice in declared]
        if not (chosen := closest(text.strip(), choices, likeness=1)):
            raise ValueError(f"one of {', '.join(choices)}")
        return declared(chosen)
    return beside(folder, text) if declared is Path else text


def _text(value: Any) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if type(value) not in (str, int):
        raise ValueError("one text, between quotes")
    if not (text := str(value)) or "\0" in text:
        raise ValueError("text that is not empty, and has no NUL")
    return text


def beside(folder: Path, path: str) -> Path:
    with contextlib.suppress(RuntimeError):
        return folder / Path(path).expanduser()
    return folder / path
