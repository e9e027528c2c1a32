import random
import re
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import binom

from causal.errors import InputError
from causal.models.structural import StructuralModel
from causal.probability.convolution import log_convolve
from causal.probability.inference import JointTable, infer, intercausal
from causal.probability.interactions import interactions
from instruments.joint_table import read_joint_table
from tests.causal.worlds import Worlds, coin, random_condition, random_model

NOISY_OR = [0.20, 0.05, 0.05, 0.20, 0.05, 0.20, 0.05, 0.20]
NOISY_AND = [0.20, 0.05, 0.20, 0.05, 0.20, 0.05, 0.05, 0.20]
COLUMNS = dict(zip("ABY", zip(*product([0, 1], repeat=3), strict=True), strict=True))


@pytest.mark.parametrize(
    ("gate", "probabilities", "before", "after", "verdict"),
    [
        ("or", NOISY_OR, 0.615, 0.5, "explaining_away"),
        ("and", NOISY_AND, 0.714, 0.8, "explaining_close"),
    ],
)
def test_the_noisy_gates(gate, probabilities, before, after, verdict):
    inputs = {"A": coin(0.5), "B": coin(0.5), "N": coin(0.2)}
    model = StructuralModel(inputs, equations={"Y": f"(A {gate} B) != N"})
    for distribution in model, JointTable(COLUMNS, probabilities):
        found = intercausal(distribution, "A", "B", "Y")
        assert (round(found.before, 3), round(found.after, 3)) == (before, after)
        assert found.verdict == verdict
        assert infer(distribution, "A == 1", "B == 1 and Y == 1") == pytest.approx(after)


@pytest.mark.parametrize("probabilities", [[0.33] * 3, [0.333] * 3, [0.667, 0.333, 1.23e-05]])
def test_a_table_may_be_rounded(probabilities):
    table = JointTable({"A": list(np.arange(3))}, probabilities)
    assert infer(table, "A == 0") == pytest.approx(probabilities[0] / sum(probabilities))


def test_a_lost_row_is_not_taken_for_rounding():
    with pytest.raises(InputError, match=r"add up to 0\.9901"):
        JointTable({"A": [0, 0, 1], "B": [0, 1, 1]}, [0.9801, 0.0099, 0.0001])


@pytest.mark.parametrize("spelling", ["Light rain", "light  rain", "light rain.", "ｌight rain"])
def test_a_word_spelled_in_two_ways_is_not_two_values(tmp_path, spelling):
    (tmp_path / "sky.csv").write_text(f"Sky,P\nlight rain,0.5\n{spelling},0.5", encoding="utf-8")
    with pytest.raises(InputError, match=r"line 3: .* is also spelled 'light rain'"):
        read_joint_table(tmp_path / "sky.csv")


def test_causes_that_act_by_multiplying_stay_independent():
    inputs = {"A": coin(0.3), "B": coin(0.7), "N": coin(0.1), "M": coin(0.6)}
    model = StructuralModel(inputs, equations={"Y": "(A or N) and (B or M)"})
    assert intercausal(model, "A", "B", "Y").verdict == "independent"


@pytest.mark.parametrize("seed", range(100))
def test_random_queries_agree_with_listing_every_world(seed):
    file, domains = random_model(seed)
    model, worlds, rng = StructuralModel.from_dict(file), Worlds(file), random.Random(seed)
    for _ in range(4):
        query, given = random_condition(rng, domains), random_condition(rng, domains)
        if evidence := worlds.probability(given):
            expected = worlds.probability(f"{query} and {given}") / evidence
            assert infer(model, query, given) == pytest.approx(expected)
        else:
            with pytest.raises(InputError, match="probability 0"):
                infer(model, query, given)


def test_a_long_chain_seen_through_noise_agrees_with_the_forward_algorithm():
    rng, length = random.Random(0), 300
    inputs, equations, seen = {"X0": coin(0.5)}, {}, []
    belief = np.array([0.5, 0.5])
    for t in range(1, length + 1):
        inputs |= {f"Flip{t}": coin(0.1), f"Error{t}": coin(0.3)}
        equations |= {f"X{t}": f"X{t - 1} != Flip{t}", f"Y{t}": f"X{t} != Error{t}"}
        seen.append(f"Y{t} == {(y := rng.randrange(2))}")
        belief = belief @ [[0.9, 0.1], [0.1, 0.9]] * ([0.3, 0.7] if y else [0.7, 0.3])
    rng.shuffle(seen)
    found = infer(StructuralModel(inputs, equations=equations), f"X{length}", " and ".join(seen))
    assert found == pytest.approx(belief[1] / belief.sum())


def test_a_vote_of_hundreds():
    names = [f"V{n}" for n in range(301)]
    model = StructuralModel(
        dict.fromkeys(names, coin(0.4)), equations={"Win": f"{'+'.join(names)} > 150"}
    )
    expected = 0.4 * binom.sf(149, 300, 0.4) / binom.sf(150, 301, 0.4)
    assert infer(model, "V7", "Win") == pytest.approx(expected)


