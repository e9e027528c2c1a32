"""The attention learner: an explanation says which inputs to weigh while learning by gradient."""

from dataclasses import dataclass

import numpy as np

from causal.logic.program import Bools, bipolar
from causal.system import Floats
from instruments.cognitive.settings import Attention

CELLS_AT_ONCE = 2**18


@dataclass(frozen=True, slots=True)
class Learners:
    """One network each, P(win) = logistic(v · tanh(Ux + b) + c). The first axis is the learner."""

    lower: Floats
    hidden_bias: Floats
    upper: Floats
    bias: Floats

    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Hidden activations [learner, world, unit] and log odds [learner, world, 1]."""
        hidden = np.tanh(inputs @ self.lower + self.hidden_bias)
        return hidden, hidden @ self.upper + self.bias

    def descend(self, inputs: Floats, wins: Bools, rate: float) -> None:
        """One step down the mean cross-entropy."""
        hidden, odds = self.forward(inputs)
        error = rate * ((1 + np.tanh(odds / 2)) / 2 - wins[:, None]) / len(wins)
        back = error * self.upper.mT * (1 - hidden**2)
        self.upper[:] -= hidden.mT @ error
        self.bias[:] -= error.sum(axis=1, keepdims=True)
        self.lower[:] -= inputs.mT @ back
        self.hidden_bias[:] -= back.sum(axis=1, keepdims=True)

    def predict(self, worlds: Bools) -> Bools:
        """[learner, world]: who expects a win, with no mask on the inputs."""
        step = max(CELLS_AT_ONCE // self.upper.size, 1)
        parts = np.split(bipolar(worlds), range(step, len(worlds), step))
        return np.hstack([self.forward(part)[1][..., 0] > 0 for part in parts])


def train(
    worlds: Bools, wins: Bools, mentions: Bools, learners: int, settings: Attention, seed: int
) -> Learners:
    """`mentions` is [learner or 1, trial, variable]. A trial that mentions nothing has no mask.

    The same seed gives the same initial weights, so conditions are compared learner by learner.
    """
    rng = np.random.default_rng(seed)
    trained = Learners(
        lower=rng.normal(0, settings.deviation, (learners, worlds.shape[1], settings.hidden)),
        hidden_bias=np.zeros((learners, 1, settings.hidden)),
        upper=rng.normal(0, settings.deviation, (learners, settings.hidden, 1)),
        bias=np.zeros((learners, 1, 1)),
    )
    masks = 1 + settings.attention * bipolar(mentions) * mentions.any(axis=-1, keepdims=True)
    inputs = masks * bipolar(worlds)
    for _ in range(settings.epochs):
        trained.descend(inputs, wins, settings.learning_rate)
    return trained
