"""Fields say how an index maps each name, as `_field_caps` tells any role that may read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from etl.documents import Json

DATE_TYPES = frozenset({"date", "date_nanos"})
INTEGER_TYPES = frozenset({"byte", "short", "integer", "long", "unsigned_long"})
NUMBER_TYPES = INTEGER_TYPES | {"half_float", "float", "double", "scaled_float"}
COARSE_TYPES = frozenset({"float", "half_float"})
"""These keep 24 bits or fewer, which makes epoch seconds right to two minutes at best."""
FLAT_TYPES = frozenset({"flattened", "flat_object"})
STRING_TYPES = frozenset({"keyword", "constant_keyword", "wildcard"})
# The values of one key must be of one family across a pattern's indices.
_KEY_FAMILIES = (STRING_TYPES, INTEGER_TYPES, frozenset({"boolean"}), frozenset({"ip"}))


@dataclass(frozen=True)
class Fields:
    indices: tuple[str, ...]
    capabilities: dict[str, dict[str, Json]]

    def types(self, name: str) -> set[str]:
        """Return the field's types, which are none if no index maps it."""
        return set(self.capabilities.get(name, {})) - {"unmapped"}

    def indices_with(self, name: str, types: Iterable[str] | None = None) -> set[str]:
        found = self.capabilities.get(name, {})
        wanted = self.types(name) if types is None else set(types) & set(found)
        return {index for kind in wanted for index in found[kind].get("indices") or self.indices}

    def has_doc_values(self, name: str) -> bool:
        return all(self.capabilities[name][kind]["aggregatable"] for kind in self.types(name))

    def is_searchable(self, name: str) -> bool:
        return all(self.capabilities[name][kind]["searchable"] for kind in self.types(name))

    def describe(self, name: str) -> str:
        """Describe a field's mapping, as "text" or as "keyword in a; text in b"."""
        kinds = sorted(self.types(name))
        if len(kinds) < 2:
            return (
                f"{kinds[0]}{'' if self.has_doc_values(name) else ', no doc values'}" if kinds else "nothing"
            )
        return "; ".join(f"{kind} in {min(self.indices_with(name, [kind]))}" for kind in kinds)

    def parent_of_type(self, name: str, types: Collection[str]) -> str | None:
        """Return the outermost of the objects around a field that some index maps as one of `types`."""
        steps = name.split(".")
        parents = (".".join(steps[:count]) for count in range(1, len(steps)))
        return next((parent for parent in parents if self.types(parent).intersection(types)), None)

    def groupable(self, key: str) -> str | None:
        """Return the key or its keyword sub-field, whichever every index that has the key can group by."""
        subfields = sorted(name for name in self.capabilities if name.rpartition(".")[0] == key)
        is_object = bool(self.types(key) & {"object", "nested"})
        for name in [key, f"{key}.keyword", *subfields]:
            types = self.types(name)
            is_one_family = any(types <= family for family in _KEY_FAMILIES)
            is_everywhere = self.indices_with(name) >= self.indices_with(key)
            if types and is_one_family and is_everywhere and self.has_doc_values(name) and not is_object:
                return name
        return None
