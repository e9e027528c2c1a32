"""Does a component contribute moderately on all inputs, or decisively on some?

A mean effect cannot tell. Here each input counts as one on which the component is a cause alone,
part of a joint cause, contributing without being a cause, or idle.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from causal.cause import MARGINAL_SHARE
from causal.system import Floats
from reports.components import CONSTITUTIVE_SHARE, RARE_SHARE
from reports.records import Verdict
from reports.sites import by_site, explained, site_roles
from reports.wording import number, percent

Pattern = Literal[
    "decisive on all",
    "decisive on most",
    "decisive on some",
    "moderate on all",
    "moderate on some",
    "opposing",
    "negligible",
]
IDLE_SHARE = 0.25
"""Where it is no cause, a component is idle if its effect is at most this share of its usual."""
SELDOM = 0.05
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True, slots=True)
class Contribution:
    """`alone`, `joint`, `contributing` and `idle` are shares of explained inputs, and sum to 1."""

    component: str
    pattern: Pattern
    alone: float
    joint: float
    contributing: float
    idle: float
    quantiles: tuple[float, ...]
    """Of its plain-patching effect, at `QUANTILES`. An effect that is not stored counts as 0."""

    @property
    def sentence(self) -> str:
        low, _, middle, _, high = (number(value, 2) for value in self.quantiles)
        states = {
            "a cause alone": self.alone,
            "part of a joint cause": self.joint,
            "contributing but no cause": self.contributing,
            "idle": self.idle,
        }
        told = ", ".join(f"{state} on {percent(share)}" for state, share in states.items() if share)
        inputs = " inputs" if " on " in self.pattern else ""
        return (
            f"{self.component} is {self.pattern}{inputs}: {told}. Its median effect is {middle} "
            f"(10th to 90th percentile: {low} to {high})."
        )


def contributions(verdicts: Iterable[Verdict]) -> dict[str, Contribution]:
    """For each site that has an effect or a role on one of a task's explained inputs."""
    inputs = explained(verdicts)
    # For each site, [its effect, whether it is a cause alone, whether a joint one] by input.
    seen: dict[str, Floats] = defaultdict(lambda: np.zeros((3, len(inputs))))
    for place, verdict in enumerate(inputs):
        for site, effect in by_site(verdict.effects, verdict).items():
            seen[site][0, place] = effect.effect
        for site, played in site_roles(verdict).items():
            alone = "but_for" in played or "masked" in played
            seen[site][1:, place] = alone, "joint" in played and not alone
    whole = float(np.median([_whole_effect(verdict) for verdict in inputs])) if inputs else 0.0
    return {site: _contribution(site, rows, MARGINAL_SHARE * whole) for site, rows in seen.items()}


def _whole_effect(verdict: Verdict) -> float:
    floor = verdict.threshold if verdict.ablated_margin is None else verdict.ablated_margin
    return abs((verdict.margin or 0.0) - (floor or 0.0))


def _contribution(site: str, rows: Floats, marginal: float) -> Contribution:
    effects, alone, joint = rows
    cause = (alone + joint) > 0
    quantiles = tuple(np.quantile(effects, QUANTILES).tolist())
    usual = max(float(np.median(effects[cause])) if cause.any() else quantiles[-1], marginal)
    idle = ~cause & (np.abs(effects) <= IDLE_SHARE * usual)

    pattern: Pattern
    if alone.mean() > CONSTITUTIVE_SHARE:
        pattern = "decisive on all"
    elif cause.mean() < RARE_SHARE and quantiles[2] < -marginal:
        pattern = "opposing"
    elif cause.mean() < RARE_SHARE and np.mean((alone > 0) | (effects > marginal)) < SELDOM:
        pattern = "negligible"
    elif idle.mean() < RARE_SHARE:
        pattern = "decisive on most" if alone.mean() > 0.5 else "moderate on all"
    else:
        pattern = "decisive on some" if alone.sum() > joint.sum() else "moderate on some"
    return Contribution(
        component=site,
        pattern=pattern,
        alone=float(alone.mean()),
        joint=float(joint.mean()),
        contributing=float((~cause & ~idle).mean()),
        idle=float(idle.mean()),
        quantiles=quantiles,
    )
