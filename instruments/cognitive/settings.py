"""The parameters of the cognitive models. The defaults were not fitted to human data."""

from dataclasses import dataclass
from math import inf
from typing import Literal

from causal.errors import check_range

Scorer = Literal["network", "ces", "ns"]
Learner = Literal["attention", "reverse"]
STABILITY = 0.73
"""For `ces`: how often a counterfactual copies a variable from the actual world."""
MOST_SUBJECTS = 1_000_000
MOST_LEARNERS = 10_000
MOST_STEPS = 100_000


@dataclass(frozen=True, slots=True)
class Pondering:
    """How the network scorer simulates its subjects."""

    subjects: int = 1000
    """How many subjects are simulated."""
    steps: int = 20
    """How many counterfactual worlds each subject considers."""
    rate: float = 0.05
    """How far one world moves a weight."""
    stickiness: float = 0.5
    """Scales the chance of accepting a flip that changes a hidden node."""
    seed: int = 0
    """Seeds all that is random."""

    def __post_init__(self) -> None:
        check_range("subjects", self.subjects, 1, MOST_SUBJECTS)
        check_range("steps", self.steps, 1, MOST_STEPS)
        check_range("rate", self.rate, 0, 1, "[)")
        check_range("stickiness", self.stickiness, 0, 1, "(]")
        check_range("seed", self.seed, 0, inf, "[)")


@dataclass(frozen=True, slots=True)
class Attention:
    """The attention learner."""

    attention: float = 0.75
    """Inputs that an explanation mentions are scaled by 1 plus this, the rest by 1 minus this."""
    hidden: int = 4
    """How many hidden units its network has."""
    epochs: int = 100
    """How many steps of full-batch gradient descent it takes."""
    learning_rate: float = 0.3
    """The size of a step."""
    deviation: float = 0.5
    """The standard deviation of the initial weights."""

    def __post_init__(self) -> None:
        check_range("attention", self.attention, 0, 1)
        check_range("hidden", self.hidden, 1, 256)
        check_range("epochs", self.epochs, 1, MOST_STEPS)
        check_range("learning-rate", self.learning_rate, 0, 100, "(]")
        check_range("deviation", self.deviation, 0, 100, "(]")


@dataclass(frozen=True, slots=True)
class ReverseEngineering:
    """The reverse-engineering learner."""

    simplicity: float = 2.0
    """How far each literal lowers a rule's log prior."""
    noise: float = 0.05
    """The assumed chance that an outcome breaks the rule."""
    temperature: float = 0.1
    """Of the assumed speaker's softmax over explanations."""
    lapse: float = 0.1
    """The assumed chance that the speaker explains at random."""

    def __post_init__(self) -> None:
        check_range("simplicity", self.simplicity, 0, inf, "[)")
        check_range("noise", self.noise, 0, 0.5, "(]")
        check_range("temperature", self.temperature, 0, inf, "()")
        check_range("lapse", self.lapse, 0, 1)
