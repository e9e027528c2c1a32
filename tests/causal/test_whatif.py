import math
import random
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import binom

from causal.errors import InputError
from causal.models.expression import Domain
from causal.models.parsing import parse_condition
from causal.models.structural import StructuralModel
from causal.probability import falsity
from causal.probability.whatif import whatif
from causal.probability.whatif_failures import whatif_failed
from tests.causal.worlds import Worlds, coin, contributors, random_condition, random_model, true

SWITCHES = StructuralModel({"A": 1, "B": 1}, equations={"L": "A == B"})


def concert(near, far):
    fans = {"Near": coin(0.9, copies=near, actual=1), "Far": coin(0.6, copies=far, actual=1)}
    return StructuralModel(fans)


def test_two_switches():
    answer = whatif(SWITCHES, "not (A and B)", "L == 0")
    assert answer.probability == pytest.approx(2 / 3)
    assert (answer.would, answer.probably, answer.might) == (False, True, True)
    assert not answer.background
    assert [(i.assignment, i.probability) for i in answer.interventions] == [
        ({"A": 0, "B": 0}, 0),
        ({"A": 0, "B": 1}, 1),
        ({"A": 1, "B": 0}, 1),
    ]
    alone = whatif(SWITCHES, "A == 0", "L == 0")
    assert (alone.probability, alone.background, alone.dropped) == (1, True, ("A", "L"))


def test_santa_fe():
    weather = {"domain": ["sun", "rain", "snow"], "actual": "sun", "prior": [0.9, 0.09, 0.01]}
    model = StructuralModel({"W": weather})
    assert whatif(model, "W == 'rain' or W == 'snow'", "W == 'rain'").probability == pytest.approx(
        0.9
    )
    assert whatif(model, "W != 'sun'", "W == 'rain'", would_above=0.9).would
    assert whatif(model, "W != 'sun'", "W == 'sun'").might is False


@pytest.mark.parametrize(("noise", "expected"), [(0.5, 2 / 3), (0.1, 0.18 / 0.59)])
def test_a_hidden_common_cause_moves_the_answer(noise, expected):
    model = StructuralModel(
        {"H": coin(0.5), "NA": coin(noise), "NB": coin(noise)},
        equations={"A": "H != NA", "B": "H != NB", "L": "A == B"},
        facts={"A": 1, "B": 1},
    )
    assert whatif(model, "not (A and B)", "not L").probability == pytest.approx(expected)


def test_a_simple_antecedent_is_an_intervention_and_does_not_backtrack():
    squad = StructuralModel({"C": 1}, equations={"A": "C", "B": "C", "D": "A or B"}, outcome="D")
    one = whatif(squad, "not A")
    assert (one.probability, one.background, one.weighting) == (1, True, "ancestors_dropped")
    assert whatif(squad, "not (A and B)").probability == 0
    assert whatif(squad, "A != B").weighting == "equal"


@pytest.mark.parametrize("unrelated", [{}, {"Seen": 1}])
def test_a_value_that_the_facts_entail_counts_against_the_antecedent(unrelated):
    model = StructuralModel(
        {"X": 1, "B": 1, "H": coin(0.5), "G": coin(0.5)},
        equations={"A": "X or H", "Seen": "G"},
        facts=unrelated,
    )
    answer = whatif(model, "not (A and B)", "not B")
    assert (answer.probability, answer.dropped) == (1, ("B",))


def test_a_count_that_fixes_every_member_counts_against_the_antecedent():
    def answer(family, **facts):
        inputs = {"F": coin(0.5, copies=2, **family), "B": 1}
        model = StructuralModel(inputs, equations={"All": "count(F) == 2"}, facts=facts)
        return whatif(model, "count(F) < 2 or not B", "not B").probability

    assert [answer({}, All=1), answer({"actual": 1})] == pytest.approx([4 / 7] * 2)


@pytest.mark.parametrize("seed", range(150))
def test_random_models_agree_with_listing_every_world(seed):
    file, domains = random_model(seed)
    model, worlds, rng = StructuralModel.from_dict(file), Worlds(file), random.Random(seed)
    for _ in range(3):
        antecedent, consequent = random_condition(rng, domains), random_condition(rng, domains, 1)
        if (expected := worlds.whatif(antecedent, consequent)) is None:
            with pytest.raises(InputError, match="no values make"):
                whatif(model, antecedent, consequent)
            continue
        answer = whatif(model, antecedent, consequent)
        listed = answer.interventions
        assert answer.probability == pytest.approx(expected[0])
        assert answer.background == expected[1]
        assert answer.might == (expected[0] > 0)
        weights = {tuple(i.assignment.values()): i.weight for i in listed if i.weight}
        assert weights == pytest.approx(expected[2])
        assert sum(i.weight * i.probability for i in listed) == pytest.approx(expected[0])


