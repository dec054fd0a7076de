"""The ledger is the record of what was issued. Each folder of statements has it, as one JSON file.

It holds that folder's issue and those that it was made against, so the newest folder alone knows all that
has been billed. Its format is stored by users: add to it, and change nothing.
"""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import orjson

from etl.errors import UsageError
from etl.ranges import Range, union
from etl.report.asking.names import list_some
from etl.statement.lines import Line

FILE = "issued.json"
FORMAT = 1
OPEN_FOR = 366 * 86400
"""A month is compared with the summaries until so much later time is billed. Then its books are closed."""
_LARGEST_FILE = 500_000_000


@dataclass(frozen=True)
class Month:
    """This is a month, or a part of one, as the summaries had it when it was billed."""

    span: Range
    recorded: list[Range]
    """This time had rows."""
    longest_bin: int
    resources: list[str]
    """These were charged for, or would have been shown as having no rate."""


@dataclass(frozen=True)
class Issue:
    """An issue is the statements of one folder."""

    id: str
    name: str
    """It names the period, such as 2026-03."""
    made: int
    months: list[Month]
    """They were billed for the first time. Lines of any other time are adjustments."""
    lines: list[Line]


@dataclass(frozen=True)
class Ledger:
    basis: dict[str, str]
    """These options, by name, must be the same for statements to be compared."""
    issues: list[Issue]
    format: int = FORMAT

    @property
    def months(self) -> list[Month]:
        return sorted((month for issue in self.issues for month in issue.months), key=lambda own: own.span)

    @property
    def billed(self) -> list[Range]:
        return union(month.span for month in self.months)

    def open_since(self, billed_until: int) -> int:
        """Return the end of the last month whose books are closed, once that later time is billed too."""
        latest = max([billed_until, *(run.end for run in self.billed)])
        return max((own.span.end for own in self.months if own.span.end < latest - OPEN_FOR), default=0)

    def with_issue(self, new: Issue, basis: dict[str, str]) -> "Ledger":
        """Add an issue, and leave out the lines of the months that it closes."""
        since = self.open_since(new.months[-1].span.end if new.months else 0)
        issues = [
            replace(
                issue,
                months=[own if own.span.end > since else replace(own, recorded=[]) for own in issue.months],
                lines=[line for line in issue.lines if line.item.span.end > since],
            )
            for issue in self.issues
        ]
        return Ledger(basis, [*issues, new])

    def encoded(self) -> bytes:
        return orjson.dumps(self, default=list)


def read_ledger(folders: Sequence[Path]) -> Ledger:
    """Join what some folders of statements record. A folder of such folders stands for them all."""
    issues: dict[str, tuple[Issue, Path]] = {}
    basis: dict[str, str] = {}
    for file in (file for folder in folders for file in _files_in(folder.expanduser())):
        ledger = _read(file)
        require_same_basis(ledger.basis, basis or ledger.basis, f"{file.parent} was issued", "the others")
        basis = ledger.basis if ledger.basis.get("currency") or not basis else basis
        for issue in ledger.issues:
            # Later folders lack the lines of closed months, and the issue's own folder is the one to name.
            if issue.id not in issues or issue is ledger.issues[-1]:
                issues[issue.id] = issue, file.parent
    months = sorted((month.span, folder) for issue, folder in issues.values() for month in issue.months)
    for (span, folder), (following, other) in itertools.pairwise(months):
        if span.overlap(following):
            raise UsageError(
                f"--against: {folder} and {other} bill the same time twice.",
                "Name only what was sent out, and move any draft elsewhere.",
            )
    return Ledger(basis, sorted((issue for issue, _ in issues.values()), key=lambda issue: issue.made))


def about_neighbours(out: Path, against: Sequence[Path], ledger: Ledger) -> Iterator[str]:
    """Judge the like statements beside a new folder, which its ledger does not know.

    Two that follow the same statements, and know nothing of each other, would each carry the same changes.
    """
    if (home := out.resolve().parent) in (folder.expanduser().resolve() for folder in against):
        return
    known, unknown = {issue.id for issue in ledger.issues}, []
    for file in _inner_files(home):
        with contextlib.suppress(UsageError):
            other = _read(file)
            require_same_basis(other.basis, ledger.basis, "", "")
            if (ids := {issue.id for issue in other.issues}) - known:
                unknown.append((file.parent.name, bool(ids & known)))
    if rivals := [name for name, follows in unknown if follows]:
        raise UsageError(
            f"--against leaves out {list_some(rivals)} in {out.parent}, which may bill the same.",
            f"Give --against {out.parent}. Move any draft that was not sent out of that folder.",
        )
    if unknown:
        yield (
            f"{out.parent} also has {list_some(name for name, _ in unknown)}, which --against does not name. "
            "What has changed there is not carried, and time that is billed there may be billed again."
        )


def require_same_basis(earlier: dict[str, str], basis: dict[str, str], subject: str, others: str) -> None:
    for name, value in basis.items():
        was = earlier.get(name, value)
        # A currency may be named late.
        if was != value and (name != "currency" or (was and value)):
            raise UsageError(
                f"--against: {subject} with {_given(name, was)}, and {others} with {_given(name, value)}.",
                "Statements can be compared only if those are the same.",
            )


def _given(name: str, value: str) -> str:
    return f'--{name} "{value}"' if value else f"no --{name}"


def _files_in(folder: Path) -> Iterator[Path]:
    if not (files := [folder / FILE] if (folder / FILE).is_file() else _inner_files(folder)):
        raise UsageError(
            f"--against {folder} " + (f"has no {FILE}." if folder.is_dir() else "is not a folder."),
            "Name the --out of earlier statements, or the folder of them all. The first need no --against.",
        )
    yield from files


def _inner_files(folder: Path) -> list[Path]:
    # A hidden folder is one that is being written, or whose run was killed.
    return [file for file in sorted(folder.glob(f"*/{FILE}")) if not file.parent.name.startswith(".")]


def _read(file: Path) -> Ledger:
    from pydantic import TypeAdapter, ValidationError

    try:
        if file.stat().st_size > _LARGEST_FILE:
            raise UsageError(f"{file} is larger than {_LARGEST_FILE // 10**6} MB.")
        ledger = TypeAdapter(Ledger).validate_json(file.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}.") from None
    except ValidationError:
        raise UsageError(
            f"{file} is damaged, or is not a record of statements.", "Restore it from a backup."
        ) from None
    if ledger.format > FORMAT:
        raise UsageError(f"{file} was written by a later version.", "Upgrade occupancy.")
    return ledger
