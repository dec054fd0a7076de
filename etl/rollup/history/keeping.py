"""The keeper decides what each family of a bin is stored as, once it is known what has happened to it.

A row is what the source has, and what is kept of the records that the source has lost. So a loss takes
nothing from a row, and stands in the way of nothing that the source gains.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from etl.rollup.history.evidence import Evidence
from etl.rollup.history.families import Family, Group, joined
from etl.rollup.history.findings import Examiner, Finding
from etl.rollup.history.loss import Rules, has_fallen, have_same_records
from etl.rollup.history.risks import Risk
from etl.rollup.options import Manner
from etl.summaries.row import (
    UNKNOWN_LIVES,
    UNKNOWN_MEMBERS,
    Horizon,
    Kept,
    Key,
    StoredRow,
    Tally,
    as_one_group,
    without,
)


class Composed(NamedTuple):
    """This is a group's row where that is not simply its fresh tally."""

    group: Group
    live: Tally
    kept: Kept | None
    is_needless: bool
    """The stored row says as much, and may stay untouched."""

    @property
    def tally(self) -> Tally:
        if not self.kept:
            return self.live
        return as_one_group([self.live, self.kept.tally], self.group.width, self.group.key)._replace(
            lives=self.live.lives
        )


@dataclass
class Decision:
    composed: list[Composed] = field(default_factory=list)
    alarms: list[tuple[Risk, Family]] = field(default_factory=list)
    at_edge: list[tuple[Risk, Family]] = field(default_factory=list)
    """These families are gone from where retention would take them, which is no alarm."""
    withheld: Counter[str] = field(default_factory=Counter)
    """The source has this much of each metric that is not stored, in the units of `Rules.removed`."""
    is_short: bool = False
    is_shortened: bool = False


