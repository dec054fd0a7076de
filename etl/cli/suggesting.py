"""The commands that `verify` and `doctor` suggest, with the options that they were given themselves."""

import sys

from etl.cli.rerun import rerun_command
from etl.window import Window

_ONLY_FOR_VERIFY = ("--sample", "--seed")


def command_line(command: str, window: Window, *flags: str) -> str:
    arguments = [command]
    given = iter(sys.argv[2:])
    for argument in given:
        if argument in _ONLY_FOR_VERIFY:
            next(given, None)
        elif argument.partition("=")[0] not in _ONLY_FOR_VERIFY:
            arguments.append(argument)
    return rerun_command(arguments, window, flags)
