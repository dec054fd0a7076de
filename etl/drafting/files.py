"""A draft samples the head of files, which it reads as `collect records` will."""

import random
from collections.abc import Collection, Generator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import islice

from etl.documents import flatten
from etl.errors import OccupancyError
from etl.records.sample import MOST_FIELDS, SAMPLE_SIZE, Column, Sample, Value, can_be_written
from etl.sources.files import name_of, require_files
from etl.sources.records.files import open_records
from etl.sources.records.spelling import Spelling

MOST_DOCUMENTS = 50_000
_MOST_VALUES = 1_500_000
_LEAST_SHARE_OF_NUMBERS = 0.95

_Document = dict[str, tuple[Value, ...]]


class Files:
    def __init__(self, paths: Sequence[str]) -> None:
        require_files(paths)
        self.name = name_of(paths[0]) + (" and the other files" if paths[1:] else "")
        self._separator = ","
        self._documents: list[_Document] = []
        for path in paths:
            with closing(self._head(path, _MOST_VALUES // len(paths))) as head:
                self._documents += islice(head, -(-MOST_DOCUMENTS // len(paths)))
        if not self._documents:
            raise OccupancyError(f"{self.name} has no records to draft a profile from.", "Check --file.")

    @cached_property
    def sample(self) -> Sample:
        return self._sample_of(self._drawn)

    def having(self, name: str, values: Collection[Value], time: str) -> Sample:
        if len(self._drawn) == len(self._documents):
            return self.sample
        pairs = zip(self._drawn, self.sample.firsts(name), strict=True)
        as_written = {document[name][0] for document, value in pairs if value in values}
        found = (document for document in self._documents if as_written.intersection(document.get(name, ())))
        return self._sample_of(list(islice(found, SAMPLE_SIZE)))

    @cached_property
    def _drawn(self) -> list[_Document]:
        return random.Random(1).sample(self._documents, min(SAMPLE_SIZE, len(self._documents)))

    def _head(self, path: str, room: int) -> Generator[_Document, None, None]:
        # The collection reports the lines that it cannot use.
        with open_records(path, lambda _line, _reason: None) as file:
            self._separator = file.separator
            for _, document in file.documents:
                flat = {name: tuple(values) for name, values in flatten(document).items() if values != [""]}
                yield flat
                if (room := room - len(flat)) < 0:
                    return

    def _sample_of(self, documents: list[_Document]) -> Sample:
        names = sorted(filter(can_be_written, {name for document in documents for name in document}))
        columns, types = {}, {}
        for name in names[:MOST_FIELDS]:
            column = [document.get(name, ()) for document in documents]
            column = self._as_numbers(column) or column
            if kinds := {type(value) for values in column for value in values}:
                columns[name] = column
                types[name] = ["long" if kinds == {int} else "double" if kinds <= {int, float} else "keyword"]
        return Sample(len(documents), len(self._documents), columns, types)

    def _as_numbers(self, column: Column) -> Column | None:
        spelling = Spelling(separator=self._separator)
        written = {value for values in column for value in values}
        if any(
            isinstance(value, bool) or str(value).lower() in ("true", "false", "yes", "no", "y", "n")
            for value in written
        ):
            return None
        numbers: dict[Value, float | None] = {}
        # The first round shows how the file writes its numbers.
        for _ in range(2):
            for value in written - numbers.keys():
                with suppress(ValueError):
                    numbers[value] = spelling.number(value)
            spelling.settle()
        cells = [value for values in column for value in values if numbers.get(value, 0) is not None]
        if sum(value in numbers for value in cells) < _LEAST_SHARE_OF_NUMBERS * len(cells):
            return None
        return [
            tuple(found for value in values if (found := numbers.get(value)) is not None) for values in column
        ]
