"""Random programs, and slow, obvious readings of them."""

from itertools import product

import numpy as np

from causal.logic.program import Program, simplified


def random_program(seed, most=6):
    rng = np.random.default_rng(seed)
    names = "ABCDEF"[: rng.integers(2, most + 1)]
    clauses = [
        frozenset(
            (str(name), bool(rng.random() < 0.7))
            for name in rng.choice(list(names), rng.integers(1, len(names) + 1), replace=False)
        )
        for _ in range(rng.integers(1, most + 1))
    ]
    return Program(tuple(names), tuple(simplified(clauses)))


def worlds_of(program):
    return [np.array(world) for world in product((False, True), repeat=len(program.variables))]


def bodies(program, world):
    values = dict(zip(program.variables, world, strict=True))
    return [all(values[name] == needed for name, needed in clause) for clause in program.clauses]


def derives(program, world):
    return any(bodies(program, world))
