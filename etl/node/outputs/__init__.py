"""An output is where samples go."""

from typing import Any

from etl.node.delivery import Delivery
from etl.node.sample import Sample


class Output:
    """Neither method may block: whatever can wait on a reader or a network goes through `delivery`."""

    name: str
    delivery: Delivery[Any] | None = None

    def emit(self, sample: Sample) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """No sample follows."""
