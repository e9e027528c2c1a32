"""Probabilities and counterfactuals by listing every world, with Python evaluating expressions."""

import math
import random
from collections import defaultdict
from itertools import product

from tests.causal.definitions import subsets


def coin(probability, **more):
    return {"domain": [0, 1], "prior": [1 - probability, probability], **more}


def names_in(text, among):
    return [name for name in compile(text, "", "eval").co_names if name in among]


def true(text, world):
    return bool(eval(text, {"count": sum}, world))


class Worlds:
    """A family's value is the tuple of its members' values. Equations come in causal order."""

    def __init__(self, model):
        self.model = model
        self.inputs, self.equations = model["inputs"], model["equations"]
        self.sections = self.inputs | self.equations
        self.parents = {n: [] for n in self.inputs}
        self.parents |= {n: names_in(s["expr"], self.sections) for n, s in self.equations.items()}
        self.worlds = []
        for values in product(*map(self.values, self.inputs)):
            inputs = dict(zip(self.inputs, values, strict=True))
            if weight := math.prod(self.prior(*item) for item in inputs.items()):
                self.worlds.append((weight, self.solve(inputs, {})))

    def values(self, name):
        section = self.sections[name]
        if "copies" in section:
            return list(product(section["domain"], repeat=section["copies"]))
        return section["domain"]

    def prior(self, name, value):
        section = self.inputs[name]
        members = value if "copies" in section else [value]
        return math.prod(section["prior"][section["domain"].index(each)] for each in members)

    def solve(self, inputs, setting):
        world = {name: inputs[name] for name in self.inputs} | setting
        for name, section in self.equations.items():
            if name not in setting:
                world[name] = eval(section["expr"], {"count": sum}, world)
        return world

    def probability(self, text):
        return sum(weight for weight, world in self.worlds if true(text, world))

    def facts(self):
        facts = {n: s["actual"] for n, s in self.inputs.items() if "actual" in s}
        facts |= self.model.get("facts", {})
        for name, section in self.equations.items():
            if set(self.parents[name]) <= set(facts):
                facts[name] = eval(section["expr"], {}, facts)
        return facts

    def given(self, facts):
        kept = [(p, w) for p, w in self.worlds if all(w[n] == v for n, v in facts.items())]
        return [(p / sum(p for p, _ in kept), w) for p, w in kept]

    def above(self, name):
        return {name}.union(*map(self.above, self.parents[name]))

    def outside(self, facts, names):
        return {n: v for n, v in facts.items() if not self.above(n) & set(names)}

    def whatif(self, antecedent, consequent):
        """The probability, the verdict of background semantics, and each assignment's weight."""
        facts, names = self.facts(), names_in(antecedent, self.sections)
        ways = [dict(zip(names, v, strict=True)) for v in product(*map(self.values, names))]
        ways = [way for way in ways if true(antecedent, dict(way))]
        if not ways:
            return None
        seen = {name: {world[name] for _, world in self.given(facts)} for name in names}
        known = {name: values.pop() for name, values in seen.items() if len(values) == 1}
        kept = self.outside(facts, contributors(ways, known))
        allowed = [way for way in ways if all(kept.get(n, v) == v for n, v in way.items())]

        def weigh(facts):
            weights = defaultdict(float)
            for weight, world in self.given(facts):
                if true(antecedent, world):
                    weights[tuple(world[name] for name in names)] += weight
            return weights

        def follows(way):
            worlds = self.given(kept)
            return sum(p for p, world in worlds if true(consequent, self.solve(world, way)))

        open_names = [name for name in names if name not in kept]
        weights = (
            weigh(kept)
            or weigh(self.outside(facts, set().union(*map(self.above, open_names))))
            or weigh(self.outside(facts, set().union(*map(self.above, names))))
            or {tuple(way.values()): 1 for way in allowed}
        )
        weights = {way: weight / sum(weights.values()) for way, weight in weights.items()}
        probability = sum(w * follows(dict(zip(names, v, strict=True))) for v, w in weights.items())
        background = all(follows(way) > 1 - 1e-9 for way in allowed)
        return probability, background, weights


def contributors(ways, facts):
    def consistent(names):
        return any(all(way[name] == facts[name] for name in names) for way in ways)

    return {
        name
        for name in facts
        for others in subsets(facts)
        if consistent(others) and not consistent([*others, name])
    }


def random_number(rng, names, depth):
    if depth == 0:
        return rng.choice([*names, *names, str(rng.randint(-2, 3))])
    a, b, c = (random_number(rng, names, rng.randrange(depth)) for _ in range(3))
    forms = ["{a} + {b}", "{a} - {b} + {c}", "{a} * {b}", "-{a}", "abs({a})", "min({a}, {b})"]
    forms += ["max({a}, {b}, {c})", "{a} if {b} else {c}", "{a} and {b}", "{a} or {b} or {c}"]
    forms += ["not {a}", "{a} < {b}", "{a} <= {b} < {c}", "{a} >= {b}", "{a} - {b} == {c} * 1"]
    return f"({rng.choice(forms).format(a=a, b=b, c=c)})"


def random_condition(rng, domains, depth=2):
    if depth == 0:
        name, other = rng.choice(list(domains)), rng.choice(list(domains))
        value = rng.choice(domains[name])
        return rng.choice([f"{name} == {value}", f"{name} != {value}", f"{name} + {other} > 1"])
    a, b = (random_condition(rng, domains, rng.randrange(depth)) for _ in range(2))
    return rng.choice([f"({a} and {b})", f"({a} or {b})", f"(not ({a} and {b}))"])


def random_model(seed):
    """Some inputs are hidden, and some of what they lead to is known."""
    rng = random.Random(seed)
    inputs, equations = {}, {}
    for index in range(rng.randint(2, 5)):
        weights = [rng.uniform(0.1, 1) for _ in range(rng.choice([2, 2, 3]))]
        prior = [weight / sum(weights) for weight in weights]
        inputs[f"U{index}"] = {"domain": list(range(len(prior))), "prior": prior}
    for index in range(rng.randint(1, 5)):
        number, top = random_number(rng, [*inputs, *equations], 2), rng.choice([1, 1, 2])
        expression = f"min({top}, abs({number}))"
        equations[f"V{index}"] = {"domain": list(range(top + 1)), "expr": expression}
    model = {"inputs": inputs, "equations": equations}
    _, actual = rng.choice(Worlds(model).worlds)
    for name in inputs:
        if rng.random() < 0.6:
            inputs[name]["actual"] = actual[name]
    model["facts"] = {name: int(actual[name]) for name in equations if rng.random() < 0.6}
    return model, {name: section["domain"] for name, section in (inputs | equations).items()}
