"""A finding says what has happened to one family: nothing, a loss, or a gain that may be a lost record."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from etl.metric import UNKNOWN
from etl.rollup.history.evidence import Evidence
from etl.rollup.history.families import Family, Kinship, furthest, loses_labels
from etl.rollup.history.loss import Identity, Rules, has_end_moved, have_same_records, identity_of
from etl.rollup.history.risks import Risk
from etl.summaries.row import UNKNOWN_LIVES, Horizon, Kept, Key, StoredRow, Tally, without


@dataclass(eq=False)
class Finding:
    family: Family
    risk: Risk | None = None
    newcomers: Mapping[Key, Tally] = field(default_factory=dict)
    """These tallies are of the records that are beyond the stored rows' horizon, and so are surely new."""
    is_shortened: bool = False

    @property
    def rest(self) -> Tally:
        """This is the fresh tally without the newcomers, and so what the stored one is compared with."""
        return without(self.family.fresh, self.family.sum(self.newcomers.values()))


class Examiner:
    """An examiner takes bins oldest first, since a record that was cut short shows in the bin before."""

    def __init__(self, rules: Rules) -> None:
        self.kinship = Kinship(rules)
        self._rules = rules
        self._may_all_live = rules.shape.mutability.may_all_live
        self._ended_sooner: dict[int, set[Identity]] = {}

    def findings(
        self, start: int, stored: Sequence[StoredRow], fresh: Iterable[Tally], evidence: Evidence
    ) -> list[Finding]:
        """Examine the rows of a bin that differ."""
        is_growing = evidence.is_growing(start) or not all(row.is_complete for row in stored)
        findings = list(map(Finding, self.kinship.families(stored, fresh, is_growing)))
        ignored = self._rules.ignored_places(stored)
        suspects = [one for one in findings if self._is_suspect(start, one.family, ignored, evidence)]
        self.split(start, [(one, one.family.horizon(self._may_all_live)) for one in suspects], evidence)
        self._judge(start, suspects, ignored, evidence)
        if not any(one.risk for one in findings) and self._has_field_vanished(findings, evidence):
            for finding in findings:
                finding.risk = Risk.MISSING_FIELD if finding.family.rows else None
        self._ended_sooner.pop(start - 2 * self._rules.interval, None)
        self._ended_sooner[start] = {
            identity_of(group.key, self._rules.shape.changing_places)
            for one in findings
            if not one.risk and (one.is_shortened or _ends_sooner(one.family.live, one.rest))
            for group in one.family.groups
            if group.rows
        }
        return findings

    def split(self, start: int, asked: Iterable[tuple[Finding, Horizon | None]], evidence: Evidence) -> None:
        """Give each finding the newcomers beyond a horizon, in one search."""
        findings = [(one, horizon) for one, horizon in asked if horizon]
        horizons = {
            group.key: horizon
            for one, horizon in findings
            for group in one.family.groups
            if group.fresh
            and (group.fresh.lives.horizon > horizon.last_start or self._hides_ends(group.fresh, horizon))
        }
        found = evidence.newcomers(start, horizons)
        for one, _ in findings:
            one.newcomers = {group.key: found[group.key] for group in one.family.groups if group.key in found}

    def doubtful_gains(
        self, start: int, findings: Sequence[Finding], losses: Sequence[Kept], evidence: Evidence
    ) -> list[Finding]:
        """Return the findings whose family has gained records that may be among `losses`, or its own."""
        doubts = []
        for one in findings:
            family = one.family
            lost = [
                kept for kept in (*losses, family.kept) if kept and not evidence.is_all_beyond(kept.horizon)
            ]
            if lost and (one.newcomers if one.risk else _may_have_gained(family.live, family.fresh)):
                doubts.append((one, lost))
        own = (
            (one, furthest([one.family.horizon(self._may_all_live), *_horizons(lost)]))
            for one, lost in doubts
        )
        explained = {one: one.rest.records for one, _ in doubts if one.risk}
        self.split(start, own, evidence)
        # What is new to a family that has lost records may still be what another one has lost.
        entangled = [one for one, records in explained.items() if one.rest.records > records]
        unsure = [(one, lost) for one, lost in doubts if not one.risk and _may_be_among(one, lost)]
        # A late record is behind its own group's horizon, and may still be beyond the lost ones'.
        probes = [(Finding(one.family), furthest(_horizons(lost))) for one, lost in unsure]
        self.split(start, probes, evidence)
        return entangled + [
            one for (one, _), (probe, _) in zip(unsure, probes, strict=True) if probe.rest.records
        ]

    def _hides_ends(self, fresh: Tally, horizon: Horizon) -> bool:
        """A living record gives its start to a tally's horizon, and may still end beyond another."""
        return not horizon.is_living and (self._may_all_live or bool(fresh.provisional))

    def _is_suspect(self, start: int, family: Family, ignored: Collection[int], evidence: Evidence) -> bool:
        """Say whether a closer look is worth a search, since new records can hide a loss."""
        old, new = self._believed(start, family, evidence), family.fresh
        if not old.records:
            return False
        if self._rules.loss(old, new) or self._rules.degradation(old, new, evidence.truncated):
            return True
        if len(family.groups) > 1 and loses_labels(family, ignored):
            return True
        return not (old.provisional or have_same_records(old, new)) and (
            old.records == new.records
            or new.lives.first_start > old.lives.first_start > 0
            or evidence.is_thinned(start, old.lives.first_start)
        )

    def _judge(
        self, start: int, suspects: list[Finding], ignored: Collection[int], evidence: Evidence
    ) -> None:
        rules = self._rules
        former: Sequence[Tally] | None = ()
        for one in suspects:
            family, rest = one.family, one.rest
            old = self._believed(start, family, evidence)
            risk = rules.loss(old, rest) or self._replacement(start, old, rest, family.fresh, evidence)
            one.is_shortened = risk is Risk.FEWER_RECORDS and self._is_shortened(start, family, rest)
            if risk and old.lives == UNKNOWN_LIVES and former is not None:
                # Rows of an earlier release may count documents that a corrected profile leaves out.
                former = former or evidence.job.source.as_formerly(evidence.bin(start))
                names = {identity_of(group.key, ignored) for group in family.groups}
                own = (tally for tally in former or () if identity_of(tally.key, ignored) in names)
                if former and not rules.loss(old, family.sum(own)):
                    continue
            if one.is_shortened or evidence.is_followed(start):
                continue
            is_unlabelled = len(family.groups) > 1 and loses_labels(family, ignored)
            degradation = rules.degradation(old, rest, evidence.truncated)
            one.risk = risk or (Risk.MISSING_FIELD if is_unlabelled else degradation)

    def _believed(self, start: int, family: Family, evidence: Evidence) -> Tally:
        """Return the stored tally, with no provisional records if those cannot explain what is missing."""
        live = family.live
        if not live.provisional:
            return live
        first_start, has_fewer = live.lives.first_start, family.fresh.records < live.records
        # A late record may keep the count up while the oldest one goes.
        is_oldest_gone = has_fewer or family.fresh.lives.first_start > first_start
        is_explained = evidence.may_vanish(start, first_start) and not (
            (is_oldest_gone and evidence.has_expired(first_start))
            or (has_fewer and self._lacks_settled(start, family, evidence))
        )
        return live if is_explained else live._replace(provisional=0)

    def _lacks_settled(self, start: int, family: Family, evidence: Evidence) -> bool:
        """Say whether a record that has just settled hides the loss of one that had settled before."""
        live, fresh = family.live, family.fresh
        if not (evidence.is_old(start) and fresh.lives.horizon > live.lives.horizon > 0):
            return False
        horizons = {
            group.key: Horizon.at(live.lives.horizon, False) for group in family.groups if group.fresh
        }
        later = sum(tally.records for tally in evidence.newcomers(start, horizons).values())
        return fresh.records - later < live.records - live.provisional

    def _replacement(
        self, start: int, old: Tally, rest: Tally, new: Tally, evidence: Evidence
    ) -> Risk | None:
        """Where records are known to go, another in a stored one's place is a loss, however large it is."""
        is_other = old.records == rest.records or new.lives.first_start > old.lives.first_start > 0
        if is_other and not (old.provisional or have_same_records(old, rest)):
            return Risk.REPLACED_RECORDS if evidence.is_thinned(start, old.lives.first_start) else None
        return None

    def _is_shortened(self, start: int, family: Family, rest: Tally) -> bool:
        """Say whether the missing records began earlier, and are still there with an earlier end."""
        lives, earlier = family.live.lives, self._ended_sooner.get(start - self._rules.interval, ())
        names = (identity_of(group.key, self._rules.shape.changing_places) for group in family.groups)
        return (
            lives != UNKNOWN_LIVES
            and rest.lives.begun >= lives.begun
            and any(name in earlier for name in names)
        )

    def _has_field_vanished(self, findings: Sequence[Finding], evidence: Evidence) -> bool:
        """A metric that drifts may reach zero, and a key may change, but not for want of their fields."""
        groups = [group for one in findings for group in one.family.groups]
        settled = [group for group in groups if group.live.records and not group.live.provisional]
        fresh = [group.fresh for group in groups if group.fresh]
        if not (settled and fresh):
            return False
        shape = self._rules.shape
        in_use = (
            group.live for group in settled if not (group.fresh and has_end_moved(group.live, group.fresh))
        )
        zeroed = _places_in_use(in_use) - _places_in_use(fresh)
        unused = [
            name
            for place, name in enumerate(shape.keys)
            if {group.key[place] for group in settled} - {UNKNOWN} - {tally.key[place] for tally in fresh}
        ]
        return any(
            name in evidence.lacking for name in (*(shape.metrics[place] for place in zeroed), *unused)
        )


def _ends_sooner(old: Tally, new: Tally) -> bool:
    return have_same_records(old, new) and new.lives.ended > old.lives.ended


def _horizons(lost: Iterable[Kept]) -> list[Horizon | None]:
    return [kept.horizon for kept in lost]


def _may_have_gained(old: Tally, new: Tally) -> bool:
    return new.records >= max(1, old.records) and not have_same_records(old, new)


def _may_be_among(finding: Finding, lost: Sequence[Kept]) -> bool:
    live, rest = finding.family.live, finding.rest
    if not _may_have_gained(live, rest):
        return False
    # One record is told from another by its hash.
    gained = without(rest, live)
    are_single = all(
        tally.records == 1 and tally.members for tally in (gained, *(kept.tally for kept in lost))
    )
    return not are_single or any(kept.tally.members == gained.members for kept in lost)


def _places_in_use(tallies: Iterable[Tally]) -> set[int]:
    columns = zip(*(tally.values for tally in tallies), strict=True)
    return {place for place, values in enumerate(columns) if any(abs(value) > 0 for value in values)}
