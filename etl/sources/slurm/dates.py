"""Dates such as 02.03.2026, which a spreadsheet leaves. One file has one order of day and month."""

import re

_NUMERIC = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4})(?!\d),?(.*)", re.A)
_MONTHS = 12


class DateOrder:
    """Learns from the dates that can be read in only one way. `settle` applies that to the others."""

    def __init__(self, day_first: bool | None = None) -> None:
        self.is_settled = day_first is not None
        self._day_first = day_first
        self._evidence: set[bool] = set()

    def refutes(self, day_first: bool) -> bool:
        """Say whether every date that shows its order has the other one."""
        return self._evidence == {not day_first}

    @staticmethod
    def occurs_in(text: str) -> bool:
        return bool(_NUMERIC.search(text))

    def learn(self, text: str) -> None:
        if found := _NUMERIC.fullmatch(text):
            self._only_order(int(found[1]), int(found[3]))

    def settle(self) -> None:
        self.is_settled = True
        if len(self._evidence) == 1:
            (self._day_first,) = self._evidence

    def year_first(self, text: str) -> str:
        """`text` with its date as in 2026-03-02. Other spellings come back as they are."""
        found = _NUMERIC.fullmatch(text)
        if not found:
            return text
        first, second = int(found[1]), int(found[3])
        day_first = self._only_order(first, second) if self._day_first is None else self._day_first
        if day_first is None and first != second:
            reason = "its dates disagree on" if len(self._evidence) > 1 else "no date in it shows"
            raise ValueError(
                f"is ambiguous in this file: {reason} whether the day or the month comes first; "
                "give --date-order dmy or mdy"
            )
        day, month = (first, second) if day_first else (second, first)
        return f"{found[4]}-{month:02}-{day:02}{found[5]}"

    def _only_order(self, first: int, second: int) -> bool | None:
        if (first > _MONTHS) == (second > _MONTHS):
            return None
        self._evidence.add(first > _MONTHS)
        return first > _MONTHS
