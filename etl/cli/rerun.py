"""The command line that repeats this run over another window."""

import re
import shlex
from collections.abc import Sequence

from etl.cli.connection import SECRETS
from etl.rollup.risks import OVERRIDE_FLAGS
from etl.timetext import format_instant
from etl.window import Window

_REPLACED = {"--after", "--before"}
# A one-off command should not be cut short, nor report as the scheduled job.
_DROPPED_WITH_VALUE = {"--deadline", "--metrics-file", "--max-silence"}
_DROPPED = {"--catch-up", "--plan", *OVERRIDE_FLAGS}
_SECRET_FLAGS = {f"--{prefix}{name}" for name in SECRETS for prefix in ("", "output-")}
_LOGIN_IN_URL = re.compile(r"^(--[\w-]+=|-[yvq]*[aio])?(\w+://)?[^/]*@")
_ADDRESS_FLAGS = re.compile(r"-[yvq]*[aio]|--(output-)?address|--(in|out)put-index")


def rerun_command(arguments: Sequence[str], window: Window, extra: Sequence[str] = ()) -> str:
    """`arguments` follow `occupancy`. A secret becomes a reference to its environment variable."""
    words = ["occupancy"]
    remaining = iter(arguments)
    previous = ""
    for argument in remaining:
        flag, has_value, _ = argument.partition("=")
        flag = flag.replace("_", "-")
        if flag in _REPLACED | _DROPPED_WITH_VALUE | _SECRET_FLAGS:
            if not has_value:
                next(remaining, None)
            if flag in _SECRET_FLAGS:
                words += [flag, f'"$OCCUPANCY_{flag[2:].upper().replace("-", "_")}"']
        elif flag not in _DROPPED:
            if _ADDRESS_FLAGS.fullmatch(previous) or _ADDRESS_FLAGS.match(argument):
                argument = _LOGIN_IN_URL.sub(r"\1\2", argument)
            words.append(shlex.quote(argument))
        previous = argument
    edges = ["--after", format_instant(window.after), "--before", format_instant(window.before)]
    return " ".join([*words, *edges, *extra])
