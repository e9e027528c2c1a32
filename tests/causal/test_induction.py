from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import ttest_1samp

from causal.logic.fidelity import assess, score
from causal.logic.induction import best_by_size, induce, predict, program_of
from causal.logic.program import all_worlds
from causal.logic.rules import parse_rule

RULES = [
    "A",
    "A & B | C & D",
    "A & B & (C | D)",
    "A & (B | C | D | E)",
    "A & B | ~A & C",
    "A | B & C & D & E",
    "A & B | B & C | A & C",
    "(A | B) & (C | D)",
]
NAMES = "ABCDEFG"
WORLDS = all_worlds(len(NAMES))[::-1]


def observed(rule, inputs, noise, seed, worlds=WORLDS):
    """The rule's truth table on each input, with a share `noise` of it flipped."""
    program = parse_rule(rule)
    table = program.holds(worlds[:, [NAMES.index(name) for name in program.variables]])
    outcomes = table ^ (np.random.default_rng(seed).random((inputs, len(worlds))) < noise)
    outcomes[:, 0] = True
    return outcomes


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("rule", RULES)
def test_a_planted_program_is_recovered(rule, noise):
    signs = induce(WORLDS, observed(rule, 26, noise, seed=0))

    assert set(program_of(signs, NAMES, "win").clauses) == set(parse_rule(rule).clauses)


def test_a_program_is_recovered_from_a_sample_of_twelve_variables_worlds():
    worlds = np.random.default_rng(0).random((128, 12)) < 0.7
    worlds[0] = True

    signs = induce(worlds, observed("A & B & (C | D)", 26, 0.1, 0, worlds))

    assert str(program_of(signs, "ABCDEFGHIJKL", "win")) == "(A & B & C) | (A & B & D)"


@pytest.mark.parametrize("seed", range(20))
def test_each_size_is_as_good_as_the_best_by_enumeration(seed):
    random, worlds = np.random.default_rng(seed), all_worlds(3)[::-1]
    outcomes = random.random((9, 8)) < random.random(8)
    outcomes[:, 0] = True
    covered = {
        needs: [
            all(need in (None, value) for need, value in zip(needs, w, strict=True)) for w in worlds
        ]
        for needs in product((None, False, True), repeat=3)
    }
    right = {}
    for program in (each for count in (1, 2, 3, 4) for each in combinations(covered, count)):
        size = sum(need is not None for needs in program for need in needs)
        if size <= 4 and (says := np.any([covered[needs] for needs in program], axis=0))[0]:
            right[size] = max(right.get(size, 0), (says == outcomes).sum())

    for size, signs in enumerate(best_by_size(worlds, outcomes)[:5]):
        assert np.abs(signs).sum() <= size
        assert (predict(signs, worlds) == outcomes).sum() == max(right[n] for n in range(size + 1))


def test_held_out_inputs_do_not_shape_the_program():
    fitted = observed("A & B", 20, 0.1, seed=0)

    found = assess(WORLDS, fitted, observed("C", 200, 0, seed=0), seed=0)

    assert str(program_of(found.signs, NAMES, "win")) == "A & B"
    assert found.fidelity["prompts"].fidelity == pytest.approx(63 / 127)
    assert not found.fidelity["prompts"].beats_baseline


def test_a_table_that_is_only_memorised_fails_on_held_out_interventions():
    worlds = all_worlds(3)[::-1]
    parity = np.tile(worlds.sum(axis=1) % 2 == 1, (8, 1))

    found = assess(worlds, parity, parity, seed=0)

    assert found.fidelity["prompts"].fidelity == 1
    assert found.fidelity["interventions"].fidelity < 0.5
    assert not found.fidelity["both"].beats_baseline
    assert found.refits_agreeing < found.refits


def test_scores_against_a_count_by_hand():
    outcomes = np.array([[1, 1, 0, 0, 0], [1, 0, 0, 0, 1]], dtype=bool)

    found = score(outcomes[0], outcomes)

    assert (found.fidelity, found.baseline, found.ceiling) == pytest.approx((0.8, 0.6, 0.8))
    assert found.balanced == pytest.approx((3 / 4 + 5 / 6) / 2)
    assert (found.low, found.high, found.outcomes) == (0, 1, 10)
    assert not found.beats_baseline


def test_the_interval_is_over_inputs():
    outcomes = observed("A", 9, 0.2, seed=0)

    found = score(WORLDS[:, 0], outcomes)

    agreement = (outcomes == WORLDS[:, 0]).mean(axis=1)
    assert (found.low, found.high) == pytest.approx(ttest_1samp(agreement, 0).confidence_interval())
    assert found.beats_baseline


def test_quirks_of_sampled_worlds_are_not_memorised():
    random = np.random.default_rng(0)
    worlds = random.random((128, 12)) < 0.6
    worlds[0] = True
    outcomes = observed("A & B", 26, 0.02, 0, worlds)
    outcomes[:, 1:] ^= random.random(127) < 0.06

    assert str(program_of(induce(worlds, outcomes), "ABCDEFGHIJKL", "win")) == "A & B"
