"""An exposition gathers series into Prometheus's text format."""

from collections.abc import Iterable, Mapping

from prometheus_client import Metric, generate_latest


class Exposition:
    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def add(self, name: str, help: str, value: float | None, labels: Mapping[str, str] | None = None) -> None:
        """A name that ends in `_total` is a counter. An unknown value gives no series."""
        if value is None:
            return
        if name not in self._families:
            kind = "counter" if name.endswith("_total") else "gauge"
            self._families[name] = Metric(name.removesuffix("_total"), help, kind)
        self._families[name].add_sample(name, dict(labels or {}), value)

    def collect(self) -> Iterable[Metric]:
        return self._families.values()

    def render(self) -> bytes:
        return generate_latest(self)


def ratio(percent: float | None) -> float | None:
    return None if percent is None else percent / 100
