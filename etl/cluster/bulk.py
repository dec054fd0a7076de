"""Every action of a bulk write names its id, so repeating one is harmless."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import orjson

from etl.background import in_background
from etl.cluster.client import Index
from etl.cluster.errors import (
    BLOCKED_FIX,
    ClusterError,
    PartialAnswerError,
    TooLargeError,
    TransientError,
    classify,
    describe,
)
from etl.cluster.target import index_path
from etl.documents import Json

CONFLICT = "version_conflict_engine_exception"
BATCH_BYTES = 2_000_000
# One batch is encoded or indexed while the other is in flight.
_BATCHES_IN_FLIGHT = 2
_REJECTIONS_SHOWN = 5
_ITEM_FIELDS = {"filter_path": "items.*.status,items.*.error"}


class Action(NamedTuple):
    id: str
    lines: bytes


def put(id: str, document: Json) -> Action:
    return put_encoded(id, orjson.dumps(document))


def put_encoded(id: str, document: bytes) -> Action:
    return Action(id, b'{"index":{"_id":%b}}\n%b\n' % (orjson.dumps(id), document))


def put_if(id: str, document: Json, version: tuple[int, int] | None) -> Action:
    """Store a document on condition that the stored one has this version or, for None, that there is none."""
    return put_encoded_if(id, orjson.dumps(document), version)


def put_encoded_if(id: str, document: bytes, version: tuple[int, int] | None) -> Action:
    if not version:
        return Action(id, b'{"create":{"_id":%b}}\n%b\n' % (orjson.dumps(id), document))
    header = b'{"index":{"_id":%b,"if_seq_no":%d,"if_primary_term":%d}}' % (orjson.dumps(id), *version)
    return Action(id, b"%b\n%b\n" % (header, document))


def version_of(hit: Json) -> tuple[int, int]:
    return hit["_seq_no"], hit["_primary_term"]


def amend(id: str, fields: Json) -> Action:
    """Set some fields of a document, if it is still there."""
    head = b'{"update":{"_id":%b,"retry_on_conflict":3}}' % orjson.dumps(id)
    return Action(id, b'%b\n{"doc":%b}\n' % (head, orjson.dumps(fields)))


def delete(id: str) -> Action:
    return Action(id, b'{"delete":{"_id":%b}}\n' % orjson.dumps(id))


@dataclass
class Applied:
    done: int = 0
    rejected: dict[str, str] = field(default_factory=dict)
    """The reason for each rejection stands under the document's id."""


def rejection_error(index: Index, rejected: dict[str, str]) -> ClusterError:
    shown = [f"{id}: {reason}" for id, reason in list(rejected.items())[:_REJECTIONS_SHOWN]]
    return ClusterError(
        "\n".join([f"{index} rejected {len(rejected):,} of the documents, such as:", *shown]),
        "The others were written. Correct the index's mapping or the data, then run again.",
    )


def send(index: Index, actions: Iterable[Action]) -> Applied:
    """Apply `actions` in batches, holding one batch at a time. A rejected item does not stop the others."""
    applied = Applied()
    for batch in batches(actions):
        send_batch(index, batch, applied)
    return applied


def send_overlapping(index: Index, actions: Iterable[Action]) -> Applied:
    """Apply `actions` with two batches in flight, and so in no particular order."""
    total = Applied()
    flying: deque[Future[Applied]] = deque()

    def land() -> None:
        applied = flying.popleft().result()
        total.done += applied.done
        total.rejected |= applied.rejected

    for batch in batches(actions):
        if len(flying) == _BATCHES_IN_FLIGHT:
            land()
        flying.append(in_background(partial(send, index, batch)))
    while flying:
        land()
    return total


def send_all(index: Index, actions: Iterable[Action]) -> int:
    """Apply `actions` and return their number, or raise at the end if any was rejected."""
    applied = send(index, actions)
    if applied.rejected:
        raise rejection_error(index, applied.rejected)
    return applied.done


def batches(actions: Iterable[Action]) -> Iterator[list[Action]]:
    batch: list[Action] = []
    size = 0
    for action in actions:
        batch.append(action)
        size += len(action.lines)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def send_batch(index: Index, batch: list[Action], applied: Applied) -> None:
    pending = batch

    def attempt() -> None:
        nonlocal pending
        pending, fault = _try_once(index, pending, applied)
        if fault:
            raise fault

    try:
        index.cluster.retrying(attempt)
    except TooLargeError as error:
        if len(pending) == 1:
            applied.rejected[pending[0].id] = error.cause
            return
        middle = len(pending) // 2
        send_batch(index, pending[:middle], applied)
        send_batch(index, pending[middle:], applied)


def _try_once(
    index: Index, batch: list[Action], applied: Applied
) -> tuple[list[Action], ClusterError | None]:
    """Return the actions that are worth repeating, and why."""
    cluster, doing = index.cluster, f"writing to {index.name}"
    body = b"".join(action.lines for action in batch)
    try:
        answer = cluster.request_once(
            "POST", index_path(index.name, "_bulk"), body, doing=doing, params=_ITEM_FIELDS
        )
    except TooLargeError as refusal:
        # A tripped breaker says that the node is busy now; only 413 is about this batch.
        raise refusal if refusal.status == 413 else TransientError(refusal.cause) from None
    items = answer.get("items", [])
    if len(items) != len(batch):
        raise PartialAnswerError(f"{doing} at {cluster.address} was answered for only part of a batch.")
    again: list[Action] = []
    fault: ClusterError | None = None
    for action, item in zip(batch, items, strict=True):
        (result,) = item.values()
        if _is_done(result):
            applied.done += 1
            continue
        error = classify(result["status"], result, f"{doing} at {cluster.address}", cluster.access.login_fix)
        if isinstance(error, TransientError | TooLargeError):
            again.append(action)
            fault = error if isinstance(error, TransientError) else TransientError(error.cause)
        elif error.fix == BLOCKED_FIX or error.status in (401, 403):
            raise error
        else:
            applied.rejected[action.id] = describe(result) or f"HTTP {result['status']}"
    return again, fault


def _is_done(result: Json) -> bool:
    """Deleting or amending what is already gone leaves nothing to do."""
    if "error" in result:
        return (
            isinstance(result["error"], dict) and result["error"].get("type") == "document_missing_exception"
        )
    return bool(result["status"] < 300 or result["status"] == 404)
