"""This output writes spans of what the machine offered and used, for `summarize --profile spans`."""

from etl.node.delivery import Delivery, Limits, Receipt
from etl.node.faults import Faults
from etl.node.outputs import Output
from etl.node.outputs.minutes import MinuteAverager
from etl.node.sample import Sample
from etl.spans.span import Span
from etl.spans.store import SpanStore

LIMITS = Limits(queue=7 * 24 * 60, batch=1000)


class SpanWriter(Output):
    name = "spans"

    def __init__(self, store: SpanStore, averager: MinuteAverager, faults: Faults) -> None:
        self._store = store
        self._averager = averager
        self._is_closing = False
        self.delivery: Delivery[Span] = Delivery(self.name, self._send, LIMITS, faults)

    def emit(self, sample: Sample) -> None:
        if spans := list(self._averager.add(sample)):
            self.delivery.put(spans)

    def close(self) -> None:
        self._is_closing = True
        self.delivery.put(self._averager.flush())

    def _send(self, spans: list[Span]) -> Receipt[Span]:
        # Each time: an index that was deleted meanwhile would come back with a guessed mapping.
        self._store.prepare()
        rejected, problem = self._store.append(spans)
        if self._is_closing:
            self._store.refresh()
        return Receipt(rejected=rejected, problem=problem)
