"""A mapped index is an index of records, with its mapping and the profile that says how to read it."""

from dataclasses import dataclass
from functools import cached_property

from etl.cluster.client import Index
from etl.cluster.indices import read_fields
from etl.fields import DATE_TYPES, NUMBER_TYPES, Fields
from etl.profile import Profile
from etl.profile.filters import fields_in_filter
from etl.profile.lifetime import NANOSECONDS_IN
from etl.profile.value_types import ValueType
from etl.records.time_fields import Fallbacks, TimeField

# Engines refuse a request line over 4 KB.
_LONGEST_FIELD_LIST = 2000


@dataclass(frozen=True)
class MappedIndex:
    index: Index
    profile: Profile
    fields: Fields
    is_built_in: bool
    """A built-in profile describes a whole family of indices, any of which may lack some fields."""

    @classmethod
    def read(cls, index: Index, profile: Profile, is_built_in: bool) -> "MappedIndex":
        filtered = [name for text in profile.filters for name in fields_in_filter(text)]
        # The * brings keyword sub-fields, and shows where a name is an object.
        names = [*profile.lifetime.fields, *profile.value_fields, *filtered]
        wanted = sorted(
            {f"{name}*" for name in names} | {name.partition(".")[0] for name in names if "." in name}
        )
        fields = read_fields(index, wanted if len(",".join(wanted)) < _LONGEST_FIELD_LIST else ["*"])
        return cls(index, profile, fields, is_built_in)

    def may_lack(self, field: str) -> bool:
        return self.is_built_in or self.profile.is_optional(field)

    @property
    def unmapped_fields(self) -> list[str]:
        """The profile reads these fields, and no index maps them."""
        names = dict.fromkeys([*self.profile.lifetime.fields, *self.profile.value_fields])
        return [name for name in names if not self.fields.types(name)]

    def doc_field(self, name: str) -> str:
        """Return the field whose doc values stand for `name`: itself, or its keyword sub-field."""
        return name if self.field_type(name) == ValueType.NUMBER else self.fields.groupable(name) or name

    def field_type(self, name: str) -> ValueType | None:
        if not (types := self.fields.types(name)):
            return None
        return ValueType.NUMBER if types <= NUMBER_TYPES | DATE_TYPES | {"boolean"} else ValueType.TEXT

    def nanoseconds_per_unit(self, field: str) -> int | None:
        """Return the unit of one of the lifetime's fields, or None for a date."""
        lifetime = self.profile.lifetime
        if field in lifetime.duration:
            return NANOSECONDS_IN[lifetime.duration_unit]
        is_date = self.fields.types(field) <= DATE_TYPES
        return None if is_date or not lifetime.time_unit else NANOSECONDS_IN[lifetime.time_unit]

    @cached_property
    def starts(self) -> Fallbacks:
        return self._fallbacks("start")

    @cached_property
    def ends(self) -> Fallbacks:
        return self._fallbacks("end")

    @cached_property
    def durations(self) -> Fallbacks:
        return self._fallbacks("duration")

    def _fallbacks(self, role: str) -> Fallbacks:
        still_open = self.profile.lifetime.still_open if role == "end" else None
        return Fallbacks(
            tuple(
                TimeField(name, role, frozenset(types), self.nanoseconds_per_unit(name), still_open)
                for name in getattr(self.profile.lifetime, role)
                if (types := self.fields.types(name))
            )
        )
