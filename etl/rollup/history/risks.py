"""A risk is a reason to keep a group's row. Flags let a person decide otherwise."""

from enum import Enum


class Risk(Enum):
    """Each has a reason for the operator, and the flags that accept it. With none, nothing does."""

    MISCOUNTED = ("its records kept changing while they were read, so some may be miscounted", "")
    EMPTIED = ("the source has no records there any more", "--force --allow-empty")
    LOST_IN_NEW_INTERVAL = (
        "the source has less there than the rows at the other interval, which would be replaced",
        "--force --allow-loss",
    )
    FEWER_RECORDS = ("the source has fewer records there than the stored rows count", "--force")
    REPLACED_RECORDS = ("a group's records there are not the stored ones, and add up to less", "--force")
    MISSING_FIELD = (
        "the records there lack an amount or a key that the stored rows drew on",
        "--allow-missing-fields",
    )
    TRUNCATED = ("fractions that are now mapped as integers would lower the stored rows", "--allow-truncated")
    PREDECESSORS_ROW = ("a row with no origin, such as the predecessor's, would be deleted", "--force")

    def __init__(self, reason: str, override: str) -> None:
        self.reason = reason
        self.flags = tuple(override.split())

    @property
    def is_loss(self) -> bool:
        """Records are gone, which is what --keep accepts."""
        return self in (Risk.EMPTIED, Risk.FEWER_RECORDS, Risk.REPLACED_RECORDS, Risk.PREDECESSORS_ROW)

    def is_accepted_by(self, flags: list[str]) -> bool:
        return bool(self.flags) and set(self.flags) <= set(flags)
