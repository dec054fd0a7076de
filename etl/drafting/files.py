"""A draft samples the head of files, which it reads as `collect records` will."""

import random
from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice

from etl.documents import flatten
from etl.drafting.quantities import numbers_in
from etl.errors import OccupancyError
from etl.records.sample import MOST_FIELDS, SAMPLE_SIZE, Sample, Value, any_repeated, can_be_written
from etl.sources.files import name_of, require_files
from etl.sources.records.files import open_records

MOST_DOCUMENTS = 50_000
_MOST_VALUES = 1_500_000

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

    def repeat(self, names: Sequence[str]) -> bool:
        return any_repeated(tuple(document.get(name, ()) for name in names) for document in self._documents)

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
        filled = frozenset(name for document in documents for name in document if name)
        names = sorted(filter(can_be_written, filled))
        columns, types = {}, {}
        for name in names[:MOST_FIELDS]:
            column = [document.get(name, ()) for document in documents]
            column = numbers_in(column, self._separator) or column
            if kinds := {type(value) for values in column for value in values}:
                columns[name] = column
                types[name] = ["long" if kinds == {int} else "double" if kinds <= {int, float} else "keyword"]
        return Sample(len(documents), len(self._documents), columns, types, unnameable=filled - set(names))
