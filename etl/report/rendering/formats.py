"""A report's format is asked for outright, or follows from its file's name."""

from enum import StrEnum
from pathlib import Path

from etl.errors import UsageError


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    HTML = "html"
    XLSX = "xlsx"


_BY_SUFFIX = {
    **dict.fromkeys([".txt", ".text", ".log", ".out"], Format.TABLE),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], Format.JSON),
    **dict.fromkeys([".html", ".htm"], Format.HTML),
    ".csv": Format.CSV,
    ".xlsx": Format.XLSX,
}
_OTHER_FORMATS = (
    ".xls .xlsm .xlsb .ods .numbers .tsv .pdf .doc .docx .odt .pptx .png .jpg .svg .xml .yaml .yml "
    ".parquet .feather .sqlite .db .gz .zip"
)
_CHOICES = "End the name in .xlsx, .csv, .json, .html or .txt, or give --format."


def choose_format(asked: Format | None, out: Path | None) -> tuple[Format, list[str]]:
    """Return the format, and a warning if the file's name would suggest another."""
    suffix = out.suffix.lower() if out else ""
    named, is_foreign = _BY_SUFFIX.get(suffix), suffix in _OTHER_FORMATS.split()
    if asked:
        misleads = is_foreign or named not in (None, Format.TABLE, asked)
        return asked, [f"{out} holds {asked}, whatever its name says."] if misleads else []
    if is_foreign:
        advice = " For a PDF, print the .html page." if suffix == ".pdf" else ""
        raise UsageError(f"--out {out}: a report cannot be written as {suffix}.", _CHOICES + advice)
    if suffix and not named:
        return Format.TABLE, [f"{out} holds a text table, as {suffix} names no format. {_CHOICES}"]
    return named or Format.TABLE, []