@pytest.mark.parametrize("seed", range(60))
def test_the_facts_against_a_long_sum_are_those_of_the_definition(seed, monkeypatch):
    monkeypatch.setattr(falsity, "MOST_CELLS", 2)
    rng = random.Random(seed)
    names = [f"V{n}" for n in range(6)]
    domains = dict.fromkeys(names, Domain((0, 1)))
    facts = {name: rng.randrange(2) for name in names if rng.random() < 0.9}
    sign = rng.choice(["<", "<=", ">", ">=", "==", "!=", "range"])
    sizes = [1, -1] if sign in ("==", "!=", "range") else [1, 1, 2, 7, -3]
    total = " + ".join(f"{rng.choice(sizes)} * {name}" for name in names)
    text = f"{rng.choice(['', 'not'])} {total} {sign} {rng.randint(-3, 5)}"
    if sign == "range":
        text = f"{(low := rng.randint(-3, 2))} < {total} <= {low + rng.randrange(3)}"
    ways = [dict(zip(names, values, strict=True)) for values in product([0, 1], repeat=6)]
    ways = [way for way in ways if true(text, dict(way))]
    found = falsity.contributors(parse_condition(text, domains, "test"), domains, facts)
    assert found == (contributors(ways, facts) if ways else None)


def test_the_facts_against_any_long_statement_are_those_of_the_definition_or_refused(monkeypatch):
    monkeypatch.setattr(falsity, "MOST_CELLS", 1)
    values = {"A": (0, 1), "B": (0, 1, 2), "C": (0, 1), "D": (0, 1, 2)}
    domains = {name: Domain(own) for name, own in values.items()}
    every = [dict(zip(values, way, strict=True)) for way in product(*values.values())]
    refused = 0
    for rng in map(random.Random, range(100)):
        facts = {name: rng.choice(own) for name, own in values.items() if rng.random() < 0.9}
        text = random_condition(rng, values, 3)
        ways = [way for way in every if true(text, dict(way))]
        try:
            found = falsity.contributors(parse_condition(text, domains, "test"), domains, facts)
        except InputError:
            refused += 1
        else:
            assert found == (contributors(ways, facts) if ways else None), text
    assert refused < 10


def test_a_long_antecedent_keeps_the_facts_that_it_asks_for():
    names = [f"V{n}" for n in range(22)]
    model = StructuralModel(dict.fromkeys([*names, "W"], 1))
    answer = whatif(model, f"{'+'.join(names)} < 12 and V0 + W > 0", "V0")
    assert answer.dropped == tuple(names)
    assert answer.probability == pytest.approx(binom.cdf(10, 21, 0.5) / 2 / binom.cdf(11, 22, 0.5))


@pytest.mark.parametrize(
    "antecedent", ["{a} + {b} < 7", "{a} < 2 and {b} > 0", "{a} < {b}", "{a} < 4 or {b} < 3"]
)
def test_a_family_is_its_members(antecedent):
    members = {f"A{n}": coin(0.9, actual=1) for n in range(4)}
    members |= {f"B{n}": coin(0.6, actual=1) for n in range(3)}
    spelled = {"a": "A0 + A1 + A2 + A3", "b": "B0 + B1 + B2"}
    consequent = "{a} + {b} >= 4"
    expected = Worlds({"inputs": members, "equations": {}}).whatif(
        antecedent.format(**spelled), consequent.format(**spelled)
    )
    counted = {"a": "count(Near)", "b": "count(Far)"}
    answer = whatif(concert(4, 3), antecedent.format(**counted), consequent.format(**counted))
    assert (answer.probability, answer.background) == (pytest.approx(expected[0]), expected[1])


@pytest.mark.parametrize(("fewer_than", "at_least"), [(90_000, 72_100), (30_000, 29_999)])
def test_the_concert_is_exact_even_where_the_antecedent_underflows(fewer_than, at_least):
    def log_fewer(total):
        near = np.arange(60_001)
        far = np.logaddexp.accumulate(binom.logpmf(np.arange(30_001), 30_000, 0.6))
        rest = np.where(near < total, far[np.clip(total - 1 - near, 0, 30_000)], -np.inf)
        return logsumexp(binom.logpmf(near, 60_000, 0.9) + rest)

    crowd = "count(Near) + count(Far)"
    answer = whatif(concert(60_000, 30_000), f"{crowd} < {fewer_than}", f"{crowd} >= {at_least}")
    expected = 1 - math.exp(log_fewer(at_least) - log_fewer(fewer_than))
    assert 0.01 < expected < 0.99
    assert answer.probability == pytest.approx(expected, rel=1e-7)
    assert (answer.background, answer.all_listed) == (False, False)


