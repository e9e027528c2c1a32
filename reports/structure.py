"""The shape of a task's causes, in terms that any two systems share."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median
from typing import TypeVar

from causal.cause import Cause
from causal.routes import RelevanceGraph
from reports.components import Sparsity, sparsity
from reports.records import RunInfo, Verdict
from reports.sites import all_causes, component_of, explained, kind_of

K = TypeVar("K", bound=Hashable)
MOST_PAIRED = 10
"""Pairs are formed among this many of an input's most relevant variables."""


@dataclass(frozen=True, slots=True)
class PairScores:
    """Pairs of supporting variables, causes or not, on the inputs that have both kinds of pair.

    A same-route pair has fewer edge-disjoint routes than its members have apart; a cross-route
    pair has as many. Scores are in units of the mean relevance of the input's paired variables.
    """

    inputs: int
    same_route: float
    cross_route: float
    same_route_pairs: int
    cross_route_pairs: int
    same_route_higher: float
    """The share of those inputs on which same-route pairs score higher on average."""


@dataclass(frozen=True, slots=True)
class Structure:
    """Shares are of an input's causes, averaged over explained inputs so that each counts once.

    Causes with a marginal member are left out, unless the input has no other.
    """

    causes_per_input: float
    """The median."""
    sizes: dict[int, float]
    kinds: dict[str, float]
    """`but_for`, `masked` and `joint`."""
    witness_sizes: dict[int, float]
    routes: dict[int, float]
    """Empty when the causes were not scored."""
    sparsity: Sparsity
    pairs: PairScores | None


def structure_of(info: RunInfo, verdicts: Iterable[Verdict]) -> Structure | None:
    """None when no input is explained."""
    inputs = explained(verdicts)
    spread = sparsity(info, inputs)
    if spread is None:
        return None
    causes = [
        [cause for cause in all_causes(verdict) if not cause.marginal] or all_causes(verdict)
        for verdict in inputs
    ]
    kinds = _shares(causes, kind_of)
    scored = [[cause for cause in each if cause.routes] for each in causes]
    return Structure(
        causes_per_input=median(map(len, causes)),
        sizes=dict(sorted(_shares(causes, lambda cause: len(cause.variables)).items())),
        kinds={kind: kinds.get(kind, 0.0) for kind in ("but_for", "masked", "joint")},
        witness_sizes=dict(sorted(_shares(causes, lambda cause: len(cause.witness)).items())),
        routes=dict(sorted(_shares(scored, lambda cause: cause.routes or 1).items())),
        sparsity=spread,
        pairs=pair_scores(info, inputs),
    )


def _shares(causes: Sequence[Sequence[Cause]], key: Callable[[Cause], K]) -> dict[K, float]:
    inputs = [each for each in causes if each]
    shares: dict[K, float] = {}
    for each in inputs:
        for value, count in Counter(map(key, each)).items():
            shares[value] = shares.get(value, 0.0) + count / len(each)
    return {value: share / len(inputs) for value, share in shares.items()}


def pair_scores(info: RunInfo, verdicts: Iterable[Verdict]) -> PairScores | None:
    """None when no input has both a same-route and a cross-route pair."""
    components = set(info.components)
    both = [pairs for verdict in verdicts if all(pairs := _pairs(verdict, components))]
    if not both:
        return None
    return PairScores(
        inputs=len(both),
        same_route=fmean(fmean(same) for same, _ in both),
        cross_route=fmean(fmean(cross) for _, cross in both),
        same_route_pairs=sum(len(same) for same, _ in both),
        cross_route_pairs=sum(len(cross) for _, cross in both),
        same_route_higher=fmean(fmean(same) > fmean(cross) for same, cross in both),
    )


def _pairs(verdict: Verdict, components: set[str]) -> tuple[list[float], list[float]]:
    """The scores of one input's same-route pairs, and of its cross-route pairs."""
    output = next((path[-1] for cause in all_causes(verdict) for path in cause.paths), None)
    graph = RelevanceGraph(verdict.relevance, verdict.edges, output)
    # A toy's candidates are its inputs: its hidden nodes are the routes, and are not cited.
    citable = {name for each in verdict.candidates for name in each.variables} or components
    sources = {source for source, _, _ in verdict.edges}
    supporting = [
        name
        for name, relevance in verdict.relevance.items()
        if relevance > 0 and name in sources and component_of(name) in citable
    ]
    routes = {name: count for name in supporting if (count := len(graph.routes([name])))}
    paired = sorted(routes, key=verdict.relevance.__getitem__, reverse=True)[:MOST_PAIRED]
    same: list[float] = []
    cross: list[float] = []
    for pair in combinations(paired, 2):
        apart = routes[pair[0]] + routes[pair[1]]
        score = graph.score(pair) * len(paired) / graph.total(paired)
        (same if len(graph.routes(pair)) < apart else cross).append(score)
    return same, cross
