"""Reading history files and -long output: `Name = value` lines, which HTCondor's own library parses.

A blank line ends each ad of -long output, and a `***` banner each ad of a history file.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from etl.errors import MissingExtraError
from etl.sources.findings import Findings
from etl.sources.htcondor import doubts
from etl.sources.htcondor.ads import Ad, Projection, UnreadableFileError

try:
    import classad2

    from etl.sources.htcondor.classads import plain
except ImportError:
    raise MissingExtraError("Reading a history file or -long output", "htcondor") from None

_BANNER = "***"
_HEADINGS = ("--", "#")
# An epoch history's banners say what kind of record they close, and when it was written.
_RECORD_KIND = re.compile(r"\*\*\* ([A-Z]+) ")
_WRITTEN = re.compile(r" CurrentTime ?= ?(\d{1,11})\b")
_IDENTITY = re.compile(r"(GlobalJobId|ClusterId|ProcId|Name) *=", re.IGNORECASE)
# The library stops at a line that it cannot parse, and returns the lines before it as the whole ad.
_END_MARK = "OccupancyReachedTheEnd"

_Lines = list[tuple[int, str]]
"""Each with its number in the file."""


class LongFormReader:
    def __init__(self, name: str, projection: Projection, findings: Findings, largest_ad: int) -> None:
        self._name, self._projection, self._findings = name, projection, findings
        self._largest_ad = largest_ad

    def ads(self, text: Iterable[str]) -> Iterator[Ad]:
        lines: _Lines = []
        size, last_ending, raw = 0, "", ""
        for number, raw in enumerate(text, 1):
            line = raw.strip().removeprefix("\ufeff")
            if (size := size + len(raw)) > self._largest_ad:
                raise UnreadableFileError(f"the ad at line {number} has over {self._largest_ad:,} characters")
            if not line or line.startswith(_BANNER):
                if ad := self._parse(lines):
                    yield _banner_attributes(line) | plain(ad, self._projection)
                    last_ending = line
                lines, size = [], 0
            elif not line.startswith(_HEADINGS):
                lines.append((number, line))
        if ad := self._parse(lines):
            if last_ending.startswith(_BANNER) or not raw.endswith("\n"):
                self._findings.doubt(doubts.UNFINISHED_AD, f"{self._name} line {lines[0][0]}")
            else:
                yield plain(ad, self._projection)

    def _parse(self, lines: _Lines) -> Any:
        """The ClassAd of those lines that can be parsed, or None if there are none."""
        if not lines:
            return None
        ad = _whole_ad(line for _, line in lines)
        if ad is None:
            lines = [(number, line) for number, line in lines if self._is_attribute(number, line)]
            ad = _whole_ad(line for _, line in lines)
        if ad and len(ad) < len(lines):
            _require_one_identity(lines)
        return ad

    def _is_attribute(self, number: int, line: str) -> bool:
        if line.startswith("{"):
            raise UnreadableFileError(f"line {number} is JSON, in a file of `Name = value` lines")
        if "=" in line and _whole_ad([line]):
            return True
        self._findings.doubt(doubts.STRAY_LINE, f"{self._name} line {number}")
        return False


def _whole_ad(lines: Iterable[str]) -> Any:
    """None unless every line was parsed."""
    ad = classad2.parseNext("\n".join([*lines, f"{_END_MARK} = true\n"]), classad2.ParserType.Old)
    if ad is None or _END_MARK not in ad:
        return None
    del ad[_END_MARK]
    return ad


def _require_one_identity(lines: _Lines) -> None:
    """Ads with nothing between them would merge into one."""
    first: dict[str, str] = {}
    for number, line in lines:
        if (found := _IDENTITY.match(line)) and first.setdefault(found[1].lower(), line) != line:
            raise UnreadableFileError(f"line {number} belongs to another ad, but no blank line comes between")


def _banner_attributes(banner: str) -> Ad:
    """What the banner of an epoch says, which the ads of older versions do not repeat."""
    kind, written = _RECORD_KIND.match(banner), _WRITTEN.search(banner)
    found: Ad = {"epochadtype": kind[1]} if kind else {}
    return found | ({"epochwritedate": int(written[1])} if written else {})
