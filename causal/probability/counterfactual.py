"""The answer to "if this had been so, would that be?"."""

from dataclasses import dataclass
from typing import Literal

from causal.errors import check_range
from causal.system import Value

HEAVIEST_LISTED = 20
"""How many interventions are listed when there are too many to list all."""
WOULD_ABOVE = 0.99
PROBABLY_ABOVE = 0.5
ROUNDING = 1e-9
"""A probability that equals a threshold may be computed this far above it."""


@dataclass(frozen=True, slots=True)
class Intervention:
    """One way to make the antecedent true."""

    assignment: dict[str, Value]
    """A family appears as `count(Name)`."""
    weight: float
    probability: float
    """Of the consequent, under this intervention."""


@dataclass(frozen=True, slots=True)
class Counterfactual:
    probability: float
    would: bool
    probably: bool
    might: bool | None
    """The probability is above 0, however little. None if no sample showed the consequent."""
    background: bool | None
    """The consequent follows from every intervention. None if no sample was a counterexample."""
    interventions: list[Intervention]
    """The heaviest first."""
    all_listed: bool
    weighting: Literal["facts", "ancestors_dropped", "equal", "failure_rate"]
    dropped: tuple[str, ...] = ()
    """The facts set aside to weigh the interventions."""
    standard_error: float = 0.0


def graded(probability: float, would_above: float) -> tuple[bool, bool]:
    """Whether the consequent would be so, and whether it would probably be."""
    return probability > would_above - ROUNDING, probability > PROBABLY_ABOVE + ROUNDING


def check_threshold(would_above: float) -> None:
    check_range("would-above", would_above, PROBABLY_ABOVE, 1, "(]")
