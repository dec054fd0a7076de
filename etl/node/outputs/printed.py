"""This output prints samples on standard output."""

import os
from collections.abc import Callable, Sequence

from etl.node.delivery import Delivery, Limits, Receipt
from etl.node.faults import Faults, explain
from etl.node.outputs import Output
from etl.node.sample import Sample

_QUEUE = 100
_STDOUT = 1


class Printer(Output):
    name = "stdout"

    def __init__(
        self,
        renderers: Sequence[Callable[[Sample], bytes]],
        faults: Faults,
        on_reader_gone: Callable[[], None] | None,
        *,
        waits_for_reader: bool,
    ) -> None:
        """With no `on_reader_gone`, a closed pipe is a fault like any other."""
        self._renderers = renderers
        self._on_reader_gone = on_reader_gone
        limits = Limits(_QUEUE, 1, None) if waits_for_reader else Limits(_QUEUE, 1)
        self.delivery: Delivery[bytes] = Delivery(self.name, self._write, limits, faults)

    def emit(self, sample: Sample) -> None:
        self.delivery.put([b"".join(render(sample) for render in self._renderers)])

    def _write(self, batch: list[bytes]) -> Receipt[bytes]:
        (rest,) = batch
        try:
            # Not sys.stdout: a write that is stuck there would hold its lock through the exit.
            while rest:
                rest = rest[os.write(_STDOUT, rest) :]
        except BrokenPipeError:
            if self._on_reader_gone is None:
                return Receipt(rejected=1, problem="its reader has gone, so nothing more is printed.")
            self._on_reader_gone()
        except OSError as error:
            return Receipt(again=[rest], problem=explain(error))
        return Receipt()
