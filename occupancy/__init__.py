"""Occupancy as a library. The code is in `etl`; only the names listed here are promised to stay."""

import logging

from etl import __version__
from etl.errors import OccupancyError, UsageError
from etl.report.api import ReportRows, report
from etl.rollup.api import NeedsAttentionError, Summary, rows, summarize

__all__ = [
    "NeedsAttentionError",
    "OccupancyError",
    "ReportRows",
    "Summary",
    "UsageError",
    "__version__",
    "report",
    "rows",
    "summarize",
]

# Without a handler, Python would print the warnings of a program that has not set up logging.
logging.getLogger("occupancy").addHandler(logging.NullHandler())
