"""History files and -long output are `Name = value` lines, whose values HTCondor's own library parses.

A blank line ends each ad of -long output, and a `***` banner each ad of a history file. Of an ad's hundreds
of lines, the library is given those that are wanted, and those that their expressions refer to.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from etl.errors import MissingExtraError
from etl.sources.findings import Findings
from etl.sources.htcondor import doubts
from etl.sources.htcondor.ads import LARGEST_AD, Ad, Projection, UnreadableFileError

try:
    import classad2

    from etl.sources.htcondor.classads import plain
except ImportError:
    raise MissingExtraError("Reading a history file or -long output", "htcondor") from None

LONGEST_VALUE = 10_000
"""This is in characters. The library overflows its stack on tens of thousands of terms in an expression."""

_BANNER = "***"
_HEADINGS = ("--", "#")
_NAME = re.compile(r"[\s\ufeff]*([A-Za-z_][\w.]*)\s*", re.ASCII)
_WORD = re.compile(r"[a-z_]\w*", re.ASCII)
_IDENTITIES = frozenset({"globaljobid", "clusterid", "procid", "name"})
# An epoch history's banners say what kind of record they close, and when it was written.
_RECORD_KIND = re.compile(r"\*\*\* ([A-Z]+) ")
_WRITTEN = re.compile(r" CurrentTime ?= ?([0-9]{1,11})\b")
# The library stops at a line that it cannot parse, and returns the lines before it as the whole ad.
# It accepts this as a name, and _NAME does not, so no file can hold it.
_END_MARK = "the-end"

_Values = dict[str, str]
"""These are the texts after each `=` of one ad, by the name before it in lower case."""


class LongFormReader:
    def __init__(self, name: str, projection: Projection, findings: Findings) -> None:
        self._name, self._projection, self._findings = name, projection, findings
        self._spellings: dict[str, str] = {}

    def ads(self, lines: Iterable[str]) -> Iterator[Ad]:
        values: _Values = {}
        last_names: set[str] = set()
        size, first_line, last_ending, line = 0, 1, "", ""
        for number, line in enumerate(lines, 1):
            if (size := size + len(line)) > LARGEST_AD:
                raise UnreadableFileError(f"the ad at line {first_line} has over {LARGEST_AD:,} characters")
            spelling, equals, value = line.partition("=")
            if equals and (name := self._spellings.get(spelling) or self._learn(spelling)):
                if name in values and name in _IDENTITIES and values[name].strip() != value.strip():
                    raise UnreadableFileError(
                        f"line {number} belongs to another ad, but no blank line comes between"
                    )
                values[name] = value
            elif self._is_ending(ending := line.strip().removeprefix("\ufeff"), number):
                if values:
                    yield _banner_attributes(ending) | self._read(values, first_line)
                    last_names.add(next(reversed(values)))
                    last_ending = ending
                values, size, first_line = {}, 0, number + 1
        if not values:
            return
        # Editors drop the blank line, and even the line break, after the last ad of -long output.
        ends_like_the_others = next(reversed(values)) in last_names - self._projection.wanted
        if not last_ending.startswith(_BANNER) and (line.endswith("\n") or ends_like_the_others):
            yield self._read(values, first_line)
        else:
            self._findings.doubt(doubts.UNFINISHED_AD, f"{self._name} line {first_line}")

    def _learn(self, spelling: str) -> str | None:
        """Return the attribute that the text before an `=` names, if it is a name."""
        if found := _NAME.fullmatch(spelling):
            return self._spellings.setdefault(spelling, found[1].lower())
        return None

    def _is_ending(self, line: str, number: int) -> bool:
        """Say whether a line that holds no attribute ends an ad. Any other but a heading is reported."""
        if not line or line.startswith(_BANNER):
            return True
        if line.startswith("{"):
            raise UnreadableFileError(f"line {number} is JSON, in a file of `Name = value` lines")
        if not line.startswith(_HEADINGS):
            self._findings.doubt(doubts.STRAY_LINE, f"{self._name} line {number}")
        return False

    def _read(self, values: _Values, first_line: int) -> Ad:
        needed = _with_references(values, self._projection.wanted)
        ad, flawed = _parse(needed)
        for name in flawed:
            self._findings.doubt(doubts.UNREADABLE_VALUE, f"{self._name}, ad at line {first_line}: {name}")
        return plain(ad, self._projection)


def _with_references(values: _Values, wanted: frozenset[str]) -> _Values:
    """Return the wanted values, and every other whose name is a word in one that is taken."""
    taken: _Values = {}
    names = values.keys() & wanted
    while names:
        more = {name: values[name].strip() for name in sorted(names)}
        taken |= more
        names = (values.keys() & _WORD.findall(" ".join(more.values()).lower())) - taken.keys()
    return taken


def _parse(values: _Values) -> tuple[Any, list[str]]:
    """Return a ClassAd, and the names of the values that had to be left out of it."""
    flawed = [name for name, value in values.items() if len(value) > LONGEST_VALUE or "\0" in value]
    lines = {name: f"{name} = {value}\n" for name, value in values.items() if name not in flawed}
    while True:
        text = "".join([*lines.values(), f"{_END_MARK} = true\n"])
        ad = classad2.parseNext(text, classad2.ParserType.Old) or ()
        if _END_MARK in ad:
            return ad, flawed
        flawed.append(next(name for name in lines if name not in ad))
        del lines[flawed[-1]]


def _banner_attributes(banner: str) -> Ad:
    """Return what the banner of an epoch says, which the ads of older versions do not repeat."""
    kind, written = _RECORD_KIND.match(banner), _WRITTEN.search(banner)
    found: Ad = {"epochadtype": kind[1]} if kind else {}
    return found | ({"epochwritedate": int(written[1])} if written else {})
