"""The smallest logic program that says when an outcome survives, from many inputs' truth tables.

A clause is a row of signs, as in `Program.signs`. World 0 is always the actual one, in which every
variable is true and the outcome is known to hold, so every program here holds in it. A single
row of zeros is the program that always holds.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from causal.logic.program import Bools, Program, Signs, satisfied
from causal.system import Floats

MOST_VARIABLES = 12
MOST_LITERALS = 30
MOST_NEGATING_CLAUSES = 2048
BEAM = 16
FOLDS = 4
NEGATION_COST = 1e-3
"""Less than one outcome, so it only breaks ties, in favour of programs without negation."""


def induce(worlds: Bools, outcomes: Bools) -> Signs:
    """Fit `outcomes` [input, world], of two inputs or more, in `worlds` [world, variable].

    The size is chosen by cross-validation over inputs, with the one-standard-error rule. Where
    most worlds are unseen it is over worlds too, or a large program would win by memorising them.
    """
    folds = np.arange(len(outcomes)) % FOLDS
    sampled = 2 * len(worlds) <= 2 ** worlds.shape[1]
    world_folds = stratified_folds(outcomes)
    agreement = np.empty((MOST_LITERALS + 1, len(outcomes)))
    for fold in np.unique(folds):
        tested = (world_folds == fold) | (not sampled)
        fitted = (world_folds != fold) | (not sampled)
        programs = best_by_size(worlds[fitted], outcomes[np.ix_(folds != fold, fitted)])
        for size, signs in enumerate(programs):
            right = predict(signs, worlds[tested]) == outcomes[np.ix_(folds == fold, tested)]
            agreement[size, folds == fold] = right.mean(axis=1)
    means = agreement.mean(axis=1)
    error = agreement[means.argmax()].std(ddof=1) / np.sqrt(len(outcomes))
    return best_by_size(worlds, outcomes)[np.argmax(means >= means.max() - error)]


def stratified_folds(outcomes: Bools, seed: int = 0) -> NDArray[np.intp]:
    """Each world's fold, and -1 for the actual one. The outcome survives about as often in each."""
    survivals = outcomes[:, 1:].sum(axis=0)
    order = np.lexsort([np.random.default_rng(seed).random(len(survivals)), survivals])
    return np.append(-1, np.argsort(order) % FOLDS)


def best_by_size(worlds: Bools, outcomes: Bools) -> list[Signs]:
    """For each size from 0, the program of at most that many literals that is right most often.

    A beam search: each size keeps its best programs, and hands them on with one clause more.
    """
    gains = 2.0 * outcomes.sum(axis=0) - len(outcomes)
    clauses = _clauses(worlds, gains)
    covers = satisfied(clauses, worlds).T
    weights = covers.T.astype(float)
    lengths, negations = np.abs(clauses).sum(axis=1), (clauses < 0).sum(axis=1)
    of_length = {int(n): np.flatnonzero(lengths == n) for n in np.unique(lengths) if n}
    scores: list[dict[frozenset[int], float]] = [{} for _ in range(MOST_LITERALS + 1)]
    scores[0][frozenset()] = 0.0
    best, best_score, found = np.zeros((1, worlds.shape[1]), dtype=np.int64), gains.sum(), []
    for size, reached in enumerate(scores):
        beam = sorted(reached, key=reached.__getitem__, reverse=True)[:BEAM]
        if size and beam and reached[beam[0]] > best_score:
            best, best_score = clauses[sorted(beam[0])], reached[beam[0]]
        found.append(best)
        if not beam:
            continue
        uncovered = np.array([~covers[list(program)].any(axis=0) for program in beam])
        added = (uncovered * gains) @ weights - NEGATION_COST * negations
        # The first clause is the one that holds in the actual world, whatever that costs.
        allowed = added > 0 if size else negations == 0
        totals = np.where(allowed, added + [[reached[program]] for program in beam], -np.inf)
        for length, columns in of_length.items():
            if size + length <= MOST_LITERALS:
                block = totals[:, columns]
                for row, column in zip(*_largest(block, 2 * BEAM), strict=True):
                    program = beam[row] | {int(columns[column])}
                    scores[size + length][program] = block[row, column]
    return found


def predict(signs: Signs, worlds: Bools) -> Bools:
    return np.asarray(satisfied(signs, worlds).any(axis=1))


def program_of(signs: Signs, variables: Sequence[str], head: str) -> Program:
    """Over only the variables that it uses, with its shortest clauses first."""
    rows = sorted(signs.tolist(), key=lambda row: (sum(map(abs, row)), [-sign for sign in row]))
    clauses = (
        frozenset((name, sign > 0) for name, sign in zip(variables, row, strict=True) if sign)
        for row in rows
    )
    used = (name for name, column in zip(variables, signs.T, strict=True) if column.any())
    return Program(tuple(used), tuple(clauses), head)


def _clauses(worlds: Bools, gains: Floats) -> Signs:
    """Each gains or holds in the actual world, and needs every literal to avoid a loss."""
    count = worlds.shape[1]
    table = np.zeros((2,) * count, dtype=np.int64)
    table[tuple(worlds.T.astype(int))] = gains
    gained, losing = _sums(table), _sums(table < 0)
    useful = gained > 0
    useful[(slice(1, None),) * count] = True
    for axis in range(count):
        losses = np.moveaxis(losing, axis, 0)
        np.moveaxis(useful, axis, 0)[:2] &= losses[:2] < losses[2]
    order = np.argsort(-gained[useful], kind="stable")
    clauses = np.array([-1, 1, 0])[np.argwhere(useful)[order]]
    negating = (clauses < 0).any(axis=1)
    return clauses[~negating | (negating.cumsum() <= MOST_NEGATING_CLAUSES)]


def _sums(table: NDArray[np.int64] | Bools) -> NDArray[np.int64]:
    """The table's sum over every clause. Along each axis: false, true, and either."""
    sums = table.astype(np.int64)
    for axis in range(table.ndim):
        sums = np.concatenate([sums, sums.sum(axis=axis, keepdims=True)], axis=axis)
    return sums


def _largest(values: Floats, most: int) -> tuple[NDArray[np.intp], ...]:
    """The places of the largest finite values."""
    places = np.flatnonzero(np.isfinite(values))
    order = np.argsort(-values.ravel()[places], kind="stable")
    return np.unravel_index(places[order[:most]], values.shape)
