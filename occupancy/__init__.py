"""Occupancy as a library. The code is in `etl`; only the names listed here are promised to stay."""

from etl import __version__
from etl.errors import OccupancyError, UsageError

__all__ = ["OccupancyError", "UsageError", "__version__"]
