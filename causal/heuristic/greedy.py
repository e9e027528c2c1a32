"""Greedy contingency search for the updated (2005) definition, where a witness may be ablated.

For a variable x it looks for a contingency on which the outcome depends on x: first among the
sets that guided search saw end the outcome, then by ablating the complement of x and restoring
components until the dependence appears. Dependence alone is AC2(a) and one case of AC2(b), so the
witness is pruned, AC2(b) is checked on all its subsets, and slopes attack the rest of AC2(b).
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from causal.cause import MARGINAL_SHARE, Bounds, Cause, Findings
from causal.heuristic.evidence import cause_of
from causal.heuristic.guided import Guided
from causal.heuristic.screening import Hints, one, strongest
from causal.heuristic.trials import NONE, Ask, Group, Plan, Trial, together
from causal.system import Search, System

KNOWN_TRIES = 3
"""How many of guided search's sets are tried as a contingency for each variable."""
FEWEST_RESTORED, MOST_RESTORED = 8, 24
"""How many variables get a complement of their own."""
RESTORING_PASSES, ATTACK_ROUNDS = 5, 3


def greedy(system: System, bounds: Bounds, hints: Hints | None = None) -> Search[Findings]:
    """The system must be two-valued, and answer `slopes` requests."""
    search = Greedy(system, bounds, hints or Hints())
    return search.ledger.drive(search.findings())


class Greedy(Guided):
    def findings(self) -> Plan[Findings]:
        yield from self.explore()
        screen, groups = self.screen, self.minimal()
        self.promise = np.maximum(screen.drops, screen.restores)
        least = MARGINAL_SHARE * screen.whole_effect / 2
        strong = strongest(screen.eligible, self.promise, least, FEWEST_RESTORED, MOST_RESTORED)
        candidates = [v for v in sorted(NONE.union(*groups, strong)) if one(v) not in groups]
        singles = yield from together(self.single(v, groups, v in strong) for v in candidates)
        found = yield from self.report([cause for cause in singles if cause])
        # A witness of actual values changes nothing while X is actual, so AC2(b) cannot fail.
        causes, beyond = (
            [replace(cause, ac2b=cause.ac2b or "exhaustive") for cause in some]
            for some in (found.causes, found.beyond_bound)
        )
        return replace(found, causes=causes, beyond_bound=beyond)

    def single(self, x: int, groups: list[Group], restore: bool) -> Plan[Cause | None]:
        ledger = self.ledger
        # The partner that is furthest from being a cause alone is likeliest to pass AC2(b).
        holding = sorted(
            (group for group in groups if x in group),
            key=lambda group: sum(self.screen.drops[v] for v in group - {x}),
        )
        for group in holding[:KNOWN_TRIES]:
            if cause := (yield from self.examine(x, ledger.lowest[group])):
                return cause
        return (yield from self.restore(x)) if restore else None

    def restore(self, x: int) -> Plan[Cause | None]:
        """Restore the weakest first. One that the outcome cannot spare is restored for good."""
        ledger, room = self.ledger, self.witnesses.size
        others = [v for v in self.screen.eligible if v != x and v not in self.hints.inputs]
        order = sorted(others, key=lambda v: -self.promise[v])
        for _ in range(RESTORING_PASSES):
            sizes = sorted(
                {len(order), *range(1, min(room, len(order), 8) + 1)} - {0}, reverse=True
            )
            kept = [Trial(frozenset(order[:size]), one(x)) for size in sizes]
            yield Ask(kept)
            size = next((len(trial.ablated) for trial in kept if ledger.holds(trial)), 0)
            if size:
                ablated = frozenset([x, *order[:size]])
                frozen = self.witnesses.propose(ablated).frozen
                if cause := (yield from self.examine(x, Trial(ablated, frozen))):
                    return cause
            if size == len(order):
                break
            # If it ended the outcome and still failed, the contingency was too harsh already.
            harsh = size and ledger.ends(Trial(ablated, frozen))
            del order[size - 1 if harsh else size]
        return None

    def examine(self, x: int, trial: Trial) -> Plan[Cause | None]:
        """The cause in `trial`, if it ends the outcome, fits the bound and passes AC2(b)."""
        ledger = self.ledger
        yield Ask([trial])
        if not ledger.ends(trial):
            return None
        for v in sorted(trial.ablated - {x}, key=self.promise.__getitem__)[
            : -self.witnesses.size or None
        ]:
            leaner = Trial(trial.ablated - {v}, trial.frozen)
            yield Ask([leaner])
            if not ledger.ends(leaner):
                break
            trial = leaner
        if len(trial.ablated) - 1 > self.witnesses.size:
            return None
        trial = yield from self.witnesses.strip(trial, keep=one(x))
        contingency = trial.ablated - {x}
        if len(contingency) + len(trial.frozen) > self.witnesses.size:
            return None
        if contingency and not (yield from self.survives(x, contingency, trial.frozen)):
            return None
        cause = cause_of(self.system, ledger, one(x), trial)
        return replace(cause, ac2b="searched" if contingency else "exhaustive")

    def survives(self, x: int, contingency: Group, frozen: Group) -> Plan[bool]:
        """AC2(b): with x held, no part of the witness ends the outcome, whatever else is frozen."""
        ledger = self.ledger
        # The worst freezing for this contingency is found once, and serves every x.
        worst = (yield from self.attack(Trial(contingency, frozen), NONE, contingency)).frozen
        first = Trial(contingency, worst | {x})
        yield Ask([first])
        if not ledger.holds(first):
            return False
        parts = [part for part in _subsets(contingency) if part]
        attacks = [Trial(part, worst | {x}) for part in parts]
        trials = [Trial(part, held | {x}) for part in parts for held in _subsets(frozen)]
        rest = frozenset(np.flatnonzero(self.witnesses.pool).tolist()) - contingency
        trials += [*attacks, *(Trial(part, rest) for part in parts)]
        yield Ask(trials)
        if not all(map(ledger.holds, trials)):
            return False
        lowest = min(attacks, key=ledger.margins.__getitem__)
        return ledger.holds((yield from self.attack(lowest, one(x), contingency)))

    def attack(self, trial: Trial, held: Group, barred: Group) -> Plan[Trial]:
        """Freeze all that slopes say would lower the margin, for a few rounds; give the lowest."""
        ledger, seen = self.ledger, [trial]
        for _ in range(ATTACK_ROUNDS):
            yield Ask(slopes=[seen[-1]])
            gains = self.witnesses.gains_at(seen[-1])
            gains[list(seen[-1].frozen)] += 2 * self.witnesses.least_gain + 1e-12
            useful = np.flatnonzero(self.witnesses.pool & (gains > self.witnesses.least_gain))
            seen.append(Trial(trial.ablated, frozenset(useful.tolist()) - barred | held))
            yield Ask([seen[-1]])
            if not ledger.holds(seen[-1]) or seen[-1] == seen[-2]:
                break
        return min(seen, key=ledger.margins.__getitem__)


def _subsets(group: Group) -> Iterator[Group]:
    for size in range(len(group) + 1):
        yield from map(frozenset, combinations(sorted(group), size))