class Keeper:
    def __init__(self, rules: Rules, manner: Manner) -> None:
        self.examiner = Examiner(rules)
        self._rules = rules
        self._manner = manner
        self._lost_until: dict[Key, tuple[int, int]] = {}
        """Each group has the end of the last bin in which it lost records, and when those had begun."""
        self._chosen = manner.overrides.chosen_groups(rules.shape.keys)

    def decide(
        self,
        start: int,
        stored: Sequence[StoredRow],
        fresh: Iterable[Tally],
        ids: Collection[str],
        evidence: Evidence,
    ) -> Decision:
        """Decide on the rows of a bin that differ. `ids` are those of all its fresh rows."""
        findings = self.examiner.findings(start, stored, fresh, evidence)
        decision = Decision(is_shortened=any(one.is_shortened for one in findings))
        if not any(one.risk or one.family.kept for one in findings) and all(row.has_origin for row in stored):
            return decision
        troubles = [found for one in findings if (found := self._trouble(start, one, ids, evidence))]
        unexplained = [one for one in troubles if one.kept and not one.kept.is_accepted]
        # With --keep, a person has said that what a family keeps is not among what it gains.
        open_to_doubt = [one for one in findings if not self._says_keep(start, one.family, evidence)]
        doubtful = self.examiner.doubtful_gains(
            start, open_to_doubt, [one.kept for one in unexplained if one.kept], evidence
        )
        for finding in doubtful:
            if not self._is_all_back(finding.family, finding.rest):
                self._hold(finding, decision, is_short=True)
        for trouble in troubles:
            self._settle(start, trouble, doubtful, decision, evidence)
        if decision.is_short:
            alarmed = {family for _, family in decision.alarms}
            for one in troubles:
                if one.finding.family not in alarmed and (one in unexplained or one.finding in doubtful):
                    decision.alarms.append((one.risk, one.finding.family))
        return decision

    def _trouble(
        self, start: int, finding: Finding, ids: Collection[str], evidence: Evidence
    ) -> "_Trouble | None":
        """Say what is wrong with a family, unless nothing is, or a flag accepts it."""
        family = finding.family
        if not finding.risk and any(not row.has_origin and row.id not in ids for row in family.rows):
            finding.risk = Risk.PREDECESSORS_ROW
        if family.kept and self._is_all_back(family, family.fresh):
            finding.risk = None
            family.kept = None
        if not (risk := finding.risk or (family.kept and Risk.FEWER_RECORDS)):
            return None
        risk = risk if ids else Risk.EMPTIED
        if self._is_chosen(start, family, evidence) and risk.is_accepted_by(self._manner.overrides.flags):
            finding.risk = None
            is_spared = family.kept and (
                not risk.is_loss or (family.kept.is_accepted and not self._manner.rewrite)
            )
            if not is_spared:
                family.kept = None
                return None
            risk = Risk.FEWER_RECORDS
        lost = self._lost(start, finding, evidence) if finding.risk and risk.is_loss else None
        kept = joined([part for part in (family.kept, lost) if part], self._rules.width)
        if kept and self._says_keep(start, family, evidence):
            kept = kept._replace(is_accepted=True)
        return _Trouble(finding, risk, lost, kept)

    def _is_all_back(self, family: Family, tally: Tally) -> bool:
        """Say whether a tally has the very records that the rows hold, with those that were lost."""
        whole, places = family.whole, self._rules.only_growing
        are_alike = not (has_fallen(whole, tally, places) or has_fallen(tally, whole, places))
        return have_same_records(whole, tally) and (whole.members != UNKNOWN_MEMBERS or are_alike)

    def _lost(self, start: int, finding: Finding, evidence: Evidence) -> Kept:
        family = finding.family
        fresh, began = family.fresh, self._began(start, finding, evidence)
        lost = without(family.live, finding.rest)._replace(lives=UNKNOWN_LIVES._replace(first_start=began))
        own = family.horizon(self._rules.shape.mutability.may_all_live)
        is_last_gone = own and not own.is_living and fresh.lives.horizon < own.last_end
        last_end = own.last_end if own and is_last_gone else 0
        edge = evidence.is_expected(start, began) and evidence.edge(start, began, last_end)
        # Both hold, and a job that outlives a retention by start is told from the lost ones only by its end.
        return Kept(lost, Horizon(*map(min, edge, own)) if edge and own else edge or own)

    def _began(self, start: int, finding: Finding, evidence: Evidence) -> int:
        """Return a time by which a lost record had begun, in milliseconds, or 0 if nothing tells."""
        family, began = finding.family, 0
        lives, keys = family.live.lives, [group.key for group in family.groups]
        if not family.fresh.records or family.fresh.lives.first_start != lives.first_start:
            began = lives.first_start
        elif finding.rest.lives.begun >= lives.begun:
            # The oldest record is still there, but the lost ones reach in from the bin before.
            known = (self._lost_until[key] for key in keys if key in self._lost_until)
            began = next((first for end, first in known if end == start), 0)
            if start <= evidence.scope.quiet_before:
                began = began or start * 1000 - 1
        self._lost_until |= dict.fromkeys(keys, (evidence.bin(start).before, began))
        return began

    def _settle(
        self,
        start: int,
        trouble: "_Trouble",
        doubtful: Sequence[Finding],
        decision: Decision,
        evidence: Evidence,
    ) -> None:
        finding, risk, lost, kept = trouble
        family = finding.family
        is_accepted = bool(kept and kept.is_accepted and risk.is_loss)
        is_quiet = is_accepted or (
            _is_retention(start, family, kept, evidence) if risk.is_loss else not evidence.is_asked_for(start)
        )
        is_tangled = bool(lost) and self._is_tangled(start, finding, evidence)
        # --keep ends the alarm, but cannot tell how much of such a gain the loss has hidden.
        decision.is_short |= is_tangled and is_accepted
        is_foreign = not all(row.is_exact and not row.lacking_keys for row in family.rows)
        is_short = False
        if finding in doubtful:
            if self._is_all_back(family, finding.rest):
                return
        elif not risk.is_loss or (lost and (is_tangled or is_foreign) and not is_accepted):
            is_short = self._has_gained(finding)
            self._hold(finding, decision, is_short)
        elif kept:
            decision.composed += self._with_kept(finding, kept, lost is not None, is_quiet)
        if is_short or not is_quiet:
            decision.alarms.append((risk, family))
        elif evidence.is_asked_for(start) and not (is_accepted or family.fresh.records):
            decision.at_edge.append((risk, family))

    def _is_tangled(self, start: int, finding: Finding, evidence: Evidence) -> bool:
        """Say whether a family has both lost and gained records, which no horizon tells apart."""
        live = finding.family.live
        is_living = live.provisional or self._rules.shape.mutability.may_all_live
        may_have_grown = is_living and evidence.is_growing(start)
        return self._has_gained(finding, by_amounts=not may_have_grown)

    def _has_gained(self, finding: Finding, by_amounts: bool = True) -> bool:
        live, rest = finding.family.live, finding.rest
        if rest.records >= max(1, live.records) and not have_same_records(live, rest):
            return True
        return by_amounts and has_fallen(rest, live, self._rules.only_growing)

    def _with_kept(self, finding: Finding, kept: Kept, has_lost: bool, is_quiet: bool) -> list[Composed]:
        """Store what the source has, and keep beside it what each group has lost."""
        groups, width = finding.family.groups, self._rules.width
        fresh = {group.key: group.fresh or as_one_group([], width, group.key) for group in groups}
        lost = self._losses_by_group(finding) if has_lost else {}
        composed = []
        for group in groups:
            parts = [tally for tally in (group.kept and group.kept.tally, lost.get(group.key)) if tally]
            tally = as_one_group(parts, width)
            # What the lost records had of a metric that the profile has gained since cannot be added.
            known = tuple(0.0 if math.isnan(value) else value for value in tally.values)
            tally = tally._replace(provisional=0, values=known, lives=kept.tally.lives)
            if not (tally.records or any(tally.values)):
                continue
            row = Composed(group, fresh[group.key], kept._replace(tally=tally), False)
            # An expected loss is written down, so that a late record of the group is told from it.
            must_note = kept.is_accepted or (is_quiet and group.fresh is not None) or group.kept is not None
            composed.append(row._replace(is_needless=not must_note and _says_the_same(group, row.tally)))
        return composed

    def _losses_by_group(self, finding: Finding) -> dict[Key, Tally]:
        family, nothing = finding.family, finding.family.sum([])
        lost = {
            group.key: without(
                group.live, without(group.fresh or nothing, finding.newcomers.get(group.key, nothing))
            )
            for group in family.groups
        }
        apart, together = family.sum(lost.values()), without(family.live, finding.rest)
        are_the_same = (apart.records, apart.members) == (together.records, together.members)
        if are_the_same and not has_fallen(apart, together, self._rules.only_growing):
            return lost
        # Records have also moved within the family, so which group has lost some is a guess. The sum is not.
        likeliest = max(
            family.groups, key=lambda group: (group.live.members == together.members, lost[group.key].records)
        )
        return {likeliest.key: together}

    def _hold(self, finding: Finding, decision: Decision, is_short: bool) -> None:
        """Leave a family's rows as they are, but for the records that are surely new."""
        for group in finding.family.groups:
            newcomers = finding.newcomers.get(group.key)
            live = as_one_group([group.live, *filter(None, [newcomers])], group.width, group.key)
            decision.composed.append(Composed(group, live, group.kept, is_needless=newcomers is None))
        if is_short:
            decision.is_short = True
            decision.withheld.update(
                self._rules.excess(finding.rest, finding.family.sum(g.live for g in finding.family.groups))
            )

    def _is_chosen(self, start: int, family: Family, evidence: Evidence) -> bool:
        """A flag is for the window and groups that a person chose, not for wherever long records lead."""
        return evidence.is_asked_for(start) and any(self._chosen(group.key) for group in family.groups)

    def _says_keep(self, start: int, family: Family, evidence: Evidence) -> bool:
        return self._manner.overrides.keep and self._is_chosen(start, family, evidence)


class _Trouble(NamedTuple):
    finding: Finding
    risk: Risk
    lost: Kept | None
    """This run is the first to write this loss down, if there is one."""
    kept: Kept | None
    """This is all that the family would keep."""


def _is_retention(start: int, family: Family, kept: Kept | None, evidence: Evidence) -> bool:
    began, last = (kept.tally.lives.first_start, kept.horizon) if kept else (0, None)
    # Where a record that is left lasts as long, only the bin tells how late the lost ones ended.
    ended = last.last_start / 1000 if last and last.last_start > family.fresh.lives.horizon else start
    return evidence.is_expected(start, began) or evidence.is_about_to_expire(max(start, ended))


def _says_the_same(group: Group, tally: Tally) -> bool:
    stored, places = as_one_group((row.tally for row in group.rows), group.width), range(group.width)
    return stored.records == tally.records and not has_fallen(tally, stored, places)
