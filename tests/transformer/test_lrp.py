"""Relevance against plain autograd, conservation, and a planted circuit."""

import numpy as np
import pytest
import torch

from causal.routes import RelevanceGraph
from causal.system import FREE
from instruments.transformer.engine import Engine
from instruments.transformer.lrp import propagate
from instruments.transformer.recording import baseline_of, record
from instruments.transformer.system import checked_engine
from tasks.prompt import Encoded
from tests.transformer import tiny
from tests.transformer.test_engines import PROMPTS

ALL_RULES = ("norm", "identity", "uniform", "attention")


def plain_slopes(engine):
    free = np.full((engine.count, engine.variables), FREE, dtype=np.int16)
    return engine.slopes(free, np.arange(engine.count))


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_components_edges_add_up_to_its_relevance(family):
    engine = checked_engine(tiny.transformer(tiny.hf_model(family)), PROMPTS, None, False)

    relevance = propagate(engine, ALL_RULES)

    assert np.abs(relevance.nodes).max() > 1e-3
    assert relevance.edges.sum(axis=2) == pytest.approx(relevance.nodes, abs=1e-4)
    assert not np.tril(relevance.edges[0]).any()


def test_the_engines_and_the_granularities_agree():
    model = tiny.transformer(tiny.hf_model("grouped_query"))
    fast = propagate(checked_engine(model, PROMPTS, None, False), ALL_RULES)

    plain = propagate(Engine(model, PROMPTS, record(model, PROMPTS, None), 5, False), ALL_RULES)
    split = propagate(checked_engine(model, PROMPTS, None, True), ALL_RULES)

    assert plain.edges == pytest.approx(fast.edges, abs=1e-4)
    assert split.edges.reshape(2, 15, 4, 16).sum(axis=2) == pytest.approx(fast.edges, abs=1e-4)


def test_without_rules_relevance_is_the_plain_gradient_and_each_rule_changes_it():
    engine = checked_engine(tiny.transformer(tiny.hf_model("grouped_query")), PROMPTS, None, False)

    plain = propagate(engine, ["none"]).nodes

    assert plain == pytest.approx(-plain_slopes(engine).ablate, abs=1e-4)
    assert all(np.abs(propagate(engine, [rule]).nodes - plain).max() > 1e-3 for rule in ALL_RULES)


def test_against_zero_relevance_is_conserved_through_norms_and_mlps():
    model = tiny.hf_model("grouped_query")
    prompt = Encoded(PROMPTS[0].tokens, None, (20,), (21,))
    ours = tiny.transformer(model)
    # With the embedding moved into the first MLP's write, all that is read comes from a component.
    embedded = model.model.embed_tokens(torch.tensor([prompt.tokens])).detach()
    ours.bridge.embed.hook_out.register_forward_hook(lambda _, __, out: 0 * out)
    ours.sites[1].point.register_forward_hook(lambda _, __, out: out + embedded, prepend=True)
    engine = Engine(ours, [prompt], record(ours, [prompt], baseline_of(ours, "zero")), 0, False)

    relevance = propagate(engine, ("norm", "identity", "uniform"))

    (margin,) = engine.whole_margins(engine.recording.logits)
    received, later_mlps = relevance.edges[0].sum(axis=0), [9, 14]
    assert received[-1] == pytest.approx(margin, abs=1e-4)
    assert received[later_mlps] == pytest.approx(relevance.nodes[0, later_mlps], abs=1e-4)
    assert abs(propagate(engine, ["none"]).edges[0, :, -1].sum() - margin) > 0.01


def test_the_rules_change_no_forward_value_and_leave_no_trace(monkeypatch):
    model = tiny.hf_model("gpt2")
    engine = checked_engine(tiny.transformer(model), PROMPTS, None, False)
    other = checked_engine(tiny.transformer(model), PROMPTS, None, False)
    before, backward, inside = plain_slopes(engine), engine.backward, {}

    def interrupted(*args):
        inside.update(margins=backward(*args)[0].numpy(), other=plain_slopes(other))
        raise KeyboardInterrupt

    monkeypatch.setattr(engine, "backward", interrupted)
    with pytest.raises(KeyboardInterrupt):
        propagate(engine, ALL_RULES)
    monkeypatch.undo()

    assert inside["margins"] == pytest.approx(before.margins, abs=1e-5)
    assert np.array_equal(inside["other"].ablate, before.ablate)
    assert np.array_equal(plain_slopes(engine).ablate, before.ablate)


@torch.no_grad()
def two_route_transformer():
    """Heads 0 to 3 of layer 0 copy a token feature. L1H0 reads the first two, L1H1 the others."""
    model = tiny.hf_model("grouped_query", num_hidden_layers=2, num_key_value_heads=4)
    for name, weight in model.named_parameters():
        weight.fill_(float("norm" in name))
    model.model.embed_tokens.weight[:, 31] = 10.0
    model.model.embed_tokens.weight[4, 0] = 1.0
    first, second = (layer.self_attn for layer in model.model.layers)
    for head in range(4):
        first.v_proj.weight[8 * head, 0] = first.o_proj.weight[1 + head, 8 * head] = 1.0
        second.v_proj.weight[8 * (head // 2), 1 + head] = 1.0
    second.o_proj.weight[5, [0, 8]] = 1.0
    model.lm_head.weight[20, 5] = 1.0
    return model


def test_a_planted_circuit_has_one_route_on_the_same_side_and_two_across():
    engine = checked_engine(tiny.transformer(two_route_transformer()), PROMPTS[:1], None, False)
    nodes, edges = propagate(engine, ("norm", "identity")).of(0)
    names = [*engine.model.names, "logits"]
    active = [(names[i], names[j], edges[i, j]) for i, j in np.argwhere(edges > 0.02 * nodes.max())]

    graph = RelevanceGraph(dict(zip(names, nodes, strict=False)), active, "logits")

    assert len(graph.routes(["L0H0", "L0H1"])) == 1
    assert set(graph.routes(["L0H0", "L0H2"])) == {
        ("L0H0", "L1H0", "logits"),
        ("L0H2", "L1H1", "logits"),
    }
    assert graph.score(["L0H0", "L0H1"]) == pytest.approx(2 * graph.score(["L0H0", "L0H2"]))
