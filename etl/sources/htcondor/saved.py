"""This module reads the saved output of condor_status, condor_q and condor_history, one ad at a time."""

import io
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import orjson

from etl.errors import UsageError
from etl.sources.files import name_of, open_saved
from etl.sources.findings import Findings
from etl.sources.htcondor import doubts
from etl.sources.htcondor.ads import LARGEST_AD, Ad, Projection, UnreadableFileError

SAVE_FIX = (
    "Give a history file, or save the output of condor_status, condor_q or condor_history [-epochs] "
    "with -json or -long, as UTF-8."
)

_USUAL_AD = 100_000
_DECODER = json.JSONDecoder(strict=False)
_PUNCTUATION = re.compile(r"[\s,\[\]\ufeff]*")
_LINE = re.compile(r"[^\r\n]*")
_BANNERS = ("--", "***")
_JSON_LINE = re.compile(r"^[ \t,\[\ufeff]*\{", re.MULTILINE)
_ATTRIBUTE_LINE = re.compile(r"^[ \t]*[A-Za-z_]\w* *=", re.MULTILINE)
_IDENTITY_LINE = re.compile(r"(?:ClusterId|GlobalJobId|MyType) = ")


def read_ads(path: Path, projection: Projection, findings: Findings) -> Iterator[Ad]:
    """Yield the ads of a file in JSON or in HTCondor's long form. Its beginning decides which."""
    name = name_of(path)
    with open_saved(path, newline="") as file:
        next_line = partial(file.readline, LARGEST_AD + 1)
        beginning = file.read(_USUAL_AD) + next_line()
        try:
            if _ATTRIBUTE_LINE.search(beginning) and not _JSON_LINE.search(beginning):
                from etl.sources.htcondor.long_form import LongFormReader

                lines = chain(io.StringIO(beginning, newline=""), iter(next_line, ""))
                yield from LongFormReader(name, projection, findings).ads(lines)
            else:
                yield from map(projection, _JsonReader(beginning, file, name, findings))
        except UnreadableFileError as flaw:
            raise UsageError(f"cannot read --file {name}: {flaw}. Nothing was stored.", SAVE_FIX) from None


class _JsonReader:
    """A file may hold several lists, as `>>` leaves them, or -jsonl's bare ads."""

    def __init__(self, beginning: str, rest: TextIO, name: str, findings: Findings) -> None:
        self._file, self._name, self._findings = rest, name, findings
        self._text, self._at = beginning, 0
        self._counted_to, self._line_there = 0, 1
        self._is_all_read = False
        self._is_laid_out_by_htcondor = True

    def __iter__(self) -> Iterator[dict[str, Any]]:
        open_lists, has_json, stray_characters = 0, False, 0
        while self._look_ahead(_USUAL_AD):
            if gap := self._take(_PUNCTUATION):
                open_lists += gap.count("[") - gap.count("]")
                has_json |= "]" in gap
            elif self._text[self._at] == "{":
                has_json = True
                yield self._decode()
            elif self._text.startswith(_BANNERS, self._at):
                self._take(_LINE)
            elif open_lists or "\0" in self._text[self._at : self._at + 4]:
                raise UnreadableFileError(f"line {self._line(self._at)} is not the start of an ad in JSON")
            else:
                stray_characters += self._skip_stray_line()
                if not has_json and stray_characters > _USUAL_AD:
                    break
        if open_lists:
            raise UnreadableFileError("it is cut short, since a list of ads lacks its [ or ]")
        if stray_characters and not has_json:
            raise UnreadableFileError("it is not JSON, and has no `Name = value` lines")

    def _skip_stray_line(self) -> int:
        """Report and skip a line that is no part of an ad, and return its length."""
        line = self._line(self._at)
        if _IDENTITY_LINE.match(self._text, self._at):
            raise UnreadableFileError(
                f"line {line} belongs to an ad of `Name = value` lines, in a file of JSON"
            )
        self._findings.doubt(doubts.STRAY_LINE, f"{self._name} line {line}")
        return len(self._take(_LINE))

    def _decode(self) -> Any:
        # orjson is much faster, but must be told where an ad ends. HTCondor closes each on a line of its own.
        if self._is_laid_out_by_htcondor:
            end = self._text.find("}", self._at)
            while end > 0 and self._text[end - 1] != "\n":
                end = self._text.find("}", end + 1)
            try:
                attributes = orjson.loads(self._text[self._at : end + 1])
            except orjson.JSONDecodeError:
                self._is_laid_out_by_htcondor = False
            else:
                self._at = end + 1
                return attributes
        # With a whole ad in memory, a fault in decoding is never just the end of a block.
        self._look_ahead(LARGEST_AD)
        try:
            attributes, self._at = _DECODER.raw_decode(self._text, self._at)
        except (ValueError, RecursionError) as error:
            raise self._explain(error) from None
        return attributes

    def _look_ahead(self, characters: int) -> bool:
        """Have so many characters at hand if the file has them, and say whether any are left."""
        if not self._is_all_read and len(self._text) - self._at < characters:
            self._line_there, self._counted_to = self._line(self._at), 0
            block = self._file.read(2 * characters)
            self._is_all_read = len(block) < 2 * characters
            self._text, self._at = self._text[self._at :] + block, 0
        return self._at < len(self._text)

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._at)
        assert found
        self._at = found.end()
        return found[0]

    def _line(self, position: int) -> int:
        """Return the number of the line at `position`, which is never before one that was asked about."""
        self._line_there += self._text.count("\n", self._counted_to, position)
        self._counted_to = position
        return self._line_there

    def _explain(self, error: Exception) -> UnreadableFileError:
        ad = f"the ad that starts on line {self._line(self._at)}"
        if not isinstance(error, json.JSONDecodeError):
            return UnreadableFileError(f"{ad} is nested too deeply, or has a number of thousands of digits")
        if error.msg.startswith("Unterminated") or error.pos >= len(self._text.rstrip()):
            flaw = "is cut short" if self._is_all_read else f"has over {LARGEST_AD:,} characters"
            return UnreadableFileError(f"{ad} {flaw}")
        return UnreadableFileError(f"line {self._line(error.pos)} is not valid JSON ({error.msg})")
