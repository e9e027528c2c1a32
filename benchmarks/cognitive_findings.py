"""Which qualitative findings the cognitive models show, over seeds, priors and settings.

Run as `python -m benchmarks.cognitive_findings`.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from causal.logic.program import Negation
from instruments.cognitive.learning import Learning, learn
from instruments.cognitive.scorers import Selector, game
from instruments.cognitive.settings import Attention, Learner, Pondering, ReverseEngineering, Scorer

TWO_ROUTES = "(A & B) | (C & D)"
PAIR_PRIORS = {"A": 0.1, "B": 0.9}
ROUTE_PRIORS = {"A": 0.7, "B": 0.1, "C": 0.2, "D": 0.9}
Priors = Mapping[str, float]


def selection_effects(
    pair: Priors = PAIR_PRIORS,
    routes: Priors = ROUTE_PRIORS,
    scorer: Scorer = "network",
    negation: Negation = "strong",
    **pondering: Any,
) -> dict[str, float]:
    """Each effect's size. All but `side on a loss`, which should vanish, should be positive."""

    def scores(
        rule: str, priors: Priors, drawn: str, read: Negation = negation
    ) -> dict[str, float]:
        program, urns = game(rule, priors, {name: name in drawn for name in priors})
        found = Selector(scorer, read, Pondering(**pondering)).scores(program, urns, 2)
        return {"".join("ABCD"[m] for m in members): found[members].score for members in found}

    def sides(score: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
        same, cross = ("AB", "CD"), ("AC", "AD", "BC", "BD")
        return np.array([score[s] for s in same]), np.array([score[s] for s in cross])

    both, either = scores("A & B", pair, "AB"), scores("A | B", pair, "AB")
    win, loss, one = (scores(TWO_ROUTES, routes, drawn) for drawn in ("ABCD", "", "C"))
    plain = scores(TWO_ROUTES, routes, "", "classical")
    (same, cross), (same_lost, cross_lost) = sides(win), sides(loss)
    return {
        "inflation": both["A"] - both["B"],
        "deflation": either["B"] - either["A"],
        "plural is not the sum": win["B"] + win["C"] - win["BC"],
        "sums misorder plurals": min(win["C"] - win["A"], win["AB"] - win["BC"]),
        "side on a win": same.mean() - cross.mean(),
        "side, pair by pair": same.min() - cross.max(),
        "side on a loss": same_lost.mean() - cross_lost.mean(),
        "reversal on a loss": min(loss["A"], loss["D"]) - max(loss["B"], loss["C"]),
        "reversal, one urn won": min(one["A"], one["D"]) - one["B"],
        "classical undoes it": min(plain["B"], plain["C"]) - max(plain["A"], plain["D"]),
    }


def other_priors(seed: int) -> tuple[Priors, Priors]:
    """The urns that were rare stay rare (0.05 to 0.35), and the others common (0.65 to 0.95)."""
    rng = np.random.default_rng(seed)
    rare, common = rng.uniform(0.05, 0.35, 3), rng.uniform(0.65, 0.95, 3)
    routes = {"A": common[1], "B": rare[1], "C": rare[2], "D": common[2]}
    return {"A": rare[0], "B": common[0]}, routes


def learning_effects(learning: Learning, learner: Learner) -> dict[str, float]:
    """Each should be positive."""
    alone, selected, any_cause = (learning.result(learner, name) for name in ("OBS", "CS", "AC"))
    return {
        "(i) CS - OBS, accuracy": selected.accuracy - alone.accuracy,
        "(ii) OBS - AC, accuracy": alone.accuracy - any_cause.accuracy,
        "(iii) least share of C - 0.5": min(r.rules.get("C", 0) for r in (alone, selected)) - 0.5,
        "(i) CS - OBS, exact": selected.exact - alone.exact,
        "(ii) OBS - AC, exact": alone.exact - any_cause.exact,
    }


def tell(title: str, runs: Sequence[dict[str, float]]) -> None:
    print(f"\n{title}")
    sizes = np.array([list(run.values()) for run in runs])
    for name, column in zip(runs[0], sizes.T, strict=True):
        spread = f"{column.mean():+.3f} [{column.min():+.3f}, {column.max():+.3f}]"
        print(f"  {name:<30} {spread}  positive in {(column > 1e-9).sum()} of {len(runs)}")


def main() -> None:
    tell("network, 50 seeds", [selection_effects(seed=seed) for seed in range(50)])
    tell(
        "network, 50 other priors", [selection_effects(*other_priors(s), seed=s) for s in range(50)]
    )
    grid = product((5, 10, 20, 50), (0.05, 0.1, 0.2, 0.4), (0.25, 0.5, 1))
    tell(
        "network, 48 settings",
        [selection_effects(steps=s, rate=r, stickiness=k) for s, r, k in grid],
    )
    tell("network, no feedback", [selection_effects(rate=0)])
    for scorer, negation in product(("ces", "ns"), ("classical", "strong")):
        tell(f"{scorer}, {negation}", [selection_effects(scorer=scorer, negation=negation)])

    def tell_learning(title: str, learner: Learner, variants: Sequence[dict[str, Any]]) -> None:
        runs = [learning_effects(learn(learner=learner, **each), learner) for each in variants]
        tell(f"{learner}, {title}", runs)
        print(
            f"  the first three together in {sum(min([*run.values()][:3]) > 1e-9 for run in runs)}"
        )

    rng = np.random.default_rng(0)
    seeds = [{"seed": seed} for seed in range(30)]
    chances = [dict(zip("ABCD", rng.uniform(0.05, 0.95, 4), strict=True)) for _ in range(30)]
    every = ["".join(digits) for digits in product("01", repeat=4)]
    like_c = [world for world in every if world not in ("1001", "1101")]
    for learner in ("attention", "reverse"):
        tell_learning("30 seeds", learner, seeds)
        tell_learning("30 priors", learner, [{"priors": p} for p in chances])
    for title, worlds in (("that fit C", like_c), ("of any kind", every)):
        sets = [{"trials": rng.choice(worlds, 10, replace=False).tolist()} for _ in range(30)]
        tell_learning(f"30 sets of trials {title}", "attention", sets)
    for attention in (0.25, 0.5, 0.75, 0.9):
        shapes = product((2, 4, 8), (20, 100, 300), (0.1, 0.5))
        settings = [{"attention": Attention(attention, h, e, deviation=d)} for h, e, d in shapes]
        tell_learning(f"18 settings at attention {attention}", "attention", settings)
    weak = ReverseEngineering(simplicity=1, temperature=0.3, lapse=0.9)
    tell_learning("weak speaker", "reverse", [each | {"reverse": weak} for each in seeds])
    rivals = product((0.5, 1, 2, 4), (0.01, 0.05, 0.2), (0.05, 0.1, 0.3, 1), (0, 0.1, 0.5, 0.9))
    tell_learning("192 settings", "reverse", [{"reverse": ReverseEngineering(*r)} for r in rivals])


if __name__ == "__main__":
    main()
