"""Time zones as people type them."""

import difflib
import re
import zoneinfo
from datetime import UTC, timedelta, timezone, tzinfo

from etl.errors import UsageError

_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.I | re.A)


def parse_zone(text: str) -> tzinfo:
    name = text.strip()[:100]
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    # Bare abbreviations are left out: EST, unlike New York, has no summer time.
    known = {zone.lower(): zone for zone in zoneinfo.available_timezones() if "/" in zone}
    wanted = name.lower().replace(" ", "_")
    if wanted in known:
        return zoneinfo.ZoneInfo(known[wanted])
    close = [zone for zone in known if zone.endswith(f"/{wanted}")]
    close += difflib.get_close_matches(wanted, known, 1, 0.8)
    raise UsageError(
        f'--timezone "{name}" is not the full name of a time zone.',
        f"Did you mean {known[close[0]]}?"
        if close
        else "Write a region and a city (America/Chicago), UTC, or an offset (+05:45).",
    )
