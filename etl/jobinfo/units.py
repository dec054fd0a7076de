"""These functions spell figures as a terminal shows them."""

import time

UNKNOWN = "--"


def format_clock(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    return f"{f'{days}-' if days else ''}{hour:02}:{minute:02}:{second:02}"


def format_size(amount: float | None, *, is_request: bool = False) -> str:
    """Spell a size in powers of 1024. A request that is a whole number of its unit has no decimals."""
    if amount is None:
        return UNKNOWN
    units = "BKMGTP"
    while amount >= 1024 and len(units) > 1:
        amount, units = amount / 1024, units[1:]
    is_whole = units[0] == "B" or (is_request and amount == int(amount))
    return f"{amount:.{0 if is_whole else 2}f}{units[0]}"


def format_percent(percent: float | None) -> str:
    return UNKNOWN if percent is None else f"{percent:5.2f}%"


def format_local(seconds: float | None) -> str:
    """Spell a time in the user's zone, as sacct shows it."""
    return UNKNOWN if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(seconds))
