"""A form is what the user says about saved files, where they do not say it themselves."""

import re
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import NamedTuple

from etl.errors import UsageError
from etl.sources.slurm.record import KNOWN_COLUMNS, column_key
from etl.text import closest
from etl.zones import parse_zone

MOST_COLUMNS = 500
LONGEST_DELIMITER = 100

# The columns of sacct 22.05 and 24.11, and two of older versions, by their width without --parsable2.
_TITLES_BY_WIDTH = {
    6: "GID QOSRAW UID",
    7: "AssocID",
    8: "ExitCode FailedNode MaxPages NNodes NTasks ReqCPUS ReqNodes ReservationId Restarts",
    9: "Group Layout User",
    10: "Account AllocCPUS AllocNodes AllocTRES AveCPU AveCPUFreq AvePages AveRSS AveVMSize Cluster CPUTime "
    "CPUTimeRAW Elapsed ElapsedRaw JobName Licenses MaxRSS MaxRSSNode MaxRSSTask MaxVMSize MinCPU MinCPUNode "
    "MinCPUTask NCPUS Partition Planned PlannedCPU Priority QOS QOSREQ ReqCPUFreq ReqMem ReqTRES Reserved "
    "ResvCPU ResvCPURAW State Suspended SystemCPU Timelimit TimelimitRaw TotalCPU UserCPU WCKey WCKeyID",
    12: "AllocGRES JobID JobIDRaw MaxDiskRead MaxDiskWrite MaxPagesNode McsLabel ReqGRES",
    13: "PlannedCPURAW ReqCPUFreqGov ReqCPUFreqMax ReqCPUFreqMin",
    14: "AveDiskRead AveDiskWrite Comment ConsumedEnergy Extra MaxPagesTask MaxVMSizeNode MaxVMSizeTask "
    "SLUID TRESUsageInAve TRESUsageInMax TRESUsageInMin TRESUsageInTot",
    15: "AdminComment DerivedExitCode MaxDiskReadNode MaxDiskReadTask NodeList SystemComment TRESUsageOutAve "
    "TRESUsageOutMax TRESUsageOutMin TRESUsageOutTot",
    16: "BlockID MaxDiskWriteNode MaxDiskWriteTask",
    17: "ConsumedEnergyRaw",
    18: "TRESUsageInMaxNode TRESUsageInMaxTask TRESUsageInMinNode TRESUsageInMinTask",
    19: "Constraints Container Eligible End Flags Start Submit TRESUsageOutMaxNode TRESUsageOutMaxTask "
    "TRESUsageOutMinNode TRESUsageOutMinTask",
    20: "Reservation StdErr StdIn StdOut SubmitLine WorkDir",
    21: "DBIndex",
    22: "Reason",
}
_WIDTHS = {column_key(title): width for width, titles in _TITLES_BY_WIDTH.items() for title in titles.split()}
_USUAL_WIDTH = 10
_COLUMN = re.compile(r"([\w-]*)(?:%-?([1-9]\d{0,3}))?", re.A)
_DAY_FIRST = {"dmy": True, "mdy": False}


class SacctField(NamedTuple):
    title: str
    width: int
    """The column is so wide in fixed-width output."""


@dataclass(frozen=True)
class Form:
    zone: tzinfo = UTC
    columns: tuple[SacctField, ...] = ()
    delimiter: str | None = None
    day_first: bool | None = None


def parse_form(
    zone: str | None = None,
    columns: str | None = None,
    delimiter: str | None = None,
    date_order: str | None = None,
) -> Form:
    """Make a form of the options, as they were typed."""
    return Form(
        parse_zone(zone or "UTC"),
        _parse_columns(columns) if columns else (),
        _parse_delimiter(delimiter) if delimiter else None,
        _parse_date_order(date_order) if date_order else None,
    )


def _parse_columns(text: str) -> tuple[SacctField, ...]:
    """Read what sacct's --format takes, or a header line pasted from another file."""
    words = re.split(r"\s*[,|;]\s*|\s+", text.strip(" \t\r\n,|;"))
    if len(words) > MOST_COLUMNS:
        raise UsageError(f"--columns names {len(words):,} columns; the limit is {MOST_COLUMNS}.")
    return tuple(map(_parse_column, words))


def _parse_column(word: str) -> SacctField:
    found = _COLUMN.fullmatch(word)
    if not found:
        raise UsageError(f'--columns: "{word[:60]}" is not a column such as Account or Account%20.')
    title, key = found[1], column_key(found[1])
    # A column that is misspelt or abbreviated would be skipped, and its amounts lost without a word.
    if key and key not in _WIDTHS and key not in KNOWN_COLUMNS:
        longer = (known for known in KNOWN_COLUMNS.values() if column_key(known).startswith(key))
        if meant := next(longer, None) or closest(key, KNOWN_COLUMNS.values(), 0.8):
            raise UsageError(
                f'--columns: sacct has no column "{title}". Did you mean "{meant}"?',
                'Write each name in full, or "-" for a column that is to be skipped.',
            )
    return SacctField(title, int(found[2]) if found[2] else _WIDTHS.get(key, _USUAL_WIDTH))


def _parse_delimiter(text: str) -> str:
    if len(text) > LONGEST_DELIMITER or "\n" in text or "\r" in text:
        raise UsageError(f"--delimiter may have {LONGEST_DELIMITER} characters, and no line break.")
    return "\t" if text.lower() in ("\\t", "tab") else text


def _parse_date_order(text: str) -> bool:
    letters = "".join(dict.fromkeys(filter(str.isalpha, text.lower())))
    if letters not in _DAY_FIRST:
        raise UsageError(f'--date-order "{text[:60]}" is neither dmy nor mdy.')
    return _DAY_FIRST[letters]
