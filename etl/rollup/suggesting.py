"""A suggestion is a command line that repeats this run's options over another window."""

import os
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from etl.cluster.connection import SECRETS
from etl.cluster.target import without_logins
from etl.options import flag_of, values_of, variable_of
from etl.rollup.options import Overrides
from etl.timetext import format_instant
from etl.window import Window

# A one-off command is for its own window, and has only the overrides that it is suggested with.
_LEFT_OUT = {"after", "before", "catch_up", "plan", "max_silence", "silence_by", *vars(Overrides())}
_ADDRESSES = {"address", "output_address", "input_index", "output_index"}


def suggestion(command: str, options: object, window: Window, flags: Sequence[str] = ()) -> str:
    """Write the command with a group of `options`. A secret becomes a reference to its variable."""
    words = ["occupancy", command]
    for name, value, default in values_of(options):
        if name not in _LEFT_OUT and (value != default or variable_of(name) in os.environ):
            words += _words_for(name, value)
    edges = ["--after", format_instant(window.after), "--before", format_instant(window.before)]
    return " ".join([*words, *edges, *flags])


def _words_for(name: str, value: Any) -> Iterator[str]:
    for one in value if isinstance(value, list) else [value]:
        if one is None or one is False:
            continue
        yield flag_of(name)
        if name.removeprefix("output_") in SECRETS:
            yield f'"${variable_of(name)}"'
        elif one is not True:
            yield shlex.quote(without_logins(one) if name in _ADDRESSES else str(one))
