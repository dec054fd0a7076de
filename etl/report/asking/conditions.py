"""A condition comes from --where, and says which values of a key count."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from etl.errors import UsageError
from etl.report.asking.keys import Keys
from etl.report.asking.names import is_pattern, match_pattern
from etl.summaries.selection import Every, Selection, key_in

MOST_CONDITIONS = 1000


@dataclass(frozen=True)
class Condition:
    """A condition is all that was said of one key. Its dicts say what each typed value or pattern means."""

    key: str
    wanted: dict[str, set[str]] = field(default_factory=dict)
    unwanted: dict[str, set[str]] = field(default_factory=dict)

    def allows(self, value: str) -> bool:
        is_wanted = not self.wanted or any(value in values for values in self.wanted.values())
        return is_wanted and not any(value in values for values in self.unwanted.values())

    @property
    def rows(self) -> Selection:
        wanted = [key_in(self.key, set().union(*self.wanted.values()))] if self.wanted else []
        return Every(wanted) & ~key_in(self.key, set().union(*self.unwanted.values()))

    def __str__(self) -> str:
        parts = [f"{self.key} = {' or '.join(self.wanted)}"] if self.wanted else []
        return "; ".join([*parts, *(f"{self.key} != {typed}" for typed in self.unwanted)])


def split_conditions(options: Sequence[str]) -> list[tuple[str, bool, str]]:
    """Return each option's key, whether it is negated, and its value."""
    if len(options) > MOST_CONDITIONS:
        raise UsageError(f"--where is given {len(options):,} times; the limit is {MOST_CONDITIONS:,}.")
    parts = []
    for option in options:
        left, equals, value = option.partition("=")
        key = left.rstrip().removesuffix("!").strip()
        if not equals or not key or key[-1] in "!<>~":
            raise UsageError(
                f'--where "{option[:100]}" is not KEY=VALUE or KEY!=VALUE.',
                "Write it as slot_type=GPU, or account=phys*. Repeat a key to allow several values.",
            )
        parts.append((key, left.rstrip().endswith("!"), value.encode(errors="replace").decode()))
    return parts


def resolve_conditions(parts: list[tuple[str, bool, str]], keys: Keys) -> list[Condition]:
    conditions: dict[str, Condition] = {}
    for name, is_negated, typed in parts:
        key = keys.find(name, "--where")
        values = {typed, typed.strip()}
        # A value that really holds a * or a ? means itself.
        if is_pattern(typed) and not values & keys.values(key):
            values = set(match_pattern(typed.strip(), keys.values(key)))
        condition = conditions.setdefault(key, Condition(key))
        (condition.unwanted if is_negated else condition.wanted)[typed] = values
    return list(conditions.values())
