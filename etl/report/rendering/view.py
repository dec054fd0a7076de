"""A view is a ranking in the units and words that people read, for the table and the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from etl.metric import Kind
from etl.report import readable
from etl.report.deriving.distributions import DISTRIBUTIONS
from etl.report.deriving.figure import Block, Figure, Form
from etl.report.deriving.ranking import Ranking
from etl.report.periods import describe_range
from etl.report.readable import Unit
from etl.report.report import Report
from etl.report.totalling.sums import Group, Sums
from etl.summaries.shape import Label

ESTIMATE, AT_LEAST = "~", "≥"
MEANING_OF_MARKS = {
    ESTIMATE: "is an estimate: it takes a share of bins that lie only partly in its period.",
    AT_LEAST: "is a lower bound: peaks of several groups cannot be added, or a rate is missing.",
}
_SPELLINGS: dict[Form, Callable[[float], str]] = {
    Form.DATE: lambda ordinal: date.fromordinal(int(ordinal)).isoformat(),
    Form.MONEY: "{:,.2f}".format,
    Form.SHARE: readable.percent,
    Form.GROWTH: readable.growth,
    Form.SECONDS: readable.duration,
    Form.COUNT: readable.count,
    Form.NUMBER: readable.count,
}


@dataclass(frozen=True)
class View:
    report: Report
    ranking: Ranking
    is_short: bool = False
    """Large amounts go in thousands or millions."""

    @cached_property
    def unit(self) -> Unit:
        name, resource = self.ranking.topic.name, self.ranking.resource
        if resource is None:
            return Unit(name, name, "")
        largest = max((abs(self.ranking.total.amounts[metric]) for metric in resource.metrics), default=0)
        units = (self.label_of(metric).unit for metric in resource.metrics)
        label = Label(self.label_of(name).text if self.is_plain else "", next(filter(None, units), ""))
        unit = readable.choose_unit(name, label, largest, self.report.span.seconds / 3600)
        return readable.shortened(unit, largest) if self.is_short else unit

    @property
    def is_plain(self) -> bool:
        """The resource is one level with a name of the profile's own, and so has no claims or capacity."""
        resource = self.ranking.resource
        return resource is not None and resource.metrics == [resource.name]

    @property
    def level_title(self) -> str:
        """This is a title such as "CPUs" or "Memory in GiB"."""
        name, level = self.unit.resource, self.unit.level
        return f"{name} in {level}" if readable.needs_unit(name, level) else name

    def title(self, figures: Sequence[Figure]) -> str:
        """Name the units of a table that has these figures."""
        is_level = list(map(self.is_level, figures))
        if not any(is_level):
            return self.unit.title
        in_unit = f" in {self.unit.level}" if self.unit.level else ""
        return self.level_title if all(is_level) else f"{self.unit.title}, and levels{in_unit}"

    def is_level(self, figure: Figure) -> bool:
        return bool(self.ranking.resource) and (figure.block is Block.LEVELS or figure.form is Form.LEVEL)

    def label_of(self, metric: str) -> Label:
        return self.report.schema.labels.get(metric, Label())

    def wording(self, figure: Figure) -> str:
        """Return the figure's label, in the profile's own words where it has some."""
        metric = figure.draws_on[0] if len(figure.draws_on) == 1 else ""
        if (
            not (text := self.label_of(metric).text)
            or metric == self.ranking.topic.name
            or text in figure.label
        ):
            return figure.label
        return text if figure.name == metric else figure.label.replace(metric, text)

    def heading(self, figure: Figure) -> str:
        words, (unit, _) = self.wording(figure), self.unit_of(figure)
        is_level = figure.form is Form.LEVEL and readable.needs_unit(words, unit)
        return f"{words} {unit}" if is_level else readable.with_unit(words, unit)

    def unit_of(self, figure: Figure) -> tuple[str, float]:
        """Return the unit that a figure's heading names, and how many stored units make one."""
        if figure.form is Form.LEVEL:
            return self.unit.level, self.unit.size
        if self.ranking.topic == DISTRIBUTIONS:
            value = figure.value(self.ranking.total)
            unit = self.label_of(figure.draws_on[0]).unit if figure.form is Form.NUMBER else ""
            return readable.fitting_unit(unit, value if isinstance(value, float) else 0)
        if figure.form in (Form.NUMBER, Form.COUNT) and len(figure.draws_on) == 1:
            (metric,), total = figure.draws_on, self.ranking.total
            usual = total.amounts.get(metric, total.peaks.get(metric, 0))
            return readable.fitting_unit(self.label_of(metric).unit, usual)
        return "", self.unit.size * self.unit.multiple if figure.form is Form.HOURS else 1

    def name(self, group: Group) -> str:
        if group == self.ranking.rest:
            return "All others"
        return readable.group_name(self.report.own_values(group))

    def number(self, figure: Figure, sums: Sums) -> float | None:
        """Return a value in the view's unit. A date is its ordinal, and a time is in epoch seconds."""
        value = figure.value(sums)
        if isinstance(value, date):
            return value.timestamp() if isinstance(value, datetime) else value.toordinal()
        return None if value is None else value / self.unit_of(figure)[1]

    def mark(self, figure: Figure, sums: Sums) -> str:
        return AT_LEAST * figure.is_lower_bound(sums) + ESTIMATE * figure.is_estimate(sums)

    def text(self, figure: Figure, sums: Sums) -> str:
        number = self.number(figure, sums)
        if number is None:
            return "no rate" if figure.form is Form.MONEY and figure.is_lower_bound(sums) else ""
        is_rise = figure.looks_back and figure.name.startswith("change.") and number >= 0.005
        return (
            self.mark(figure, sums)
            + "+" * (is_rise and figure.form is not Form.GROWTH)
            + self._spelled(number, figure)
        )

    def _spelled(self, number: float, figure: Figure) -> str:
        if figure.form is Form.TIME:
            return f"{datetime.fromtimestamp(number, self.report.zone):%Y-%m-%d %H:%M}"
        if figure.form in (Form.NUMBER, Form.LEVEL) and self.unit_of(figure)[1] != 1:
            return readable.amount(number)
        is_peak = any(self.report.schema.kinds.get(name) is Kind.PEAK for name in figure.draws_on)
        form = Form.COUNT if is_peak and figure.form is Form.LEVEL else figure.form
        return _SPELLINGS.get(form, readable.amount)(number)


def comparison(report: Report, *, by_period: bool) -> str:
    """Return a sentence that says what --compare compares with, if it was given."""
    if not report.compared:
        return ""
    each = f", and each {report.period} with the one before" if by_period and report.period else ""
    return f"Compared with {describe_range(report.compared, report.zone)}{each}"
