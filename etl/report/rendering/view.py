"""A ranking in the units and words that people read, for the table and the page."""

from dataclasses import dataclass
from datetime import date

from etl.report.deriving.figure import Figure, Form
from etl.report.deriving.ranking import Ranking
from etl.report.periods import describe_range
from etl.report.readable import Unit, amount, choose_unit, duration, group_name, growth, percent, shortened
from etl.report.report import Report
from etl.report.totalling.sums import Group, Sums

ESTIMATE, AT_LEAST = "~", "≥"
MEANING_OF_MARKS = {
    ESTIMATE: "is an estimate: it takes a share of bins that lie only partly in its period.",
    AT_LEAST: "is a lower bound: peaks of several groups cannot be added, or a rate is missing.",
}


@dataclass(frozen=True)
class View:
    report: Report
    ranking: Ranking
    unit: Unit

    @classmethod
    def of(cls, report: Report, ranking: Ranking, *, is_short: bool = False) -> "View":
        """If `is_short`, large amounts go in thousands or millions."""
        name = ranking.topic.name
        if ranking.resource is None:
            return cls(report, ranking, Unit(name, name, ""))
        largest = max((abs(ranking.total.amounts[metric]) for metric in ranking.resource.metrics), default=0)
        unit = choose_unit(name, largest, report.span.seconds / 3600)
        return cls(report, ranking, shortened(unit, largest) if is_short else unit)

    @property
    def level_title(self) -> str:
        """Such as "CPUs" or "Memory in GiB"."""
        unit = self.unit
        return unit.resource + (f" in {unit.level}" if unit.level != unit.resource else "")

    def heading(self, figure: Figure) -> str:
        return f"{figure.label} {self.unit.level}" if figure.form is Form.LEVEL else figure.label

    def name(self, group: Group) -> str:
        return "All others" if group == self.ranking.rest else group_name(self.report.own_values(group))

    def number(self, figure: Figure, sums: Sums) -> float | None:
        """In the view's unit. A date is its ordinal."""
        value = figure.value(sums)
        if isinstance(value, date):
            return value.toordinal()
        sizes = {Form.HOURS: self.unit.size * self.unit.multiple, Form.LEVEL: self.unit.size}
        return None if value is None else value / sizes.get(figure.form, 1)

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
            + _spelled(number, figure.form)
        )


def _spelled(number: float, form: Form) -> str:
    match form:
        case Form.DATE:
            return date.fromordinal(int(number)).isoformat()
        case Form.MONEY:
            return f"{number:,.2f}"
        case Form.SHARE:
            return percent(number)
        case Form.GROWTH:
            return growth(number)
        case Form.SECONDS:
            return duration(number)
    return amount(number)


def comparison(report: Report, *, by_period: bool) -> str:
    """A sentence that says what --compare compares with, if it was given."""
    if not report.compared:
        return ""
    each = f", and each {report.period} with the one before" if by_period and report.period else ""
    return f"Compared with {describe_range(report.compared, report.zone)}{each}"
