from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest

from causal.cause import Cause
from causal.routes import RelevanceGraph, rank


def random_edges(seed):
    rng = np.random.default_rng(seed)
    names = [f"n{place}" for place in range(rng.integers(3, 14))] + ["out"]
    density = rng.uniform(0.15, 0.8)
    edges = [(a, b, rng.normal()) for a, b in combinations(names, 2) if rng.random() < density]
    return names[:-1], [edges[place] for place in rng.permutation(len(edges))]


def maximum_flow(edges, members):
    graph = nx.DiGraph()
    graph.add_node("out")
    graph.add_edges_from(((a, b) for a, b, _ in edges), capacity=1)
    graph.add_edges_from(("source", member) for member in members)
    return nx.maximum_flow_value(graph, "source", "out")


@pytest.mark.parametrize("seed", range(40))
def test_routes_are_disjoint_active_paths_and_as_many_as_the_maximum_flow(seed):
    names, edges = random_edges(seed)
    graph = RelevanceGraph({}, edges, "out")
    sets = [members for size in (1, 2, 3) for members in combinations(names[:6], size)]

    for members in [*sets, names]:
        routes = graph.routes(members)

        used = [edge for route in routes for edge in pairwise(route)]
        assert len(routes) == maximum_flow(edges, members)
        assert len(used) == len(set(used))
        assert set(used) <= {(a, b) for a, b, _ in edges}
        assert all(route[0] in members and route[-1] == "out" for route in routes)


def test_a_strong_route_that_blocks_two_others_is_undone():
    edges = [("s", "a", 9), ("a", "b", 9), ("b", "out", 9), ("s", "b", 1), ("a", "out", 1)]

    routes = RelevanceGraph({}, edges, "out").routes(["s"])

    assert set(routes) == {("s", "a", "out"), ("s", "b", "out")}


def test_the_route_kept_is_the_one_whose_weakest_edge_is_strongest():
    edges = [("s", "a", 9), ("a", "c", 1), ("s", "b", 3), ("b", "c", -4), ("c", "out", 5)]

    assert RelevanceGraph({}, edges, "out").routes(["s"]) == (("s", "b", "c", "out"),)


def test_the_output_defaults_to_the_main_sink():
    edges = [("a", "dead end", 0.1), ("a", "b", 1.0), ("b", "win", 1.0)]

    assert RelevanceGraph({}, edges).routes(["a"]) == (("a", "b", "win"),)
    assert RelevanceGraph({}, []).routes(["a"]) == ()


def test_rank_divides_relevance_by_routes_and_counts_at_least_one():
    edges = [("a", "h", 1), ("b", "h", 1), ("h", "out", 2), ("c", "out", 2)]
    graph = RelevanceGraph({"a": 1.0, "b": 1.5, "c": 2.0, "d": 0.25}, edges, "out")
    causes = [Cause(tuple(members), {}, -1.0, "proved") for members in ("d", "ac", "ab")]

    ranked = [
        (c.variables, c.relevance, c.routes, c.score, len(c.paths)) for c in rank(causes, graph)
    ]

    assert ranked == [
        (("a", "b"), 2.5, 1, 2.5, 1),
        (("a", "c"), 3.0, 2, 1.5, 2),
        (("d",), 0.25, 1, 0.25, 0),
    ]
