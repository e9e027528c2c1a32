"""Guided search for modified Halpern-Pearl causes, on a two-valued system that has slopes.

Slopes choose what to try, and real passes decide. The search aims for every single and pair, and
for one larger cause for each variable that matters and is in no smaller one.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from causal.cause import MARGINAL_SHARE, Bounds, Cause, Findings
from causal.evidence import cause_of, weighed
from causal.screening import Hints, Screen, one, screen, single_effects, strongest
from causal.system import Search, System
from causal.trials import NONE, Ask, Group, Ledger, Plan, Subsets, Trial, together
from causal.witnesses import Witnesses

PARTNER_OPTIMISM = 1.4
"""A pair is tried if it would end the outcome were the weaker member this many times as strong."""
FEWEST_PAIRS, MOST_PAIRS = 12, 600
NEAR_MISS = 0.3
"""A set gets slopes of its own if it misses by less than this share of its weakest member's drop."""
LARGER_TRIES, LARGER_PARTNERS = 2, 10
GROWN, MOST_GROWN_SIZE = 3, 48
"""How many disjoint causes are grown past the bound, and from how many variables at most."""


def guided(system: System, bounds: Bounds, hints: Hints | None = None) -> Search[Findings]:
    """The system must answer `slopes` requests."""
    search = Guided(system, bounds, hints or Hints())
    return search.ledger.drive(search.findings())