def test_not_all_can_be_said_family_by_family():
    model, crowd = concert(60_000, 30_000), "count(Near) + count(Far)"
    each = whatif(model, "not (count(Near) == 60000 and count(Far) == 30000)", f"{crowd} > 72000")
    whole = whatif(model, f"{crowd} < 90000", f"{crowd} > 72000")
    assert each.probability == pytest.approx(whole.probability)


def test_an_empty_concert_is_possible_though_its_probability_underflows():
    crowd = "count(Near) + count(Far)"
    answer = whatif(concert(60_000, 30_000), f"{crowd} < 90000", f"{crowd} == 0")
    assert (answer.probability, answer.might) == (0, True)
    heaviest = answer.interventions[0]
    assert heaviest.assignment == {"count(Near)": 54_000, "count(Far)": 18_000}
    expected = binom.pmf(54_000, 60_000, 0.9) * binom.pmf(18_000, 30_000, 0.6)
    assert heaviest.weight == pytest.approx(expected)


def test_an_answer_outlives_a_list_that_is_too_costly():
    model = StructuralModel(
        {"Few": coin(0.5, copies=500, actual=1), "Many": coin(0.5, copies=9500)}
    )
    answer = whatif(model, "count(Few) < 500", "count(Few) + count(Many) > 5000")
    assert answer.probability == pytest.approx(binom.sf(5000, 10_000, 0.5))
    assert answer.interventions[0].probability == pytest.approx(binom.sf(4750, 9500, 0.5))
    assert not answer.all_listed


def test_forty_riflemen():
    names = [f"R{n}" for n in range(40)]
    model = StructuralModel(
        dict.fromkeys(names, coin(0.1, actual=1)), equations={"D": " or ".join(names)}, outcome="D"
    )
    answer = whatif(model, f"not ({' and '.join(names)})")
    assert answer.probability == pytest.approx(1 - 0.9**40)
    assert not answer.background


def test_impossible_facts_are_named():
    model = StructuralModel(
        {"H": coin(0.5)}, equations={"A": "H", "B": "not H"}, facts={"A": 1, "B": 1}
    )
    with pytest.raises(InputError, match=r"cannot all hold.*A = 1, B = 1"):
        whatif(model, "not A", "B")


def voters(size, needed):
    names = [f"V{n}" for n in range(size)]
    total = " + ".join(names)
    model = StructuralModel(
        dict.fromkeys(names, 1), equations={"Win": f"{total} >= {needed}"}, outcome="Win"
    )
    return model.system(), total


def test_few_failures_are_enumerated():
    system, _ = voters(4, 3)
    answer = whatif_failed(system, "not (V0 and V1 and V2)", rate=0.2)
    assert answer.probability == pytest.approx(3 * 0.2 * 0.8**2 / (1 - 0.8**3))
    assert (answer.standard_error, answer.background, len(answer.interventions)) == (0, False, 7)
    assert whatif_failed(system, "not V0 and not V1", "not outcome and V2 and not Win").background


def test_a_component_that_fires_is_free_to_compensate():
    backup = StructuralModel({"A": 1}, equations={"B": "not A"}, outcome="A or B").system()
    assert whatif_failed(backup, "not A and B").probability == 1


def test_many_failures_are_sampled_without_bias_however_rare_the_antecedent():
    system, total = voters(24, 11)
    expected = binom.pmf(11, 24, 0.9) / binom.cdf(11, 24, 0.9)
    answers = [whatif_failed(system, f"{total} < 12", samples=400, seed=seed) for seed in range(12)]
    errors = [(answer.probability - expected) / answer.standard_error for answer in answers]
    assert abs(np.mean(errors)) < 3 / math.sqrt(12)
    assert 0.4 < np.std(errors) < 1.7
    assert answers[0] == whatif_failed(system, f"{total} < 12", samples=400)


def test_a_sample_claims_no_certainty():
    system, total = voters(24, 1)
    answer = whatif_failed(system, f"{total} < 24")
    assert (answer.probability, answer.background) == (1, None)
    assert answer.standard_error > 0
    assert whatif_failed(system, f"{total} < 24", "not outcome").might is None
    assert whatif_failed(system, f"{total} == 0").background is False
