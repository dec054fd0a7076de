"""Messages for people and log collectors. They go to standard error; standard output carries data only."""

import json
import logging
import re
import sys
from collections.abc import Mapping
from datetime import UTC, datetime

from etl.text import printable

log = logging.getLogger("occupancy")

_secrets: set[str] = set()
_URL_USERINFO = re.compile(r"(?<=://)[^/\s]*@")
# Masking a shorter secret would garble ordinary words, and so give it away.
_SHORTEST_MASKED = 4


def hide(secret: str) -> None:
    """Keep `secret` out of every later message, even if a server echoes it."""
    if len(secret) >= _SHORTEST_MASKED:
        _secrets.add(secret)


def scrub(text: str) -> str:
    """Mask secrets, and defuse terminal escape codes."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return "\n".join(map(printable, _URL_USERINFO.sub("", text).split("\n")))


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        label = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return label + scrub(record.getMessage()).replace("\n", "\n" + " " * len(label))


class _JsonFormatter(logging.Formatter):
    """One object per line; `extra={"fields": {...}}` adds keys to it."""

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "message": scrub(record.getMessage()),
                **getattr(record, "fields", {}),
            }
        )


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar swaps the stream to print above itself.
        print(self.format(record), file=sys.stderr, flush=True)


def configure(level: int = logging.INFO, *, as_json: bool = False) -> None:
    handler = _StderrHandler()
    handler.setFormatter(_JsonFormatter() if as_json else _TextFormatter())
    log.handlers = [handler]
    log.propagate = False
    log.setLevel(level)


def closing_line(label: str, figures: Mapping[str, float]) -> None:
    """`label: name=value ...`; in JSON logs each figure is a key too."""
    line = " ".join(f"{name}={value}" for name, value in figures.items())
    log.info("%s: %s", label, line, extra={"fields": figures})
