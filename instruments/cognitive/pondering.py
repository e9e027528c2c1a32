"""How simulated subjects assign credit: they sample nearby worlds, reweight, and read it off.

The three stages are the mutation sampler (Davis and Rehder 2020), layer-wise feedback propagation
(Weber et al. 2025) and the z+ rule of layer-wise relevance propagation (Bach et al. 2015).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from causal.logic.program import Bools, bipolar
from causal.routes import RelevanceGraph
from causal.system import Floats
from instruments.cognitive.network import Network
from instruments.cognitive.settings import Pondering

CELLS_AT_ONCE = 2**18
"""Subjects run in groups of about this many weights, which bounds memory."""


@dataclass(frozen=True, slots=True)
class Credit:
    graph: RelevanceGraph
    """Mean relevance. Its edges join nodes that agree in the actual world."""
    covariance: Floats
    """[variable, variable]: of the inputs' relevance, over subjects."""


def ponder(network: Network, world: Bools, priors: Floats, settings: Pondering) -> Credit:
    """Divide one unit of credit for the network's output in `world` among its nodes."""
    program = network.program
    rng = np.random.default_rng(settings.seed)
    clauses, variables = _carriers(network, world)
    group = max(CELLS_AT_ONCE // max(len(clauses), *program.signs.shape), 1)
    carried = np.zeros(len(clauses))
    moments = np.zeros((len(world), len(world)))
    for start in range(0, settings.subjects, group):
        subjects = min(group, settings.subjects - start)
        states = mutation_sampler(network, np.tile(world, (subjects, 1)), priors, settings, rng)
        shares = literal_relevance(network, world, states, settings.rate)
        inputs = _sum_by(shares, variables, len(world))
        carried += shares.sum(axis=0) / settings.subjects
        moments += inputs.T @ inputs / settings.subjects

    of_inputs = np.bincount(variables, carried, len(world))
    of_hidden = np.bincount(clauses, carried, len(program.clauses))
    names, hidden = program.variables, network.hidden_names
    output = network.unused(program.head if program.holds(world) else "loss")
    literals = zip(variables, clauses, carried.tolist(), strict=True)
    edges = [(names[variable], hidden[clause], share) for variable, clause, share in literals]
    edges += [(hidden[at], output, float(of_hidden[at])) for at in sorted(set(clauses.tolist()))]
    relevance = dict(
        zip([*names, *hidden], [*of_inputs.tolist(), *of_hidden.tolist()], strict=True)
    )
    return Credit(
        RelevanceGraph(relevance, edges, output), moments - np.outer(of_inputs, of_inputs)
    )


def mutation_sampler(
    network: Network, worlds: Bools, priors: Floats, settings: Pondering, rng: np.random.Generator
) -> Iterator[Floats]:
    """Each subject's inputs after each step of a Metropolis chain that starts at `worlds`."""
    subjects = np.arange(len(worlds))
    occurring = np.flatnonzero(network.program.signs.any(axis=0))
    inputs = bipolar(worlds)
    hidden = network.hidden(inputs) > 0
    for _ in range(settings.steps):
        picks = occurring[rng.integers(len(occurring), size=len(subjects))]
        chance = np.where(inputs[subjects, picks] > 0, priors[picks], 1 - priors[picks])
        proposal = inputs.copy()
        proposal[subjects, picks] *= -1
        proposed = network.hidden(proposal) > 0
        acceptance = (1 - chance) / np.maximum(chance, 1 - chance)
        acceptance[(proposed != hidden).any(axis=1)] *= settings.stickiness
        accepted = (rng.random(len(subjects)) < acceptance)[:, None]
        inputs, hidden = np.where(accepted, proposal, inputs), np.where(accepted, proposed, hidden)
        yield inputs


def literal_relevance(
    network: Network, world: Bools, states: Iterable[Floats], rate: float
) -> Floats:
    """[subject, literal that carries credit]: relevance in `world`, after feedback in each state.

    A weight grows when its two ends agree, and shrinks when they disagree. States come from the
    unchanged network, so feedback moves credit and never the logic. Only ratios of weights matter,
    so they are kept as logarithms, which no number of steps overflows.
    """
    clauses, variables = _carriers(network, world)
    signs = network.program.signs[clauses, variables]
    lower, upper = np.zeros((1, len(clauses))), np.zeros((1, len(network.program.clauses)))
    for inputs in states:
        activations = network.hidden(inputs)
        hidden, output = np.sign(activations), np.sign(network.output(activations))
        reward = _shares(upper, np.zeros(upper.shape[1], dtype=int)) * hidden
        lower = lower + np.log1p(rate * signs * inputs[:, variables] * reward[:, clauses])
        upper = upper + np.log1p(rate * hidden * output[:, None])
    active, group = np.unique(clauses, return_inverse=True)
    return _shares(upper[:, active], np.zeros_like(active))[:, group] * _shares(lower, group)


def _carriers(network: Network, world: Bools) -> tuple[np.ndarray, ...]:
    """The clause and the variable of each literal that agrees with its clause and the output.

    On a win these are the literals of the clauses that hold; on a loss, those that fail.
    """
    program = network.program
    won = program.holds(world)
    agreeing = program.signs * bipolar(world) == bipolar(won)
    return np.nonzero(agreeing & (program.satisfied(world) == won)[:, None])


def _shares(log_weights: Floats, groups: np.ndarray) -> Floats:
    """Each weight's share of its group. `groups` counts up from 0 along the columns."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    weights = np.exp(log_weights - np.maximum.reduceat(log_weights, starts, axis=1)[:, groups])
    return weights / np.add.reduceat(weights, starts, axis=1)[:, groups]


def _sum_by(values: Floats, columns: np.ndarray, width: int) -> Floats:
    sums = np.zeros((width, len(values)))
    np.add.at(sums, columns, values.T)
    return sums.T
