"""Occupancy as a library. The code is in `etl`; only the names listed here are promised to stay."""

import logging

from etl import __version__
from etl.errors import OccupancyError, UsageError
from etl.report.api import ReportRows, report
from etl.rollup.api import NeedsAttentionError, Summary, rows, summarize
from etl.site.api import run
from etl.site.steps import Step

__all__ = [
    "NeedsAttentionError",
    "OccupancyError",
    "ReportRows",
    "Step",
    "Summary",
    "UsageError",
    "__version__",
    "report",
    "rows",
    "run",
    "summarize",
]

# Without a handler, Python would print the warnings of a program that has not set up logging.
logging.getLogger("occupancy").addHandler(logging.NullHandler())
