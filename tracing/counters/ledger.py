"""Collecting a file's readings, and choosing the steps that its figures are over."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dflash2.english import counted
from tracing.counters.pooling import Tally, pool
from tracing.counters.readings import Basis, CounterFile, Form, Pool, Reading, Unit
from tracing.counters.stated import ESTIMATED_STEPS, Derived, Group, Stated, derive
from tracing.counters.units import unit_name

MOST_GROUPS = 100
LEFT_OUT = "Left out:"  # begins each note on readings that are in no figure
_MOST_ENGINES_NAMED = 10
_MOST_HELD = 200  # readings that wait for a later one
# Where tokens are not exact, this many more steps than the engine counts may be first tokens.
_FIRST_TOKENS = 0.1
_ROUGH_STEPS = (
    "The steps that did not draft are estimated from the tokens generated. An answer's first token "
    "may count as one, so the length is a little low if answers are short."
)
_ROOM_FOR_STEPS = (
    "The tokens generated leave room for more steps (up to {steps:,.0f}), which answers' first "
    "tokens can explain. So every step is taken to have drafted."
)
_UNCHECKED = (
    "In {readings}, the file does not show that every step drafted, as it does for the others."
)
_NEVER_DRAFTED = "the server or model drafted nothing at all, so it may have no drafter"
_MAY_BE_CUT = "the file ends before it says whether there were drafts"
_UNDRAFTED = "In {readings}, no drafts are logged, so each token counts as a step."
_UNDRAFTED_LAST = (
    "The last {unit} logs no drafts, and counts as having none. The file may be cut short there."
)


@dataclass
class _Totals:
    """The sums that say how the engine's own counts stand to those over all steps."""

    usable_readings: int = 0
    # Of the readings whose drafting steps are known:
    drafting_steps: float = 0
    drafted: float = 0
    own_tokens: float = 0  # what the engine divides by those steps
    verified: float = 0
    drafted_beside_verified: float = 0
    # Of the readings whose steps are all known:
    drafting_steps_among_all: float = 0
    other_steps: float = 0
    unsorted_steps: float = 0  # which may have drafted or not
    surplus: float = 0
    tokens_are_exact: bool = True
    every_step_drafts: bool = True

    def add(self, stated: Stated, derived: Derived) -> None:
        drafting = derived.over_drafting_steps
        over_all = derived.over_all_steps
        self.every_step_drafts &= stated.every_step_drafts
        if drafting:
            self.drafting_steps += drafting.steps
            self.drafted += drafting.drafted or 0
            self.own_tokens += drafting.steps + drafting.accepted
            if stated.own_length_has_first_token and over_all:
                self.own_tokens += 1 - over_all.surplus
            if stated.verified is not None:
                self.verified += stated.verified
                self.drafted_beside_verified += drafting.drafted or 0
        if not over_all:
            return
        self.tokens_are_exact &= stated.tokens_are_exact
        self.surplus += over_all.surplus
        if drafting:
            self.drafting_steps_among_all += drafting.steps
            self.other_steps += over_all.steps - drafting.steps
        elif stated.drafted_nothing:
            self.other_steps += over_all.steps
        else:
            self.unsorted_steps += over_all.steps


class _Column:
    """The readings that have one meaning of `steps`: in their order, and added up by group."""

    def __init__(self) -> None:
        self.tally = Tally()
        self.with_drafts = 0  # readings
        self.remarks: Counter[str] = Counter()
        self._by_group: dict[Group, list[Reading]] = defaultdict(list)

    def add(self, parts: Sequence[tuple[Group, Reading]]) -> None:
        """Add one reading, which is the sum of its groups' parts."""
        for group, part in parts:
            _append_within_bounds(self._by_group[group], part)
        reading = parts[0][1]
        if len(parts) > 1:
            reading = _as_one_reading([part for _, part in parts])
        self.tally.add(reading)
        if reading.drafted != 0:
            self.with_drafts += 1

    def groups(self) -> dict[str, Pool]:
        """Each group's readings by its name, if there are several.

        A group that names only a part of what another does is a line that lost its context.
        """
        all_groups = [set(group) for group in self._by_group]
        groups = [
            group for group in self._by_group if not any(set(group) < other for other in all_groups)
        ]
        if len(groups) < 2:
            return {}
        shared = set(groups[0]).intersection(*groups)
        return {
            ", ".join(part for part in group if part not in shared): pool(self._by_group[group])
            for group in sorted(groups)
        }


