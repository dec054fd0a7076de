"""A diagnosis is one thing that `doctor` finds."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    OK = "ok"
    UNKNOWN = "unknown"
    """The check cannot be made in full."""
    WARNING = "warning"
    FAULT = "fault"


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    check: str
    message: str


Findings = Iterator[tuple[Verdict, str]]
"""Findings are what one check has to say."""