def test_two_votes_that_share_most_of_their_voters():
    names = [f"V{n}" for n in range(61)]
    model = StructuralModel(dict.fromkeys(names, coin(0.5)))
    first, second = (f"{'+'.join([own, *names[2:]])} > 30" for own in names[:2])
    both = binom.sf(30, 59, 0.5) + binom.pmf(30, 59, 0.5) / 4
    assert infer(model, first, second) == pytest.approx(both / binom.sf(30, 60, 0.5))


@pytest.mark.parametrize(
    ("query", "given"),
    [
        ("a > b", "a > 590"),
        ("a > 610", "a + b < 1200 and b > 500"),
        ("a + b > 1200", "1 * (a < 600) + (b < 600) > 0"),
        ("2 * a + 3 * b == 3000", "a < 700"),
    ],
)
def test_two_families_agree_with_their_whole_grid(query, given):
    model = StructuralModel({"A": coin(0.3, copies=2000), "B": coin(0.4, copies=1500)})
    counts = {"a": np.arange(2001)[:, None], "b": np.arange(1501)}
    weights = binom.pmf(counts["a"], 2000, 0.3) * binom.pmf(counts["b"], 1500, 0.4)
    for part in given.split(" and "):
        weights *= eval(part, counts)
    expected = (weights * eval(query, counts)).sum() / weights.sum()
    texts = (re.sub(r"\b[ab]\b", lambda m: f"count({m[0].upper()})", t) for t in (query, given))
    assert infer(model, *texts) == pytest.approx(expected)


@pytest.mark.parametrize("prior", [[0.2, 0.5, 0.3], [0.4, 0, 0.6], [0, 0.3, 0.7], [0, 1, 0]])
def test_a_family_of_three_values(prior):
    file = {"inputs": {"F": {"domain": [2, 0, 1], "prior": prior, "copies": 5}}, "equations": {}}
    expected = Worlds(file).probability("count(F) < 6")
    assert infer(StructuralModel.from_dict(file), "count(F) < 6") == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
def test_convolution_is_exact_with_holes_and_without_concavity(seed):
    rng = np.random.default_rng(seed)
    first, second = (np.cumsum(rng.normal(0, 5**seed / 10, size)) for size in (150, 90))
    first[rng.integers(1, 149, 120)] = second[1:-1:2] = -np.inf
    terms = np.fliplr(np.add.outer(first, second))
    expected = [logsumexp(terms.diagonal(89 - k)) for k in range(239)]
    assert log_convolve(first, second) == pytest.approx(expected, abs=1e-9)


def test_a_hopeless_query_is_refused():
    rng, names = random.Random(0), [f"U{n}" for n in range(80)]
    equations = {f"P{n}": "({} != {}) != {}".format(*rng.sample(names, 3)) for n in range(300)}
    model = StructuralModel(dict.fromkeys(names, coin(0.3)), equations=equations)
    with pytest.raises(InputError, match="an exact answer needs"):
        infer(model, f"{'+'.join(equations)} > 150")


def circuit(outcome, bystanders):
    names = [*"ABCDE", *(f"N{n}" for n in range(bystanders))]
    return StructuralModel(dict.fromkeys(names, 1), outcome=outcome).system(), names


@pytest.mark.parametrize("bystanders", [1, 25])
def test_backups_are_redundant_and_partners_are_synergistic(bystanders):
    system, names = circuit("(A or (B and C)) and D", bystanders)
    found = interactions(system, names, rate=0.5)
    kinds = {(pair.first, pair.second): pair.kind for pair in found.pairs}
    assert kinds == {("A", "B"): "redundant", ("A", "C"): "redundant", ("B", "C"): "synergistic"}
    assert (found.necessary, found.exact) == (("D",), bystanders == 1)
    pair = next(pair for pair in found.pairs if pair.second == "B")
    close = 1e-9 if found.exact else 0.05
    assert (pair.before, pair.after, pair.without) == pytest.approx((0.8, 2 / 3, 1), abs=close)
    assert found.survival == pytest.approx(5 / 16, abs=close)


@pytest.mark.parametrize("samples", [500, 4096])
def test_the_default_rate_lets_a_fragile_outcome_survive(samples):
    system, names = circuit("(A or B) and C and D and E and N0 and N1 and N2 and N3", 5)
    found = interactions(system, names, samples=samples)
    assert found.rate in (0.1, 0.15)
    assert found.survival > 0.25


def test_a_few_survivors_make_nothing_necessary():
    system, names = circuit("A and B and C and D and E", 60)
    assert interactions(system, names, rate=0.5, samples=100).necessary == ()


def test_noise_makes_a_pair_no_more_often_than_alpha():
    system, names = circuit("A", 15)
    runs = [interactions(system, names, samples=300, seed=seed, alpha=0.2) for seed in range(60)]
    assert sum(bool(run.pairs) for run in runs) <= 0.2 * len(runs)
