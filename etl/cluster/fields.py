"""How an index maps its fields. `_field_caps` needs only the right to read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from etl.cluster.client import Index, Json
from etl.cluster.errors import ClusterError, MissingIndexError, PartialAnswerError, describe
from etl.cluster.target import index_path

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
        """Empty if no index maps the field."""
        return set(self.capabilities.get(name, {})) - {"unmapped"}

    def indices_with(self, name: str, types: Iterable[str] | None = None) -> set[str]:
        found = self.capabilities.get(name, {})
        wanted = self.types(name) if types is None else set(types) & set(found)
        return {index for kind in wanted for index in found[kind].get("indices") or self.indices}

    def has_doc_values(self, name: str) -> bool:
        return all(self.capabilities[name][kind]["aggregatable"] for kind in self.types(name))

    def describe(self, name: str) -> str:
        """Such as "text", or "keyword in a; text in b"."""
        kinds = sorted(self.types(name))
        if len(kinds) < 2:
            return (
                f"{kinds[0]}{'' if self.has_doc_values(name) else ', no doc values'}" if kinds else "nothing"
            )
        return "; ".join(f"{kind} in {min(self.indices_with(name, [kind]))}" for kind in kinds)

    def parent_of_type(self, name: str, types: Collection[str]) -> str | None:
        """The outermost of the objects around a field that some index maps as one of `types`."""
        steps = name.split(".")
        parents = (".".join(steps[:count]) for count in range(1, len(steps)))
        return next((parent for parent in parents if self.types(parent).intersection(types)), None)

    def groupable(self, key: str) -> str | None:
        """The key itself or its keyword sub-field: whichever every index that has the key can group by."""
        subfields = sorted(name for name in self.capabilities if name.rpartition(".")[0] == key)
        is_object = bool(self.types(key) & {"object", "nested"})
        for name in [key, f"{key}.keyword", *subfields]:
            types = self.types(name)
            is_one_family = any(types <= family for family in _KEY_FAMILIES)
            is_everywhere = self.indices_with(name) >= self.indices_with(key)
            if types and is_one_family and is_everywhere and self.has_doc_values(name) and not is_object:
                return name
        return None


def read_fields(index: Index, patterns: Iterable[str] = ("*",)) -> Fields:
    """Raises MissingIndexError if the name matches no index."""
    doing = f"reading the fields of {index.name}"

    def require_whole(answer: Json) -> None:
        if "fields" not in answer:
            raise ClusterError(
                f"{index.cluster.address} did not answer like a search engine.", "Check the address."
            )
        if answer.get("failures"):
            reason = describe([entry.get("failure") for entry in answer["failures"]])
            raise PartialAnswerError(f"{doing} at {index.cluster.address} gave a partial answer ({reason}).")

    params = {"fields": ",".join(patterns), "include_unmapped": "true", "allow_no_indices": "false"}
    try:
        answer = index.cluster.request(
            "GET", index_path(index.name, "_field_caps"), doing=doing, params=params, check=require_whole
        )
    except MissingIndexError as error:
        raise MissingIndexError(f'{index.cluster.address} has no index "{index.name}".', error.fix) from None
    return Fields(tuple(answer.get("indices", ())), answer["fields"])
