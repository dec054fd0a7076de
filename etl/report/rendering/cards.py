"""The page words a ranking for readers who know nothing of the summaries, and heads it with a card."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from etl.report.deriving.catalogue import COUNTED
from etl.report.deriving.distributions import DISTRIBUTIONS
from etl.report.deriving.figure import Block, Distinct, Figure, Form
from etl.report.readable import BYTES, amount, hours_of, percent
from etl.report.rendering.view import AT_LEAST, ESTIMATE, MEANING_OF_MARKS, View
from etl.report.resources import STARTED_JOBS, UNKNOWN_WAITS, ratio
from etl.report.totalling.sums import Group, Sums
from etl.summaries.names import ORIGIN
from etl.summaries.shape import Label

MEAN_WAIT = "mean_wait_seconds"
_USUAL_LABELS = {
    STARTED_JOBS: Label("jobs started"),
    UNKNOWN_WAITS: Label("waits not known"),
    "ended.jobs": Label("jobs ended"),
    "withdrawn.jobs": Label("jobs withdrawn"),
    "energy.kWh": Label("energy", "kWh"),
}
_DEFINITIONS = {
    "offered": "Offered is the capacity that could take jobs.",
    "claimed": "Claimed is what was set aside for jobs, whether or not they used it.",
    "idle": "Idle is offered less claimed.",
    "utilisation": "Utilisation is claimed over offered.",
    "goodput": "Goodput is the share of what was claimed that went to jobs that finished.",
    "efficiency": "Efficiency is used over claimed, for the jobs whose use was measured.",
    "waste": "Waste is what those jobs claimed and did not use.",
    "backlog": "Backlog is how much was waiting to start, on average.",
    "runs out": "An allocation runs out on that day if spending goes on as it did in this report's range. "
    "The day is blank for one that lasts to its end.",
}


class Card(NamedTuple):
    title: str
    figure: str
    """This is shown large, before its caption."""
    caption: str
    parts: dict[str, list[tuple[str, str]]]
    """The other lines stand under headings, of which the first is the title."""


class PageView(View):
    def label_of(self, metric: str) -> Label:
        label = self.report.schema.labels.get(metric) or _USUAL_LABELS.get(metric, Label())
        is_of_bytes = not label.unit and re.split(r"[._ ]", metric.lower())[-1] == BYTES
        return label._replace(unit=BYTES) if is_of_bytes else label

    @cached_property
    def figures(self) -> list[Figure]:
        """A total that is zero throughout is left out: a collector writes 0 for what it cannot know."""
        lines, figures = self.ranking.groups.values(), self.ranking.figures
        zeros = {
            figure.name
            for figure in figures
            if figure.name in self.report.counted and not any(map(figure.value, lines))
        }
        return figures if self.report.layout.columns else [own for own in figures if own.name not in zeros]

    @property
    def parts(self) -> list[list[Figure]]:
        """Statistics and peaks are not hours, and get a table of their own unless --columns arranges them."""
        figures = self.figures
        if self.report.layout.columns or not self.ranking.resource:
            return [figures]
        levels = [figure for figure in figures if figure.block is Block.LEVELS]
        return [part for part in ([own for own in figures if own not in levels], levels) if part]

    def title(self, figures: Sequence[Figure]) -> str:
        if self.is_plain:
            return self.level_title
        if self.is_of_queue and self.wait:
            return "Waits"
        if self.ranking.topic == DISTRIBUTIONS:
            return "Percentiles"
        if self.ranking.topic == COUNTED and not any(own.falls_short for own in self.figures):
            return "Totals"
        return super().title(figures)

    def wording(self, figure: Figure) -> str:
        if isinstance(figure.fact, Distinct):
            return _plural(figure.fact.key)
        if figure.form is Form.TIME:
            return f"time of {super().wording(figure).removesuffix(' at')}"
        if not (self.is_plain and figure.name == self.ranking.topic.name):
            return super().wording(figure)
        has_unit = bool(self.label_of(figure.name).unit)
        return (
            hours_of(self.unit.level) if has_unit else f"{self.unit.resource} \N{MULTIPLICATION SIGN} hours"
        )

    @property
    def is_of_queue(self) -> bool:
        return all(resource.load_label == "waiting" for resource in self.report.resources)

    @property
    def wait(self) -> Figure | None:
        waits = (own for own in self.ranking.figures if own.name == MEAN_WAIT)
        return next((own for own in waits if own.value(self.ranking.total) is not None), None)

    @property
    def one_group(self) -> str:
        """This is what a stored peak is the peak of, such as "trunk and direction"."""
        schema = self.report.schema
        *others, last = [key for key in schema.keys if key not in (ORIGIN, schema.source_key)] or ["index"]
        if others[1:]:
            return f"combination of {', '.join(others)} and {last}"
        return " and ".join([*others, last])

    def with_keys(self, group: Group) -> str:
        """Name a group with its keys, as in "trunk: north"."""
        return f"{' / '.join(self.report.own_keys)}: {self.name(group)}"

    @property
    def card(self) -> Card:
        total, lead = self.ranking.total, self._lead()
        if lead is None:
            mean = total.amounts[self.ranking.topic.name] * 3600 / total.seconds / self.unit.size
            figure = self.mark(self.ranking.figures[0], total) + amount(mean)
            title, caption = self.level_title, f"{self.unit.level} on average".strip()
        else:
            title, figure, caption = self.title([lead]), self.text(lead, total), self.heading(lead)
        parts: dict[str, list[tuple[str, str]]] = {title: []}
        for own in self._others(lead):
            if text := self.text(own, total):
                parts.setdefault(self.title([own]), []).append((self.heading(own), text))
        parts[title] += self._shares_of_statuses()
        return Card(title, figure, caption, parts)

    def _lead(self) -> Figure | None:
        """A level of the profile's own leads with its mean, which is not among the figures."""
        figures = self.figures
        if self.is_plain and not self.report.layout.columns:
            return None
        if self.ranking.topic == DISTRIBUTIONS:
            return min(figures, key=lambda figure: (figure.form is Form.COUNT, "wait" not in figure.name))
        backlog = next((figure for figure in figures if figure.label == "backlog"), None)
        of_queue = self.wait or backlog if self.is_of_queue else None
        return of_queue or min(
            figures, key=lambda figure: (not figure.is_main, bool(self.unit_of(figure)[0]))
        )

    def _others(self, lead: Figure | None) -> Iterator[Figure]:
        figures, total = self.figures, self.ranking.total
        # One group's peak says little about the whole.
        partial = {own.draws_on for own in figures if own.form is Form.LEVEL and own.is_lower_bound(total)}
        for figure in sorted(figures, key=lambda figure: figure.block.value):
            is_status = figure.block is Block.OUTCOMES and figure.form is not Form.SHARE
            is_of_table = self.ranking.topic == DISTRIBUTIONS and figure.form is Form.COUNT
            if not (figure is lead or is_status or is_of_table or figure.draws_on in partial):
                yield figure

    def _shares_of_statuses(self) -> Iterator[tuple[str, str]]:
        """With goodput, they account for all that was claimed."""
        hours, resource = self.ranking.total.amounts, self.ranking.resource
        if resource and not self.report.layout.columns:
            for status, metric in resource.statuses.items():
                if status != "finished" and (share := percent(ratio(hours[metric], resource.load(hours)))):
                    yield status, share

    def meanings_of_marks(self, lines: Sequence[Sums]) -> Iterator[str]:
        for figure in self.ranking.figures:
            if any(map(figure.is_estimate, lines)):
                yield f"{ESTIMATE} {MEANING_OF_MARKS[ESTIMATE]}"
            if any(map(figure.is_lower_bound, lines)):
                yield f"{AT_LEAST} is a lower bound: " + (
                    "a rate is missing."
                    if figure.form in (Form.MONEY, Form.SHARE)
                    else f"peaks are kept for each {self.one_group}, and cannot be added."
                )


def _plural(key: str) -> str:
    """Say "users" for `user`, where adding an s is safe."""
    return f"{key}s" if re.fullmatch(r"[A-Za-z]{3,}(?<![sxyzhi])", key) else f"values of {key}"


def explanations(views: Sequence[PageView], most_rows: int) -> list[str]:
    """Explain the words and marks that the page has, and no others."""
    figures = [figure for view in views for figure in view.ranking.figures]
    words = [text for label, text in _DEFINITIONS.items() if any(own.label == label for own in figures)]
    if any(figure.percentile for figure in figures):
        words.append(
            "A percentile, such as p95, is the level that was not exceeded for that share of the time."
        )
    if any(view.ranking.topic == DISTRIBUTIONS for view in views):
        words.append("Under Percentiles, the median is what half of the records do not exceed, to within 5%.")
    marks = {
        meaning
        for view in views
        for meaning in view.meanings_of_marks(
            [view.ranking.total, *list(view.ranking.groups.values())[:most_rows]]
        )
    }
    return words + sorted(marks)