class Ledger:
    """Takes what a file states, one request or interval at a time, and makes its counters."""

    def __init__(self, form: Form, unit: Unit) -> None:
        self.count = 0  # of the readings that tell of drafts, whether or not they are used
        self.answers = 0  # that the file shows, if their first tokens are among inexact tokens
        self._form = form
        self._unit = unit
        self._engines: list[str] = []
        self._groups: set[Group] = set()
        self._all_steps = _Column()
        self._drafting_steps = _Column()
        self._ratios = _Column()
        self._drafts = _Column()
        self._faults: Counter[str] = Counter()
        self._totals = _Totals()
        self._groups_that_draft: set[Group] = set()
        self._undrafted: dict[Group, list[Reading]] = defaultdict(list)  # until their group drafts
        self._fruitless: list[Stated] = []  # until another reading tells the size of a block
        self._tokens_are_trusted = True

    def add(self, stated: Stated) -> None:
        """Take the figures of one request or interval."""
        if stated.drafted_nothing:
            self._add_undrafted(stated)
            return
        derived = derive(stated)
        lacks_steps = derived.of_ratios or derived.of_drafts
        if lacks_steps and stated.accepted == 0 and stated.drafted:
            self._fruitless.append(stated)
            self._release_fruitless(must=len(self._fruitless) > _MOST_HELD)
            return
        self._enter([(stated, derived)])
        self._release_fruitless(must=False)

    def add_together(self, parts: Sequence[Stated]) -> None:
        """Take the figures of several groups in one interval."""
        busy = [part for part in parts if part.tokens or not part.drafted_nothing]
        if busy:
            self._enter([(part, derive(part)) for part in busy])

    def leave_out(self, reason: str) -> None:
        """Count a reading that cannot be used. The reason ends the sentence "... since"."""
        self.count += 1
        self._faults[reason] += 1

    def restart(self, server: Group) -> None:
        """Mark a new start of a server, which may now have a drafter or have none."""
        for group in self._groups:
            if group[: len(server)] == server:
                self._drop_undrafted(group)
                self._groups_that_draft.discard(group)

    def distrust_tokens(self) -> None:
        """Use no count of generated tokens, since they may belong to other readings."""
        self._tokens_are_trusted = False

    def finish(self, notes: Sequence[str] = ()) -> CounterFile | None:
        """The counters, with some notes of the reader's first; None if nothing told of drafts."""
        self._release_fruitless(must=True)
        if not self.count:
            return None
        for group in list(self._undrafted):
            self._drop_undrafted(group)
        column, basis, basis_notes = self._choose()
        faults = self._faults.copy()
        unused = self._totals.usable_readings - column.with_drafts
        if unused > 0:
            faults["the file does not give their steps as it does the others'"] = unused
        if basis != "all steps":
            del faults[_NEVER_DRAFTED], faults[_MAY_BE_CUT]
        file = CounterFile(
            engine=" and ".join(self._engines),
            form=self._form,
            unit=self._unit,
            readings=column.tally.readings(),
            counted=column is not self._ratios,
            notes=[*notes, *basis_notes, *self._notes(column, faults)],
            basis=basis,
            groups=column.groups(),
            left_out=faults.total(),
        )
        self._add_engines_own(file, column)
        return file

    def _add_undrafted(self, stated: Stated) -> None:
        reading = derive(stated).over_all_steps
        if reading is None:
            return
        group = self._group(stated)
        if stated.may_be_cut:
            if not self._all_steps.remarks[_UNDRAFTED]:
                self._faults[_MAY_BE_CUT] += 1
                return
            self._all_steps.remarks[_UNDRAFTED_LAST] += 1
        _append_within_bounds(self._undrafted[group], reading)
        if group in self._groups_that_draft:
            self._release_undrafted(group)

    def _release_undrafted(self, group: Group) -> None:
        for reading in self._undrafted.pop(group, ()):
            self._all_steps.add([(group, reading)])
            self._all_steps.remarks[_UNDRAFTED] += reading.sums().readings
            self._totals.other_steps += reading.steps

    def _drop_undrafted(self, group: Group) -> None:
        if readings := self._undrafted.pop(group, None):
            self._faults[_NEVER_DRAFTED] += pool(readings).pooled.readings

    def _release_fruitless(self, must: bool) -> None:
        """Enter the readings that accepted nothing, whose length of 1 does not tell their steps.

        Leaving them out would raise the file's figure, so they get the others' drafts a step.
        """
        drafted = self._totals.drafted
        if not (drafted or must):
            return
        drafts_a_step = drafted / self._totals.drafting_steps if drafted else None
        for stated in self._fruitless:
            if drafts_a_step and stated.drafted:
                steps = max(1, round(stated.drafted / drafts_a_step))
                stated = replace(stated, steps=steps, remarks=[*stated.remarks, ESTIMATED_STEPS])
            self._enter([(stated, derive(stated))])
        self._fruitless = []

    def _enter(self, parts: Sequence[tuple[Stated, Derived]]) -> None:
        by_column: dict[_Column, list[tuple[Group, Reading]]] = defaultdict(list)
        usable = False
        for stated, derived in parts:
            if stated.engine not in self._engines and len(self._engines) < _MOST_ENGINES_NAMED:
                self._engines.append(stated.engine)
            if derived.fault:
                self.leave_out(derived.fault)
                continue
            group = self._group(stated)
            self._groups_that_draft.add(group)
            self._release_undrafted(group)
            self._totals.add(stated, derived)
            usable |= not stated.drafted_nothing
            for column, reading in (
                (self._all_steps, derived.over_all_steps),
                (self._drafting_steps, derived.over_drafting_steps),
                (self._ratios, derived.of_ratios),
                (self._drafts, derived.of_drafts),
            ):
                if reading:
                    by_column[column].append((group, reading))
                    column.remarks.update(set(derived.remarks))
        for column, readings in by_column.items():
            column.add(readings)
        if usable:
            self.count += 1
            self._totals.usable_readings += 1

    def _group(self, stated: Stated) -> Group:
        if stated.group not in self._groups and len(self._groups) >= MOST_GROUPS:
            return ("all others",)
        self._groups.add(stated.group)
        return stated.group

    def _choose(self) -> tuple[_Column, Basis, list[str]]:
        """The column that tells most, of those that hold at least half as many readings as any."""
        all_steps = self._all_steps.with_drafts if self._tokens_are_trusted else 0
        drafting_steps = self._drafting_steps.with_drafts
        ratios = self._ratios.with_drafts
        most = max(all_steps, drafting_steps, ratios, self._drafts.with_drafts)
        if all_steps and 2 * all_steps >= most:
            return self._choose_over_all_steps()
        if drafting_steps and 2 * drafting_steps >= most:
            return self._drafting_steps, "drafting steps", []
        if ratios and 2 * ratios >= most:
            return (
                self._ratios,
                "all steps" if self._totals.every_step_drafts else "drafting steps",
                [],
            )
        return self._drafts, "no steps", []

    def _choose_over_all_steps(self) -> tuple[_Column, Basis, list[str]]:
        """The engine's own counts if the tokens show that they are of all steps; else ours."""
        totals = self._totals
        if totals.unsorted_steps or totals.surplus or not self._other_steps_are_first_tokens():
            return self._all_steps, "all steps", [] if totals.tokens_are_exact else [_ROUGH_STEPS]
        notes = []
        if totals.other_steps:
            notes.append(_ROOM_FOR_STEPS.format(steps=totals.other_steps))
        if unchecked := self._drafting_steps.with_drafts - self._all_steps.with_drafts:
            notes.append(_UNCHECKED.format(readings=counted(unchecked, unit_name(self._unit))))
        return self._drafting_steps, "all steps", notes

    def _other_steps_are_first_tokens(self) -> bool:
        """Whether the steps beyond the engine's count, if any, may all be answers' first tokens."""
        totals = self._totals
        if totals.tokens_are_exact:
            return not totals.other_steps
        unexplained = totals.other_steps - self.answers
        return unexplained <= _FIRST_TOKENS * totals.drafting_steps_among_all

    def _add_engines_own(self, file: CounterFile, column: _Column) -> None:
        """Add the figures over the drafting steps, as far as they are of the same readings."""
        totals = self._totals
        if column is self._drafting_steps:
            file.drafting_steps = totals.drafting_steps
        elif column is not self._all_steps:
            return
        elif not totals.unsorted_steps:
            file.drafting_steps = totals.drafting_steps_among_all
        if totals.drafting_steps:
            file.engine_length = totals.own_tokens / totals.drafting_steps
        whole = pool(file.readings)
        counts_are_of_all = totals.drafted_beside_verified == whole.drafted
        if counts_are_of_all and whole.accepted <= totals.verified <= (whole.drafted or 0):
            file.verified = totals.verified

    def _notes(self, column: _Column, faults: Counter[str]) -> list[str]:
        notes = [
            remark.format(
                readings=counted(count, unit_name(self._unit)), unit=unit_name(self._unit)
            )
            for remark, count in column.remarks.items()
        ]
        notes += [
            f"{LEFT_OUT} {counted(count, unit_name(self._unit))}, since {reason}."
            for reason, count in faults.items()
        ]
        return notes


def _append_within_bounds(readings: list[Reading], reading: Reading) -> None:
    """Append a reading to some, and pool them all when there are too many."""
    readings.append(reading)
    if len(readings) > _MOST_HELD:
        readings[:] = [pool(readings)]


def _as_one_reading(parts: Sequence[Reading]) -> Reading:
    """Add up the parts of one reading. It has figures by slot only if all of them do."""
    whole = pool(parts)
    has_slots = whole.pooled.readings_with_slots == len(parts)
    return Reading(
        steps=whole.steps,
        accepted=whole.accepted,
        drafted=whole.drafted,
        rate=whole.rate,
        survived=(whole.survived or []) if has_slots else None,
        surplus=whole.surplus,
    )
