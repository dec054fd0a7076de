"""A folder of statements appears whole or not at all, and is never written over."""

import contextlib
import hashlib
import os
import re
import shutil
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from etl.errors import MissingExtraError, OccupancyError, UsageError
from etl.log import log
from etl.report.periods import describe_range
from etl.report.rendering.records import write_records_as_csv
from etl.report.rendering.workbook import open_workbook, write_facts, write_sheet
from etl.report.totalling.sums import Group
from etl.statement import ledger
from etl.statement.page import page_maker
from etl.statement.statements import Billing
from etl.statement.summary import MONEY, Table, lines_table, summary_table

_LONGEST_NAME = 50
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def require_unused(folder: Path) -> None:
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(
            f"{folder} exists already, and what was issued is never overwritten.",
            f"Give --out a new folder. To see what has changed since, use --against {folder} with no --out.",
        )


def write_folder(billing: Billing, folder: Path) -> None:
    files = file_names([statement.payer for statement in billing.statements])
    tables = {"summary": summary_table(billing, files), "lines": lines_table(billing)}
    page = page_maker(billing)
    with _appearing_as(folder) as draft:
        for statement in billing.statements:
            with (draft / files[statement.payer]).open("x", encoding="utf-8") as out:
                out.write(page(statement))
        for name, table in tables.items():
            # Excel reads a file as UTF-8 only if it starts with a byte order mark.
            with (draft / f"{name}.csv").open("x", encoding="utf-8-sig", newline="") as out:
                write_records_as_csv(table.names, table.records, MONEY, out)
        _write_workbook(billing, tables, draft / "summary.xlsx")
        (draft / ledger.FILE).write_bytes(billing.ledger.encoded())


def file_names(payers: Sequence[Group]) -> dict[Group, str]:
    """Name each payer's page in letters and digits. Names that some system would confuse get a hash."""

    def plain(payer: Group) -> str:
        text, encoding = unicodedata.normalize("NFKC", " ".join(payer)), sys.getfilesystemencoding()
        words = re.findall(r"[^\W_]+", text.encode(encoding, "replace").decode(encoding))
        return "-".join(words)[:_LONGEST_NAME]

    def folded(name: str) -> str:
        return unicodedata.normalize("NFKC", name.upper().casefold())

    names = {payer: plain(payer) for payer in payers}
    counts = Counter(map(folded, names.values()))
    for payer, name in names.items():
        if not name or counts[folded(name)] > 1 or _WINDOWS_DEVICES.fullmatch(folded(name)):
            # No plain name has an underscore.
            names[payer] = f"{name}_{hashlib.sha256(ascii(payer).encode()).hexdigest()[:10]}"
    return {payer: f"{name}.html" for payer, name in names.items()}


@contextlib.contextmanager
def _appearing_as(folder: Path) -> Iterator[Path]:
    target = folder.resolve()
    draft = target.with_name(f".occupancy-{os.urandom(6).hex()}.part")
    try:
        draft.mkdir(parents=True)
        if target.is_dir():
            shutil.copymode(target, draft)
        yield draft
        # This replaces only an empty folder, so of two runs at once, one fails.
        draft.rename(target)
    except OSError as error:
        raise OccupancyError(
            f"cannot write {folder}: {error.strerror}.",
            "Nothing was issued. Give --out a new folder, in a place that has space and is yours to write.",
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _write_workbook(billing: Billing, tables: dict[str, Table], path: Path) -> None:
    report = billing.report
    facts = {
        "Period": describe_range(report.span, report.zone),
        "Time zone": str(report.zone),
        "Where": report.where,
        "Index": report.rows.store.name,
    }
    formats = dict.fromkeys([*MONEY, "quantity"], "#,##0.00")
    try:
        with open_workbook(path.write_bytes) as book:
            for name, table in tables.items():
                write_sheet(book, name.title(), table.names, table.records, formats, 1 + len(billing.by))
            write_facts(book, facts, report.notes)
    except MissingExtraError:
        log.info('There is no workbook, since that needs the "xlsx" extra.')
