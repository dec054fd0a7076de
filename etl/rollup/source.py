"""A profile together with the mapping of the index that it will read."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from etl.cluster.client import Index
from etl.cluster.fields import DATE_TYPES, INTEGER_TYPES, NUMBER_TYPES, Fields, read_fields
from etl.errors import OccupancyError
from etl.log import log
from etl.profile import Profile
from etl.profile.expression import Expression, Field
from etl.profile.filters import fields_in_filter
from etl.profile.lifetime import NANOSECONDS_IN
from etl.profile.value_types import ValueType, type_of
from etl.rollup import lifetimes, mapping_checks, record_checks
from etl.rollup.time_fields import Fallbacks, TimeField
from etl.window import Window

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
        filtered = [name for text in profile.filters for name in fields_in_filter(text)]
        # The * brings keyword sub-fields, and shows where a name is an object.
        names = [*profile.lifetime.fields, *profile.value_fields, *filtered]
        wanted = sorted(
            {f"{name}*" for name in names} | {name.partition(".")[0] for name in names if "." in name}
        )
        fields = read_fields(index, wanted if len(",".join(wanted)) < _LONGEST_FIELD_LIST else ["*"])
        return cls(index, profile, fields, is_built_in)

    @classmethod
    def checked(
        cls, index: Index, profile: Profile, is_built_in: bool, window: Window | None = None
    ) -> "Source":
        """Raises the first fault, and logs the warnings. A `window` in 1970 allows records of that year."""
        source = cls.read(index, profile, is_built_in)
        if faults := source.faults(window):
            raise faults[0]
        for warning in source.warnings(window):
            log.warning("%s", warning)
        return source

    def faults(self, window: Window | None = None) -> list[OccupancyError]:
        """What would make a run fail or give nonsense."""
        return mapping_checks.faults(self) or record_checks.faults(self, window)

    def warnings(self, window: Window | None = None) -> list[str]:
        """Without a `window`, only those that the mapping shows. With one, there must be no faults."""
        return [*mapping_checks.warnings(self), *(record_checks.warnings(self, window) if window else ())]

    @property
    def truncated_fields(self) -> list[str]:
        """The fractions that the engine has cut to whole numbers."""
        return [field for field in self.profile.fraction_fields if self.fields.types(field) & INTEGER_TYPES]

    def truncation(self) -> str | None:
        if not (cut := self.truncated_fields):
            return None
        where = sorted({name for field in cut for name in self.fields.indices_with(field, INTEGER_TYPES)})
        return (
            f"{', '.join(where[:3])}{' and others' if where[3:] else ''} maps these fractions as integers, "
            f"which truncates them (0.9 becomes 0): {', '.join(cut)}.\n"
            "Reindex with them mapped as float (the documents keep the true values), then summarize again."
        )

    def may_lack(self, field: str) -> bool:
        return self.is_built_in or self.profile.is_optional(field)

    @property
    def unmapped_fields(self) -> list[str]:
        """The fields that the profile reads and no index maps."""
        names = dict.fromkeys([*self.profile.lifetime.fields, *self.profile.value_fields])
        return [name for name in names if not self.fields.types(name)]

    def fields_without_values(self, names: Iterable[str], window: Window, now: float) -> list[str]:
        """Those that no record of the window has; none if the window has no records."""
        if not (asked := list(names)):
            return []
        having = {
            str(n): {"filter": {"exists": {"field": self.doc_field(name)}}} for n, name in enumerate(asked)
        }
        query = lifetimes.records_in(self, window, now, with_earlier_open=False).to_dict()
        answer = self.index.search({"size": 0, "track_total_hits": 1, "query": query, "aggs": having})
        if not answer["hits"]["total"]["value"]:
            return []
        return [name for n, name in enumerate(asked) if not answer["aggregations"][str(n)]["doc_count"]]

    def doc_field(self, name: str) -> str:
        """The field whose doc values stand for `name`: itself, or its keyword sub-field."""
        return name if self.field_type(name) == ValueType.NUMBER else self.fields.groupable(name) or name

    def field_type(self, name: str) -> ValueType | None:
        if not (types := self.fields.types(name)):
            return None
        return ValueType.NUMBER if types <= NUMBER_TYPES | DATE_TYPES | {"boolean"} else ValueType.TEXT

    def type_of(self, expression: Expression) -> ValueType | None:
        """None if it comes only from unmapped fields, and so is always absent."""
        return type_of(expression, self.field_type)

    @property
    def key_fields(self) -> list[str]:
        """The field to group by, for each of the profile's `group_by` that is not computed."""
        keys = (self.profile.key_expressions[key] for key in self.profile.group_by)
        return [self.fields.groupable(key.name) or key.name for key in keys if isinstance(key, Field)]

    def nanoseconds_per_unit(self, field: str) -> int | None:
        """Of one of the lifetime's fields; None for a date."""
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
        return Fallbacks(
            tuple(
                TimeField(name, role, frozenset(types), self.nanoseconds_per_unit(name))
                for name in getattr(self.profile.lifetime, role)
                if (types := self.fields.types(name))
            )
        )