class Guided:
    screen: Screen

    def __init__(self, system: System, bounds: Bounds, hints: Hints) -> None:
        self.system, self.hints = system, hints
        self.size = len(system.variables) if bounds.cause_size is None else bounds.cause_size
        self.ledger = Ledger(system, bounds.witness_size)
        self.witnesses = Witnesses(system, bounds, self.ledger)
        self.candidates: dict[Group, None] = {}
        self.budget_exhausted = False

    def findings(self) -> Plan[Findings]:
        yield from self.explore()
        return (yield from self.report([]))

    def report(self, known: list[Cause]) -> Plan[Findings]:
        """The causes in `known`, and the sets found that hold none of them."""
        taken = {name for cause in known for name in cause.variables}
        barred = {v for v, variable in enumerate(self.system.variables) if variable.name in taken}
        trials: dict[Group, Trial] = {}
        while True:  # Confirming a cause tests its subsets, and one may turn out to be the cause.
            groups = [group for group in self.minimal() if group.isdisjoint(barred)]
            if not (fresh := [group for group in groups if group not in trials]):
                break
            trials.update(zip(fresh, (yield from together(map(self.confirm, fresh))), strict=True))
        found = [cause_of(self.system, self.ledger, group, trials[group]) for group in groups]
        causes = yield from weighed(self.system, self.ledger, known + found)
        return Findings(
            causes=[cause for cause in causes if len(cause.variables) <= self.size],
            effects=single_effects(self.system, self.witnesses),
            beyond_bound=[cause for cause in causes if len(cause.variables) > self.size],
            budget_exhausted=self.budget_exhausted,
        )

    def explore(self) -> Plan[None]:
        """Try every set that may end the outcome."""
        self.screen = yield from screen(self.system, self.witnesses, self.hints)
        self.candidates = {
            one(v): None for v in self.screen.eligible if one(v) in self.ledger.lowest
        }
        if self.size >= 2:
            yield from together(map(self.settle, self.pairs()))
        for size in range(3, min(self.size, LARGER_PARTNERS) + 1):
            blocked, covered = self.blocked(), NONE.union(*self.minimal())
            least = MARGINAL_SHARE * self.screen.whole_effect
            left = [v for v in self.free() if v not in covered and self.screen.drops[v] >= least]
            yield from together(self.complete(v, size, blocked) for v in left)
        yield from self.grow()

    def minimal(self) -> list[Group]:
        """The sets that end the outcome, and hold no smaller one that might."""
        ledger, blocked = self.ledger, self.blocked()
        ending = (group for group in self.candidates if ledger.ends(ledger.lowest[group]))
        return sorted(
            (g for g in ending if not blocked.below(g)), key=lambda g: (len(g), sorted(g))
        )

    def blocked(self) -> Subsets:
        return Subsets(g for g in self.candidates if not self.ledger.holds(self.ledger.lowest[g]))

    def free(self) -> list[int]:
        """The variables that are no cause alone."""
        ledger = self.ledger
        return [
            v
            for v in self.screen.eligible
            if one(v) not in ledger.lowest or ledger.holds(ledger.lowest[one(v)])
        ]

    def pairs(self) -> list[Group]:
        """Each anchor with each partner that may close what is left of its gap, best first."""
        ledger, screen, free = self.ledger, self.screen, np.array(self.free(), dtype=int)
        chances: dict[Group, float] = {}
        sloped = {trial.ablated: trial for trial in ledger.slopes}
        for anchor in set(screen.anchors).intersection(free.tolist()):
            left = ledger.margins[ledger.lowest[one(anchor)]] - ledger.line
            local = -ledger.slopes[sloped[one(anchor)]].ablate
            redundant = np.minimum(screen.restores, screen.restores[anchor])
            chance = np.fmax(local, np.maximum(screen.drops, redundant))[free] / left
            for index in np.argsort(-chance)[
                : max(FEWEST_PAIRS, (chance * PARTNER_OPTIMISM >= 1).sum())
            ]:
                if free[index] != anchor:
                    pair = frozenset([anchor, int(free[index])])
                    chances[pair] = max(chance[index], chances.get(pair, -np.inf))
        ranked = sorted(chances, key=lambda pair: (-chances[pair], sorted(pair)))
        wanted = max(FEWEST_PAIRS, sum(c * PARTNER_OPTIMISM >= 1 for c in chances.values()))
        self.budget_exhausted = wanted > MOST_PAIRS
        return ranked[: min(wanted, MOST_PAIRS)]

    def settle(self, group: Group) -> Plan[bool]:
        """Whether some witness lets `group` end the outcome. A near miss gets a second round."""
        ledger = self.ledger
        if group not in self.candidates:
            yield Ask([self.witnesses.propose(group)])
            self.candidates[group] = None
            trial = ledger.lowest[group]
            weakest = min(abs(self.screen.drops[v]) for v in group)
            if 0 < ledger.margins[trial] - ledger.line < NEAR_MISS * weakest:
                yield from self.witnesses.improve(trial)
        return ledger.ends(ledger.lowest[group])

    def complete(self, variable: int, size: int, blocked: Subsets) -> Plan[None]:
        """Look for one cause of `size` that holds `variable`."""
        for group in list(self._completions(variable, size, blocked))[:LARGER_TRIES]:
            if (yield from self.settle(group)):
                smaller = yield from together(self.settle(group - {v}) for v in sorted(group))
                if not any(smaller):
                    return

    def _completions(self, variable: int, size: int, blocked: Subsets) -> Iterator[Group]:
        """Best is a set that clears the threshold by as much as its largest subset misses it."""
        ledger, screen = self.ledger, self.screen
        others = [v for v in self.free() if v != variable]
        partners = strongest(others, screen.drops, 0, 0, LARGER_PARTNERS)
        scored = []
        for base in map(frozenset, combinations(partners, size - 1)):
            group = base | {variable}
            if blocked.below(group):
                continue
            left = screen.margin - ledger.line - sum(screen.drops[v] for v in base)
            if base in self.candidates:
                left = ledger.margins[ledger.lowest[base]] - ledger.line
            over = screen.drops[variable] - left
            if PARTNER_OPTIMISM * screen.drops[variable] >= left:
                scored.append((abs(over - min(screen.drops[v] for v in group) / 2), sorted(group)))
        return (frozenset(group) for _, group in sorted(scored))

    def grow(self) -> Plan[None]:
        """Where slopes led nowhere, ablate more and more until the outcome ends, then prune."""
        screen, ledger = self.screen, self.ledger
        found = [group for group in self.minimal() if group.isdisjoint(self.hints.inputs)]
        taken = self.hints.inputs.union(*found)
        promise = np.maximum(screen.drops, screen.restores)
        order = sorted((v for v in self.free() if v not in taken), key=lambda v: -promise[v])
        if found and not (order and screen.restores[order[0]] >= screen.margin - ledger.line):
            return
        for _ in range(GROWN):
            order = order[:MOST_GROWN_SIZE]
            sizes = sorted({min(len(order), round(1.5**n)) for n in range(2, 11)} - {0})
            trials = [self.witnesses.propose(frozenset(order[:size])) for size in sizes]
            yield Ask(trials)
            if not (ending := [trial for trial in trials if ledger.ends(trial)]):
                return
            group = yield from self._shrink(ending[0].ablated, reversed(order))
            if found and len(group) > self.size:
                return
            self.candidates[group] = None
            order = [v for v in order if v not in group]

    def _shrink(self, group: Group, weakest_first: Iterable[int]) -> Plan[Group]:
        for variable in weakest_first:
            if variable in group and len(group) > 1:
                trial = self.witnesses.propose(group - {variable})
                yield Ask([trial])
                if self.ledger.ends(trial):
                    group = trial.ablated
        return group

    def confirm(self, group: Group) -> Plan[Trial]:
        """Prune the witness, measure each member's part, and put the subsets to the test."""
        trial = yield from self.witnesses.prune(group)
        subsets = [group - {v} for v in sorted(group)] if len(group) > 1 else []
        yield Ask([Trial(subset, trial.frozen) for subset in subsets])
        if len(group) > 2:
            yield from together(map(self.settle, subsets))
        self.candidates.update(dict.fromkeys(subsets))
        return trial
