"""Logic programs: Horn clauses with negation as failure, for one goal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from causal.errors import InputError
from causal.system import Floats

Clause = frozenset[tuple[str, bool]]
"""A body: each literal is a variable and the truth value that it needs."""
Bools = NDArray[np.bool_]
"""As a world: one truth value for each of a program's variables."""
Signs = NDArray[np.int64]
"""[clause, variable]: 1 for a plain literal, -1 for a negated one, 0 for none."""
Negation = Literal["strong", "classical"]
MOST_CLAUSES = 4096
MOST_TABLE_VARIABLES = 22


@dataclass(frozen=True)
class Program:
    """`head` holds when the body of any clause does. A variable need not occur in a clause."""

    variables: tuple[str, ...]
    clauses: tuple[Clause, ...]
    head: str = "win"

    def __post_init__(self) -> None:
        if not self.clauses:
            raise InputError(
                f"{self.head!r} is never true: the program has no clause that can hold"
            )
        if not all(self.clauses):
            raise InputError(f"{self.head!r} is always true: the program has an empty clause")

    def __str__(self) -> str:
        """As a rule: `(A & ~B) | C`."""
        bodies = [self._literals(clause, "~") for clause in self.clauses]
        return " | ".join(
            f"({' & '.join(body)})" if len(body) > 1 < len(bodies) else " & ".join(body)
            for body in bodies
        )

    def listing(self) -> str:
        """As a program file: `win :- A, not B.`"""
        return "".join(
            f"{self.head} :- {', '.join(self._literals(clause, 'not '))}.\n"
            for clause in self.clauses
        )

    def _literals(self, clause: Clause, negation: str) -> list[str]:
        needs = dict(clause)
        return [
            ("" if needs[name] else negation) + name for name in self.variables if name in needs
        ]

    @cached_property
    def signs(self) -> Signs:
        column = {name: place for place, name in enumerate(self.variables)}
        signs = np.zeros((len(self.clauses), len(self.variables)), dtype=np.int64)
        for row, clause in enumerate(self.clauses):
            for name, needed in clause:
                signs[row, column[name]] = 1 if needed else -1
        return signs

    def satisfied(self, worlds: Bools) -> Bools:
        return satisfied(self.signs, worlds)

    def holds(self, worlds: Bools) -> Bools:
        return np.asarray(self.satisfied(worlds).any(axis=-1))

    def table(self) -> Bools:
        """The truth table, with an axis of length 2 for each variable."""
        if (count := len(self.variables)) > MOST_TABLE_VARIABLES:
            raise InputError(
                f"{count} variables are too many to enumerate every world: the limit is "
                f"{MOST_TABLE_VARIABLES}. The network scorer has no such limit"
            )
        table = np.zeros((2,) * count, dtype=bool)
        for row in self.signs.tolist():
            table[tuple(int(sign > 0) if sign else slice(None) for sign in row)] = True
        return table

    def target(self, world: Bools, negation: Negation) -> "Program":
        """What there is to explain in `world`: this program on a win, its negation on a loss.

        Strong negation is the one clause that every literal which failed, fails.
        """
        if self.holds(world):
            return self
        if negation == "classical":
            clauses = complement(self.clauses)
        else:
            facts = frozenset(zip(self.variables, world.tolist(), strict=True))
            failed = frozenset().union(*self.clauses) - facts
            clauses = [frozenset((name, not needed) for name, needed in failed)]
        return replace(self, clauses=tuple(clauses), head="loss")

    def relevant(self, world: Bools) -> Bools:
        """Which variables occur in a clause that holds in `world`."""
        return np.asarray(self.signs[self.satisfied(world)].any(axis=0))


def bipolar(truths: Bools) -> Floats:
    return np.where(truths, 1.0, -1.0)


def satisfied(signs: Signs, worlds: Bools) -> Bools:
    """[..., clause]: whether each body holds."""
    return bipolar(worlds) @ signs.T == np.abs(signs).sum(axis=1)


def all_worlds(variables: int) -> Bools:
    """[world, variable], in the order of a flattened truth table."""
    return (np.arange(2**variables)[:, None] >> np.arange(variables)[::-1]) % 2 == 1


def simplified(clauses: Iterable[Clause]) -> list[Clause]:
    """Without duplicates, contradictions and supersets, in the order given.

    Nothing else is simplified, because the clause structure is the hypothesis.
    """
    possible = [clause for clause in dict.fromkeys(clauses) if len(dict(clause)) == len(clause)]
    kept: set[Clause] = set()
    for _, same_size in groupby(sorted(possible, key=len), key=len):
        kept |= {clause for clause in same_size if not any(map(clause.issuperset, kept))}
        _check_size(len(kept), MOST_CLAUSES)
    return [clause for clause in possible if clause in kept]


def conjunction(parts: Iterable[Sequence[Clause]]) -> list[Clause]:
    """The clauses of "every part holds"."""
    clauses: list[Clause] = [frozenset()]
    for part in parts:
        _check_size(len(clauses) * len(part), 16 * MOST_CLAUSES)
        clauses = simplified(left | right for left in clauses for right in part)
    return clauses


def complement(clauses: Iterable[Clause]) -> list[Clause]:
    """The clauses of "no clause holds"."""
    return conjunction(
        [frozenset({(name, not needed)}) for name, needed in sorted(clause)] for clause in clauses
    )


def _check_size(clauses: int, limit: int) -> None:
    if clauses > limit:
        raise InputError(f"the rule or its negation expands to more than {MOST_CLAUSES} clauses")


def rule_of(table: Bools, variables: Sequence[str]) -> str:
    """A rule with this truth table, with no literal and no clause to spare."""
    if table.all() or not table.any():
        return "always" if table.any() else "never"
    cubes = []
    covers = np.zeros(table.shape, dtype=int)
    while (uncovered := np.argwhere(table & (covers == 0))).size:
        cube: list[int | slice] = uncovered[0].tolist()
        for axis in sorted(range(table.ndim), key=uncovered[0].__getitem__):
            wider = [*cube[:axis], slice(None), *cube[axis + 1 :]]
            if table[tuple(wider)].all():
                cube = wider
        cubes.append(tuple(cube))
        covers[cubes[-1]] += 1
    clauses = []
    for index in reversed(cubes):
        if covers[index].min() > 1:
            covers[index] -= 1
        else:
            fixed = zip(variables, index, strict=True)
            clauses.append(frozenset((name, at == 1) for name, at in fixed if isinstance(at, int)))
    return str(Program(tuple(variables), tuple(clauses)))
