"""Small differentiable circuits with known causes, and their causes by brute force."""

from itertools import combinations

import numpy as np

from causal.system import FREE, Slopes, Variable


def relu(x):
    return np.maximum(x, 0.0)


class Circuit:
    """`equations` maps each name to a function of the earlier values and the input `u`.

    The input is 1 in the actual world and 0 in the counterfactual one. `idle` more variables do
    nothing but dilute the search.
    """

    threshold, tolerance = 0.0, 1e-6

    def __init__(self, equations, margin, idle=60):
        idlers = {f"idle{n}": lambda v, n=n: v["u"] * (n + 1) for n in range(idle)}
        self.equations = {**dict(list(idlers.items())[::2]), **equations, **idlers}
        self.margin = lambda v: margin(v) + 1e-5 * sum(v[name] for name in idlers)
        self.names, self.planted = list(self.equations), list(equations)
        self.variables = [
            Variable(name, ("actual", "ablated"), 0, range(index))
            for index, name in enumerate(self.names)
        ]
        self.outcome_parents = range(len(self.names))
        self.values = np.zeros((2, len(self.names)))
        free = np.full((1, len(self.names)), FREE)
        self.values = np.vstack([self._run(free, u)[1] for u in (1.0, 0.0)])

    def _run(self, batch, u=1.0, nudge=None):
        values, live = {"u": np.full(len(batch), u)}, []
        for index, (name, equation) in enumerate(self.equations.items()):
            live.append(equation(values))
            state = batch[:, index]
            values[name] = np.where(state == FREE, live[-1], self.values[state, index])
            if nudge is not None:
                values[name] = values[name] + nudge[:, index]
        outputs = np.stack([values[name] for name in self.names], axis=1)
        return self.margin(values), outputs, np.stack(live, axis=1)

    def margins(self, batch):
        return self._run(batch)[0]

    def slopes(self, batch):
        margins, outputs, live = self._run(batch)
        count = len(self.names)
        nudge = np.tile(np.eye(count) * 1e-5, (len(batch), 1))
        up, down = (self._run(batch.repeat(count, 0), nudge=s * nudge)[0] for s in (1, -1))
        gradient = (up - down).reshape(len(batch), count) / 2e-5
        targets = self.values[1], self.values[0], live
        return Slopes(margins, *(gradient * (target - outputs) for target in targets))

    def margin_under(self, setting):
        row = [
            ("actual", "ablated").index(setting[n]) if n in setting else FREE for n in self.names
        ]
        return self.margins(np.array([row]))[0]

    def ends(self, ablated, frozen):
        setting = dict.fromkeys(frozen, "actual") | dict.fromkeys(ablated, "ablated")
        return self.margin_under(setting) < 0

    def modified_causes(self, cause_size=3, witness_size=4):
        found = []
        for group in subsets(self.planted, cause_size):
            rest = [name for name in self.planted if name not in group]
            if not any(set(cause) <= set(group) for cause in found) and any(
                self.ends(group, witness) for witness in subsets(rest, witness_size)
            ):
                found.append(group)
        return set(found)

    def meets_updated_ac2(self, members, witness):
        ablated = [name for name, value in witness.items() if value == "ablated"]
        rest = [name for name in self.planted if name not in (*members, *ablated)]
        return self.ends([*members, *ablated], set(witness) - set(ablated)) and not any(
            self.ends(part, [*members, *frozen])
            for part in subsets(ablated, len(ablated))
            for frozen in subsets(rest, len(rest))
        )


def subsets(names, most):
    return (group for size in range(most + 1) for group in combinations(names, size))


def fed(v):
    return v["u"]


CIRCUITS = {
    "joint necessity": (
        {"A": fed, "B": fed, "C": fed},
        lambda v: v["A"] + v["B"] + 0.1 * v["C"] - 0.5,
    ),
    "a dormant backup": (
        {"A": fed, "B": lambda v: v["u"] * relu(0.9 - v["A"])},
        lambda v: v["A"] + v["B"] - 0.5,
    ),
    "a backup's backup": (
        {
            "A": fed,
            "B": lambda v: v["u"] * relu(0.9 - v["A"]),
            "C": lambda v: v["u"] * relu(0.85 - v["A"] - v["B"]),
            "D": lambda v: v["u"] * relu(0.8 - v["A"] - v["B"] - v["C"]),
        },
        lambda v: v["A"] + v["B"] + v["C"] + v["D"] - 0.5,
    ),
    "saturated redundancy": (
        {"A": fed, "B": fed, "M": lambda v: np.minimum(2 * v["A"] + 2 * v["B"], 1), "C": fed},
        lambda v: v["M"] * v["C"] - 0.5,
    ),
    "threefold saturated redundancy": (
        {"A": fed, "B": fed, "C": fed, "D": fed},
        lambda v: np.minimum(2 * (v["A"] + v["B"] + v["C"]), 1) + v["D"] - 1.5,
    ),
    "a self-repairing chain": (
        {
            "A": fed,
            "B": lambda v: v["A"],
            "RB": lambda v: v["u"] * 0.9 * (1 - v["B"]),
            "C": lambda v: v["B"] + v["RB"],
            "RC": lambda v: v["u"] * 0.9 * (1 - v["C"]),
        },
        lambda v: v["C"] + v["RC"] - 0.5,
    ),
}
