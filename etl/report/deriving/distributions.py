"""A distribution's percentiles are over records. They come from a line's sums of its buckets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from etl.distribution import percentile
from etl.report.deriving.figure import Figure, Form, Topic
from etl.report.report import Report
from etl.report.totalling.sums import Sums
from etl.summaries.shape import Label

DISTRIBUTIONS = Topic("Distributions")


def distribution_figures(report: Report) -> Iterator[Figure]:
    for name in report.distributions:
        own = _Buckets(name, report.schema.distributions[name])
        label = report.schema.labels.get(name, Label())
        is_duration = label.unit in ("s", "seconds") if label.unit else name.endswith("seconds")
        title = label.text or (name.removesuffix("_seconds") if is_duration else name)
        yield Figure(
            f"count.{name}", f"{title} count", DISTRIBUTIONS, Form.COUNT, own.records, (name,), is_main=True
        )
        for statistic, rank in report.statistics:
            if rank is not None:
                yield Figure(
                    f"{statistic}.{name}",
                    f"{statistic} {title}",
                    DISTRIBUTIONS,
                    Form.SECONDS if is_duration else Form.NUMBER,
                    partial(own.percentile, rank),
                    (name,),
                    is_main=True,
                    also_needs=tuple(own.fields.values()),
                    is_doubted=partial(own.is_doubted, rank),
                )


@dataclass(frozen=True)
class _Buckets:
    name: str
    fields: Mapping[int, str]

    def records(self, sums: Sums) -> float:
        return sums.amounts[self.name]

    def percentile(self, rank: float, sums: Sums) -> float | None:
        amounts = sums.amounts
        return percentile({at: amounts[field] for at, field in self.fields.items() if field in amounts}, rank)

    def is_doubted(self, rank: float, sums: Sums) -> bool:
        """Say whether the records of bins that straddle the line's edges could move it to another bucket."""
        if not (doubt := sums.doubt.get(self.name)):
            return False
        low, high = (rank + sign * 100 * doubt / self.records(sums) for sign in (-1, 1))
        return low <= 0 or high >= 100 or self.percentile(low, sums) != self.percentile(high, sums)
