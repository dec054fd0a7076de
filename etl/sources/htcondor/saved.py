"""Reading the saved -json output of condor_status, condor_q and condor_history, one ad at a time."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import orjson

from etl.errors import UsageError
from etl.log import log

LARGEST_AD = 4_000_000
"""In characters. A real ad has 5,000 to 50,000."""
SAVE_FIX = (
    "Save the output of condor_status -json, condor_q -json or condor_history [-epochs] -json, as UTF-8."
)

_USUAL_AD = 100_000
_DECODER = json.JSONDecoder(strict=False)
_PUNCTUATION = re.compile(r"[\s,\[\]\ufeff]*")
_LINE = re.compile(r"[^\r\n]*")
_BANNERS = ("--", "***")


def read_ads(path: Path) -> Iterator[dict[str, Any]]:
    """`-` is standard input. A file may hold several lists, as `>>` leaves them, or -jsonl's bare ads."""
    is_stdin = str(path) == "-"
    try:
        source = sys.stdin.fileno() if is_stdin else path
        with open(source, encoding="utf-8-sig", errors="replace", newline="", closefd=not is_stdin) as file:
            yield from _Reader(file, path)
    except OSError as error:
        raise UsageError(f"cannot read --file {path}: {error.strerror}.") from None


class _Reader:
    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path = file, path
        self._text, self._at = "", 0
        self._lines_dropped = 0
        self._is_all_read = False
        self._is_laid_out_by_htcondor = True

    def __iter__(self) -> Iterator[dict[str, Any]]:
        open_lists, has_json, stray = 0, False, None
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
                raise self._refusal(f"line {self._line(self._at)} is not the start of an ad in JSON")
            else:
                stray = stray or self._line(self._at)
                self._take(_LINE)
                if not has_json and self._lines_dropped:
                    break
        if open_lists:
            raise self._refusal("it is cut short, since a list of ads lacks its [ or ]")
        if stray and not has_json:
            raise self._refusal("it is not JSON")
        if stray:
            log.warning("%s has text around its JSON, first on line %d. That was skipped.", self._path, stray)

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
        """Whether anything is left to read."""
        if not self._is_all_read and len(self._text) - self._at < characters:
            self._lines_dropped += self._text.count("\n", 0, self._at)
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
        return self._lines_dropped + self._text.count("\n", 0, position) + 1

    def _explain(self, error: Exception) -> UsageError:
        ad = f"the ad that starts on line {self._line(self._at)}"
        if not isinstance(error, json.JSONDecodeError):
            return self._refusal(f"{ad} is nested too deeply, or has a number of thousands of digits")
        if error.msg.startswith("Unterminated") or error.pos >= len(self._text.rstrip()):
            flaw = "is cut short" if self._is_all_read else f"has over {LARGEST_AD:,} characters"
            return self._refusal(f"{ad} {flaw}")
        return self._refusal(f"line {self._line(error.pos)} is not valid JSON ({error.msg})")

    def _refusal(self, flaw: str) -> UsageError:
        return UsageError(f"cannot read --file {self._path}: {flaw}. Nothing was stored.", SAVE_FIX)
