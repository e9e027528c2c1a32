"""Two counterfactual models of causal selection, exact by enumeration.

Both read an outcome's truth table, which has an axis of length 2 for each variable. `chances` is
each variable's prior probability of having its actual value.
"""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from causal.logic.program import Bools
from causal.system import Floats

Members = tuple[int, ...]
"""A candidate cause: variable indices in ascending order."""
LEAST_VARIANCE = 1e-12


def effect_sizes(tables: Bools, world: Bools, chances: Floats, stability: float) -> Floats:
    """Counterfactual effect size: how "all members are as they were" correlates with the outcome.

    Scores every candidate at once: index 1 on a variable's axis makes it a member. Leading axes of
    `tables` hold further outcomes. A counterfactual copies each variable from the actual world with
    probability `stability`, and otherwise draws it afresh (Quillien and Lucas 2023).
    """
    stays = stability + (1 - stability) * chances
    joint = _seen_from(world, tables).astype(float)
    leading = joint.ndim - len(world)
    for axis, stay in enumerate(stays, start=leading):
        either, same = np.split(joint, 2, axis=axis)
        same *= stay
        either *= 1 - stay
        either += same
    cause = _outer([np.array([1, stay]) for stay in stays])
    effect = joint.flat[:: cause.size].reshape(joint.shape[:leading] + (1,) * cause.ndim)
    variances = cause * (1 - cause) * effect * (1 - effect)
    correlation = (joint - cause * effect) / np.sqrt(np.maximum(variances, LEAST_VARIANCE))
    return np.where(variances > LEAST_VARIANCE, correlation, 0.0)


def necessity_sufficiency(
    table: Bools, world: Bools, chances: Floats, pool: Members, size: int
) -> dict[Members, float]:
    """The score of every candidate of up to `size` members from `pool`.

    It is necessity in the actual world and sufficiency over the others, weighted by how improbable
    and how probable the candidate is (Icard, Kominsky and Knobe 2017).
    """

    def grow(
        members: Members, holds: Floats, fails: Floats, evenly: Floats, others: Floats
    ) -> Iterator[tuple[Members, float]]:
        # The arrays range over the other variables, whose distribution is `others`. `holds` is the
        # outcome with the members as they were. `fails` sums its absence over their other values
        # by prior; `evenly` does so unweighted, for as long as those values have no mass.
        chance = float(chances[list(members)].prod())
        if members:
            absent = fails / (1 - chance) if chance < 1 else evenly / (2 ** len(members) - 1)
            needed = others * absent
            given = needed if needed.any() else others
            sufficiency = np.vdot(given, holds) / given.sum()
            yield members, float((1 - chance) * absent[-1] + chance * sufficiency)
        for variable in pool if len(members) < size else ():
            if members and variable <= members[-1]:
                continue
            stay, ahead = chances[variable], 2 ** (variable - len(members))
            (lost, kept), (other, same) = _halves(holds, ahead), _halves(fails, ahead)
            yield from grow(
                (*members, variable),
                kept.ravel(),
                (stay * same + (1 - stay) * (other + chance * (1 - lost))).ravel(),
                (_halves(evenly, ahead).sum(0) + 1 - lost).ravel()
                if chance * stay == 1
                else evenly,
                np.add(*_halves(others, ahead)).ravel(),
            )

    holds = _seen_from(world, table).ravel().astype(float)
    nothing = np.zeros_like(holds)
    prior = _outer([np.array([1 - chance, chance]) for chance in chances]).ravel()
    return dict(grow((), holds, nothing, nothing, prior))


def _halves(flat: Floats, ahead: int) -> Floats:
    """Split a flattened table on the variable that has `ahead` cells of earlier ones before it."""
    return flat.reshape(ahead, 2, -1).swapaxes(0, 1)


def _seen_from(world: Bools, tables: Bools) -> Bools:
    """Reorder the last axes so that index 1 is each variable's actual value."""
    return np.flip(tables, axis=tuple(np.flatnonzero(~world) - len(world)))


def _outer(vectors: Sequence[Floats]) -> Floats:
    return reduce(np.multiply.outer, vectors)
