"""A plan says how a draft will read the documents, and what it had to guess for that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from etl.records.sample import Sample, Value


class Documents(Protocol):
    """The documents are those of an index, or of files."""

    @property
    def name(self) -> str: ...

    @property
    def sample(self) -> Sample: ...

    def having(self, name: str, values: Collection[Value], time: str) -> Sample:
        """Return documents in which a field has one of the values. A sample seldom has two of one thing."""

    def repeat(self, names: Sequence[str]) -> bool | None:
        """Say whether two documents agree in some fields. Return None if too few were read to tell."""


class Question(NamedTuple):
    doubt: str
    """This is a whole sentence."""
    guess: str
    """This is a clause, which says what the draft does meanwhile."""
    flags: str

    def __str__(self) -> str:
        return f"{self.doubt} The draft guesses that {self.guess}. Answer with {self.flags}."


@dataclass
class Plan:
    reading: dict[str, str | list[str]] = field(default_factory=dict)
    """These settings read the times. They go under `[collect]` if the documents are collected."""
    is_collected: bool = False
    are_samples: bool = False
    required: str | None = None
    """A document that lacks this field is of another kind."""
    identity: list[str] | None = None
    running: str | None = None
    offered_running: str | None = None
    """The profile has this as a comment."""
    still_open: str | None = None
    lengths: list[float] = field(default_factory=list)
    """The sampled lifetimes last so many seconds."""
    taken: set[str] = field(default_factory=set)
    """These fields are neither keys nor amounts."""
    notes: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def ask(self, doubt: str, guess: str, flags: str) -> None:
        self.questions.append(Question(doubt, guess, flags))


_MOST_VALUES = 100


def relatives(documents: Documents, identity: Sequence[str], time: str) -> Sample:
    """Return the documents that share the first part of an identity with some of the sampled ones."""
    if not identity:
        return documents.sample
    name = identity[0]
    values = list(dict.fromkeys(value for value in documents.sample.firsts(name) if value is not None))
    return documents.having(name, values[:_MOST_VALUES], time)
