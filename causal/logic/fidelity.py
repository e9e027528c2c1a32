"""How well an induced program predicts outcomes that it was not fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from causal.logic.induction import induce, predict, stratified_folds
from causal.logic.program import Bools, Signs
from causal.system import Floats


@dataclass(frozen=True, slots=True)
class Fidelity:
    """Shares of `outcomes` predictions, each for one input under one intervention."""

    fidelity: float
    low: float
    high: float
    """With `low`, a 95% t interval over inputs."""
    balanced: float | None
    """The mean of the fidelity where the outcome survives and where it ends; None without both."""
    baseline: float
    """The fidelity of always predicting the commoner of these very outcomes."""
    beats_baseline: bool
    """The 95% interval of the lead over the baseline lies above 0."""
    ceiling: float
    """The most that any program over these variables could reach, since inputs disagree."""
    outcomes: int


@dataclass(frozen=True, slots=True)
class Assessment:
    signs: Signs
    fidelity: dict[str, Fidelity]
    """By what was held out: `nothing`, `prompts`, `interventions` or `both`."""
    refits: int
    refits_agreeing: int
    """How many of the programs fitted without some interventions are `signs` itself."""


def assess(worlds: Bools, fitted: Bools, held_out: Bools, seed: int) -> Assessment:
    """Fit a program to the outcomes `fitted` [input, world], and test it on `held_out`.

    A few variables have so few worlds that a program fitted without some is not determined. So the
    program sees all worlds, and each fold of them is predicted by one induced afresh without it.
    World 0, the actual one, is known beforehand and so is never scored.
    """
    signs = induce(worlds, fitted)
    folds = stratified_folds(fitted, seed)
    unseen, same = np.ones(len(worlds), dtype=bool), []
    for fold in np.unique(folds[1:]):
        kept = folds != fold
        refit = induce(worlds[kept], fitted[:, kept])
        unseen[~kept] = predict(refit, worlds[~kept])
        same.append(sorted(refit.tolist()) == sorted(signs.tolist()))
    seen = predict(signs, worlds)
    tests = {
        "nothing": (seen, fitted),
        "prompts": (seen, held_out),
        "interventions": (unseen, fitted),
        "both": (unseen, held_out),
    }
    scores = {name: score(says[1:], truth[:, 1:]) for name, (says, truth) in tests.items()}
    return Assessment(signs, scores, len(same), sum(same))


def score(predicted: Bools, outcomes: Bools) -> Fidelity:
    """`predicted` is [world], and `outcomes` [input, world]."""
    right = predicted == outcomes
    by_majority = outcomes == (outcomes.mean() > 0.5)
    survival = outcomes.mean(axis=0)
    low, high = _interval(right.mean(axis=1))
    least_lead, _ = _interval(right.mean(axis=1) - by_majority.mean(axis=1))
    mixed = outcomes.any() and not outcomes.all()
    return Fidelity(
        fidelity=float(right.mean()),
        low=max(low, 0.0),
        high=min(high, 1.0),
        balanced=float(right[outcomes].mean() + right[~outcomes].mean()) / 2 if mixed else None,
        baseline=float(by_majority.mean()),
        beats_baseline=least_lead > 0,
        ceiling=float(np.maximum(survival, 1 - survival).mean()),
        outcomes=right.size,
    )


def _interval(values: Floats) -> tuple[float, float]:
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - half), float(values.mean() + half)
