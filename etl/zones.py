"""Time zones as people type them."""

import re
import zoneinfo
from datetime import UTC, timedelta, timezone, tzinfo

from etl.errors import UsageError
from etl.text import closest

_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.I | re.A)


def zone_name(zone: tzinfo | None) -> str:
    """Return a name that `parse_zone` reads."""
    return str(zone or UTC)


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
    cities = [zone for zone in sorted(known.values()) if zone.lower().endswith(f"/{wanted}")]
    meant = cities[0] if cities else closest(wanted, known.values(), likeness=0.8)
    raise UsageError(
        f'--timezone "{name}" is not the full name of a time zone.',
        f"Did you mean {meant}?"
        if meant
        else "Write a region and a city (America/Chicago), UTC, or an offset (+05:45).",
    )
