"""Spans of what the machine offered and used, for `occupancy summarize --profile spans`."""

from etl.cluster import bulk, indices
from etl.cluster.client import Index
from etl.node.delivery import Delivery, Limits, Receipt
from etl.node.faults import Faults
from etl.node.outputs import Output
from etl.node.outputs.minutes import MinuteAverager
from etl.node.sample import Sample
from etl.spans import index as span_index

LIMITS = Limits(queue=7 * 24 * 60, batch=1000)


class SpanWriter(Output):
    name = "spans"

    def __init__(self, index: Index, averager: MinuteAverager, faults: Faults) -> None:
        self._index = index
        self._averager = averager
        self._is_closing = False
        self.delivery: Delivery[bulk.Action] = Delivery(self.name, self._send, LIMITS, faults)

    def emit(self, sample: Sample) -> None:
        if spans := [bulk.put(span.id, span.document()) for span in self._averager.add(sample)]:
            self.delivery.put(spans)

    def close(self) -> None:
        self._is_closing = True
        self.delivery.put([bulk.put(span.id, span.document()) for span in self._averager.flush()])

    def _send(self, actions: list[bulk.Action]) -> Receipt[bulk.Action]:
        # Each time: an index that was deleted meanwhile would come back with a guessed mapping.
        span_index.prepare(self._index)
        rejected = bulk.send(self._index, actions).rejected
        if self._is_closing:
            indices.refresh(self._index)
        problem = bulk.rejection_error(self._index, rejected).cause if rejected else None
        return Receipt(rejected=len(rejected), problem=problem)
