"""These functions inspect, create, refresh and delete indices."""

import contextlib
from collections.abc import Iterable

from etl.cluster import bulk
from etl.cluster.client import Index
from etl.cluster.errors import ClusterError, DeniedError, MissingIndexError, PartialAnswerError, describe
from etl.cluster.target import index_path
from etl.documents import Json
from etl.fields import Fields

# Dashboards made for a dynamically mapped index ask for `site.keyword`.
KEY_MAPPING = {"type": "keyword", "fields": {"keyword": {"type": "keyword"}}}


def read_fields(index: Index, patterns: Iterable[str] = ("*",)) -> Fields:
    """Read the mapping, and raise MissingIndexError if the name matches no index."""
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


def inspect_output(index: Index, patterns: Iterable[str] = ("*",)) -> Fields | None:
    """Return the fields, or None if the index does not exist. Refuse one where ids are not unique."""
    try:
        fields = read_fields(index, patterns)
    except MissingIndexError:
        return None
    if any(name.startswith(".ds-") for name in fields.indices):
        raise ClusterError(
            f"{index} is a data stream, which only appends, so documents could not be corrected.",
            "Name an ordinary index with -o.",
        )
    if len(fields.indices) > 1:
        raise ClusterError(
            f"{index} is an alias over {len(fields.indices)} indices, so an id could be stored twice.",
            "Name one index with -o.",
        )
    return fields


def create(index: Index, mappings: Json, settings: Json | None = None) -> None:
    """Create the index, unless another run has just done so."""
    body = {"mappings": mappings, "settings": settings or {}}
    try:
        index.cluster.request("PUT", index_path(index.name), body, doing=f"creating {index.name}")
    except ClusterError as error:
        if "resource_already_exists_exception" not in error.kinds:
            raise


def add_fields(index: Index, properties: Json) -> None:
    path = index_path(index.name, "_mapping")
    index.cluster.request("PUT", path, {"properties": properties}, doing=f"mapping fields of {index.name}")


def refresh(index: Index) -> None:
    """Make writes searchable now. Without the privilege, the engine's own refresh does it a moment later."""
    with contextlib.suppress(DeniedError):
        index.cluster.request("POST", index_path(index.name, "_refresh"), doing=f"refreshing {index.name}")


def drop(index: Index) -> None:
    with contextlib.suppress(MissingIndexError):
        index.cluster.request("DELETE", index_path(index.name), doing=f"deleting {index.name}")


def uuids(index: Index) -> list[str]:
    """Return the UUID of each index that the name covers. This needs the right to read their settings."""
    path, doing = index_path(index.name, "_settings/index.uuid"), f"reading the settings of {index.name}"
    answer = index.cluster.request("GET", path, doing=doing)
    return sorted(entry.get("settings", {}).get("index", {}).get("uuid", "") for entry in answer.values())


def check_may_create(index: Index) -> None:
    """Probe with a creation that must fail: rights and limits are checked before its mapping is refused."""
    impossible = {"mappings": {"properties": {"probe": {"type": "occupancy_probe"}}}}
    try:
        index.cluster.request("PUT", index_path(index.name), impossible, doing=f"creating {index.name}")
    except ClusterError as error:
        if error.status != 400:
            raise
        if "mapper_parsing_exception" not in error.kinds:
            raise ClusterError(error.cause, _creation_fix(error.cause)) from None


def _creation_fix(cause: str) -> str:
    if "data stream" in cause:
        return "A data stream only appends, so rows could not be corrected. Choose another name with -o."
    if "shards open" in cause:
        return "Delete indices that are not needed, or raise cluster.max_shards_per_node."
    return "Choose another name with -o."


def check_may_write(index: Index) -> None:
    """Probe with writes that must fail: rights and blocks are checked first, and then the condition fails."""
    never = b'{"_id":"occupancy-probe","if_seq_no":9000000000000000000,"if_primary_term":1}'
    probes = [b'{"index":%b}\n{}\n' % never, b'{"delete":%b}\n' % never]
    bulk.send(index, [bulk.Action("occupancy-probe", lines) for lines in probes])
