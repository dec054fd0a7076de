"""Errors that reach the user as one message and an exit code."""

from enum import IntEnum


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    NEEDS_ATTENTION = 3
    ALREADY_RUNNING = 75


class OccupancyError(Exception):
    """`cause` says what is wrong, and `fix` what to do about it."""

    exit_code: int = ExitCode.FAILED

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}" if self.fix else self.cause


class UsageError(OccupancyError):
    exit_code = ExitCode.USAGE


class UnfitError(UsageError):
    """These `options` are sound, but do not fit the others. A site's file then does without them."""

    def __init__(self, options: tuple[str, ...], cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.options = options


class MissingExtraError(OccupancyError):
    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs the "{extra}" extra.',
            f'In a checkout of occupancy, run: pip install ".[{extra}]"',
        )
