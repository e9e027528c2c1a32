"""Which groups are ablated together, and whether the outcome survives it."""

from collections.abc import Mapping
from math import comb

import numpy as np

from causal.logic.program import Bools, all_worlds
from causal.system import FREE, System, ends
from instruments.transformer.names import indices
from instruments.twin.groups import Groups


def combinations_of(groups: int, most: int, seed: int) -> Bools:
    """[world, group], true where it is intact: the actual world, then at most `most` others.

    A sample weighs each number of ablated groups alike. A uniform one would nearly always ablate
    about half of them, which the outcome seldom survives.
    """
    worlds = all_worlds(groups)[::-1]
    if len(worlds) - 1 <= most:
        return worlds
    weights = np.array([1 / comb(groups, intact) for intact in worlds[1:].sum(axis=1).tolist()])
    drawn = np.random.default_rng(seed).choice(
        len(weights), most, replace=False, p=weights / weights.sum()
    )
    return worlds[[0, *np.sort(drawn) + 1]]


def survives(system: System, groups: Groups, marks: Mapping[str, int], worlds: Bools) -> Bools:
    """[world], on one prompt. Whatever is not ablated is left free, so it can compensate."""
    batch = np.full((len(worlds), len(system.variables)), FREE, dtype=np.int16)
    for members, intact in zip(groups.values(), worlds.T, strict=True):
        for index in indices(members, system.variables, marks):
            batch[~intact, index] = system.variables[index].values.index("ablated")
    return ~ends(system, system.margins(batch))
