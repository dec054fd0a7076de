"""A profile checked against the mapping of the index that it will read."""

import difflib
from dataclasses import dataclass

from etl.cluster.client import Index
from etl.cluster.fields import DATE_TYPES, INTEGER_TYPES, NUMBER_TYPES, Fields, read_fields
from etl.cluster.queries import UNKNOWN
from etl.errors import OccupancyError, UsageError
from etl.log import log
from etl.profile import Profile

# Engines refuse a request line over 4 KB.
_LONGEST_FIELD_LIST = 2000


@dataclass(frozen=True)
class Source:
    index: Index
    profile: Profile
    fields: Fields
    is_built_in: bool
    """A built-in profile describes a whole family of indices, any of which may lack some fields."""

    @classmethod
    def read(cls, index: Index, profile: Profile, is_built_in: bool) -> "Source":
        wanted = [profile.start, profile.end, *profile.number_fields, *profile.group_by]
        wanted += [f"{key}.*" for key in profile.group_by]
        fields = read_fields(index, wanted if len(",".join(wanted)) < _LONGEST_FIELD_LIST else ["*"])
        return cls(index, profile, fields, is_built_in)

    @classmethod
    def checked(cls, index: Index, profile: Profile, is_built_in: bool) -> "Source":
        """Raises the first fault, and logs the warnings."""
        source = cls.read(index, profile, is_built_in)
        if faults := source.faults():
            raise faults[0]
        for warning in source.warnings():
            log.warning("%s", warning)
        return source

    @property
    def key_fields(self) -> list[str]:
        """The field to group by, for each of the profile's `group_by`."""
        return [self.fields.groupable(key) or key for key in self.profile.group_by]

    def faults(self) -> list[OccupancyError]:
        """What would make a run fail or give nonsense."""
        found = [
            *(self._time_fault(role) for role in ("start", "end")),
            *map(self._key_fault, self.profile.group_by),
            *map(self._number_fault, self.profile.number_fields),
        ]
        return [fault for fault in found if fault]

    def warnings(self) -> list[str]:
        name = self.index.name
        if self.is_built_in:
            keys = [key for key in self.profile.group_by if not self.fields.types(key)]
            return [f'{name} has no field "{key}", so every row has {key} = {UNKNOWN}.' for key in keys]
        return [
            f'{name} has no field "{field}", so it counts as 0.{self._suggest(field)}'
            for field in self.profile.number_fields
            if not self.fields.types(field)
        ]

    def truncation(self) -> str | None:
        """Says which fractions the engine has cut to whole numbers, if any."""
        cut = [field for field in self.profile.fraction_fields if self.fields.types(field) & INTEGER_TYPES]
        if not cut:
            return None
        where = sorted({name for field in cut for name in self.fields.indices_with(field, INTEGER_TYPES)})
        return (
            f"{', '.join(where[:3])}{' and others' if where[3:] else ''} maps these fractions as integers, "
            f"which truncates them (0.9 becomes 0): {', '.join(cut)}.\n"
            "Reindex with them mapped as float (the documents keep the true values), then summarize again."
        )

    def _time_fault(self, role: str) -> OccupancyError | None:
        field = getattr(self.profile, role)
        types = self.fields.types(field)
        if types and types <= DATE_TYPES and self.fields.has_doc_values(field):
            return None
        cause = f'{self.index.name} has no date field "{field}" (found: {self.fields.describe(field)}).'
        if types:
            return OccupancyError(
                cause, f"Reindex it as a date, or name another field as `{role}` in a profile."
            )
        kind = OccupancyError if self.is_built_in else UsageError
        return kind(
            cause + self._suggest(field), f"Check -i and --profile, or name another field as `{role}`."
        )

    def _key_fault(self, key: str) -> OccupancyError | None:
        if self.fields.groupable(key) or (self.is_built_in and not self.fields.types(key)):
            return None
        if not self.fields.types(key):
            return UsageError(
                f'{self.index.name} has no field "{key}" to group by.{self._suggest(key)}',
                "Correct `group_by` in the profile.",
            )
        return OccupancyError(
            f'{self.index.name} cannot be grouped by "{key}" (found: {self.fields.describe(key)}).',
            "Every index must map it alike: as keyword, as text with a keyword sub-field, or as an integer.",
        )

    def _number_fault(self, field: str) -> OccupancyError | None:
        if self.fields.types(field) <= NUMBER_TYPES and self.fields.has_doc_values(field):
            return None
        return OccupancyError(
            f'{self.index.name} has no numeric field "{field}" (found: {self.fields.describe(field)}).',
            "Reindex it as a number, or name another field in a profile.",
        )

    def _suggest(self, field: str) -> str:
        known = {name.lower(): name for name in read_fields(self.index).capabilities}
        close = difflib.get_close_matches(field.lower(), known, n=1, cutoff=0.8)
        return f' Did you mean "{known[close[0]]}"?' if close else ""
