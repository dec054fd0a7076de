"""Creating, inspecting and refreshing an index that is written to."""

import contextlib
from collections.abc import Iterable

from etl.cluster import bulk
from etl.cluster.client import Index, Json
from etl.cluster.errors import ClusterError, DeniedError, MissingIndexError
from etl.cluster.fields import Fields, read_fields
from etl.cluster.target import index_path

# Dashboards made for a dynamically mapped index ask for `site.keyword`.
KEY_MAPPING = {"type": "keyword", "fields": {"keyword": {"type": "keyword"}}}


def inspect_output(index: Index, patterns: Iterable[str] = ("*",)) -> Fields | None:
    """The index's fields, or None if it does not exist. Refuses one where ids are not unique."""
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
    """Does nothing if another run has just created it."""
    body = {"mappings": mappings, "settings": settings or {}}
    try:
        index.cluster.request("PUT", index_path(index.name), body, doing=f"creating {index.name}")
    except ClusterError as error:
        if "resource_already_exists_exception" not in error.kinds:
            raise


def refresh(index: Index) -> None:
    """Make writes searchable now. Without the privilege, the engine's own refresh does it a moment later."""
    with contextlib.suppress(DeniedError):
        index.cluster.request("POST", index_path(index.name, "_refresh"), doing=f"refreshing {index.name}")


def drop(index: Index) -> None:
    with contextlib.suppress(MissingIndexError):
        index.cluster.request("DELETE", index_path(index.name), doing=f"deleting {index.name}")


def check_may_create(index: Index) -> None:
    """Creates nothing: rights, templates and limits are checked first, and then the mapping is refused."""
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
    """Changes nothing: rights and blocks are checked first, and then the condition fails."""
    never = b'{"_id":"occupancy-probe","if_seq_no":9000000000000000000,"if_primary_term":1}'
    probes = [b'{"index":%b}\n{}\n' % never, b'{"delete":%b}\n' % never]
    bulk.send(index, [bulk.Action("occupancy-probe", lines) for lines in probes])
