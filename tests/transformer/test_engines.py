"""Every engine against plain hooks on the Hugging Face model."""

import numpy as np
import pytest
import torch
from transformer_lens.model_bridge import TransformerBridge

from causal.system import FREE
from instruments.transformer.blocks import BlockEngine
from instruments.transformer.engine import Engine
from instruments.transformer.lrp import propagate
from instruments.transformer.recording import ABLATED, VALUES, baseline_of, record
from instruments.transformer.system import checked_engine, variables_of
from tasks.prompt import Encoded
from tests.transformer import tiny

PROMPTS = [
    Encoded((0, 5, 9, 7, 11, 4, 8, 2, 3), (0, 5, 9, 7, 11, 6, 8, 2, 3), (20,), (21,)),
    Encoded((0, 6, 3, 1, 12, 9, 8, 5, 7), (0, 6, 3, 1, 12, 2, 8, 5, 1), (22, 23), (20, 30, 31)),
]
RAGGED = [
    Encoded((0, 3, 8, 4, 9, 2, 7), (0, 3, 8, 5, 9, 2, 7), (24,), (25,)),
    PROMPTS[0],
    Encoded((0, 1, 7, 3, 6, 5, 4, 9), (0, 1, 7, 3, 2, 5, 4, 9), (20,), (26,)),
]


def random_batch(variables, rows, seed=0):
    """Sparse rows, then rows that agree with those until late, so that work is shared."""
    random = np.random.default_rng(seed)
    batch = random.choice([FREE, 0, 1], p=[0.7, 0.15, 0.15], size=(rows, variables))
    batch[rows // 2 :, : variables * 3 // 4] = batch[: rows // 2, : variables * 3 // 4]
    batch[0, : variables // 2] = FREE
    return batch.astype(np.int16)


def plain_margins(model, family, engine, prompts, batch, owners, by_position=False, zero=False):
    margins = []
    for row, owner in zip(batch, owners, strict=True):
        names = [variable.name for variable in variables_of(engine, by_position, owner)]
        prompt = prompts[owner]
        setting = {names[i]: VALUES[state] for i, state in enumerate(row) if state != FREE}
        other = None if zero else prompt.counterfactual
        logits = tiny.plain_logits(model, tiny.FAMILIES[family][2], prompt.tokens, other, setting)
        answer = logits[list(prompt.answers)].logsumexp(0)
        logits[list(prompt.answers)] = -torch.inf
        foil = logits[list(prompt.foils)].logsumexp(0) if prompt.foils else logits.max()
        margins.append(float(answer - foil))
    return margins


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_fast_path_equals_plain_hugging_face_hooks(family):
    model = tiny.hf_model(family)
    engine = checked_engine(tiny.transformer(model), PROMPTS, None, False)
    batch, owners = random_batch(engine.variables, 12), np.arange(12) % 2

    expected = plain_margins(model, family, engine, PROMPTS, batch, owners)

    assert engine.name == "blocks"
    assert np.ptp(expected) > 0.01
    assert engine.margins(batch[:6], owners[:6]) == pytest.approx(expected[:6], abs=1e-4)
    assert engine.margins(batch, owners) == pytest.approx(expected, abs=1e-4)
    assert engine.slopes(batch, owners).margins == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_prompts_of_different_lengths_get_their_own_margins_and_relevance(family):
    model = tiny.hf_model(family)
    ours = tiny.transformer(model)
    engine = checked_engine(ours, RAGGED, None, True)
    batch, owners = random_batch(engine.variables, 12), np.arange(12) % 3

    expected = plain_margins(model, family, engine, RAGGED, batch, owners, by_position=True)

    assert engine.recording.padding == [2, 0, 1]
    assert engine.margins(batch, owners) == pytest.approx(expected, abs=1e-4)
    assert engine.slopes(batch, owners).margins == pytest.approx(expected, abs=1e-4)
    alone = propagate(checked_engine(ours, RAGGED[:1], None, True), ["norm"])
    assert propagate(engine, ["norm"], [2, 0]).edges[1] == pytest.approx(alone.edges[0], abs=1e-4)


@pytest.mark.parametrize("kind", [Engine, BlockEngine, checked_engine])
@pytest.mark.parametrize("by_position", [False, True])
def test_each_engine_at_each_granularity(kind, by_position):
    model = tiny.hf_model("gpt2")
    ours = tiny.transformer(model)
    if kind is checked_engine:
        engine = checked_engine(ours, PROMPTS, None, by_position)
    else:
        engine = kind(ours, PROMPTS, record(ours, PROMPTS, None), 5, by_position)
    batch, owners = random_batch(engine.variables, 8), np.arange(8) % 2

    expected = plain_margins(model, "gpt2", engine, PROMPTS, batch, owners, by_position)

    assert engine.margins(batch, owners) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "alibi", "sliding_window"])
def test_an_empty_prefix_zero_ablation_and_no_foil(family):
    model = tiny.hf_model(family)
    ours = tiny.transformer(model)
    prompts = [Encoded(PROMPTS[0].tokens, None, (20,), ())]
    engine = checked_engine(ours, prompts, baseline_of(ours, "zero"), False)
    batch, owners = random_batch(engine.variables, 6), np.zeros(6, dtype=int)

    expected = plain_margins(model, family, engine, prompts, batch, owners, zero=True)

    assert engine.name == "blocks"
    assert engine.margins(batch, owners) == pytest.approx(expected, abs=1e-4)


def test_an_attention_only_native_model():
    config = {"n_layers": 2, "d_model": 32, "n_heads": 4, "d_head": 8, "n_ctx": 16, "d_vocab": 64}
    bridge = TransformerBridge.boot_native({**config, "attn_only": True, "seed": 0})
    engine = checked_engine(tiny.transformer(bridge), PROMPTS[:1], None, False)
    _, other = bridge.run_with_cache(torch.tensor([PROMPTS[0].counterfactual]))

    def patch(live, hook):
        live[:, :, 2] = other["blocks.0.attn.hook_z"][:, :, 2]
        return live

    hooks = [("blocks.0.attn.hook_z", patch)]
    logits = bridge.run_with_hooks(torch.tensor([PROMPTS[0].tokens]), fwd_hooks=hooks)[0, -1]
    batch = np.where(np.eye(8)[[2]], ABLATED, FREE).astype(np.int16)

    assert engine.model.names == [f"L{layer}H{head}" for layer in (0, 1) for head in range(4)]
    assert engine.margins(batch, np.array([0])) == pytest.approx(
        (logits[20] - logits[21]).item(), abs=1e-5
    )


def test_plain_hooks_take_over_where_block_driving_would_be_wrong():
    model = tiny.hf_model("gpt2")

    def steer(_, __, output):  # Depends on the absolute position, which a suffix does not show.
        return output + torch.arange(output.shape[1])[:, None] * torch.linspace(-1, 1, 32)

    model.transformer.h[1].attn.c_proj.register_forward_hook(steer)
    engine = checked_engine(tiny.transformer(model), PROMPTS, None, False)
    batch, owners = random_batch(engine.variables, 6), np.arange(6) % 2

    assert engine.name == "hooks"
    assert engine.margins(batch, owners) == pytest.approx(
        plain_margins(model, "gpt2", engine, PROMPTS, batch, owners), abs=1e-4
    )


def test_a_self_patch_changes_nothing_and_a_full_patch_gives_the_counterfactual():
    engine = checked_engine(tiny.transformer(tiny.hf_model("gpt2")), PROMPTS, None, False)
    batch = np.repeat([[0], [1]], engine.variables, axis=1).astype(np.int16)

    frozen, ablated = engine.margins(batch, np.array([0, 0]))

    assert frozen == pytest.approx(engine.whole_margins(engine.recording.logits)[0], abs=1e-5)
    other = engine.whole_margins(engine.recording.counterfactual_logits)[0]
    assert ablated == pytest.approx(other, abs=1e-5)


@pytest.mark.parametrize(("family", "moves"), [("parallel", False), ("sequential_neox", True)])
def test_a_head_reaches_its_own_layers_mlp_only_in_a_sequential_block(family, moves):
    engine = checked_engine(tiny.transformer(tiny.hf_model(family)), PROMPTS, None, False)
    batch = np.full((1, engine.variables), FREE, dtype=np.int16)
    batch[0, 5:9] = ABLATED
    mlp = variables_of(engine, False)[9]

    held = engine.held(batch, np.array([0]))[0]

    assert mlp.name == "MLP1"
    assert (5 in mlp.parents) == moves == (abs(held[9] - 0.5) > 1e-4)
    assert held[5:9] == pytest.approx(-0.5, abs=1e-4)


def test_the_engines_agree_on_which_components_held():
    ours = tiny.transformer(tiny.hf_model("gpt2"))
    arguments = ours, PROMPTS, record(ours, PROMPTS, None), 5, False
    batch, owners = random_batch(15, 8), np.arange(8) % 2

    fast = BlockEngine(*arguments).held(batch, owners)

    assert fast == pytest.approx(Engine(*arguments).held(batch, owners), abs=1e-4)
    assert fast[batch == ABLATED] == pytest.approx(-0.5, abs=1e-4)


@pytest.mark.parametrize("kind", [Engine, BlockEngine])
def test_slopes_are_the_derivatives_of_real_interventions(kind):
    ours = tiny.transformer(tiny.hf_model("grouped_query"))
    recording = record(ours, PROMPTS, None)
    for actual, ablated in zip(recording.actual, recording.ablated, strict=True):
        ablated.copy_(actual + 0.001 * (ablated - actual))
    engine = kind(ours, PROMPTS, recording, 5, False)
    row = np.full((1, engine.variables), FREE, dtype=np.int16)
    row[0, [1, 4]], row[0, 11] = ABLATED, 0
    owners = np.ones(engine.variables, dtype=int)

    slopes = engine.slopes(row, owners[:1])

    for estimate, state in ((slopes.ablate, ABLATED), (slopes.freeze, 0), (slopes.release, FREE)):
        changed = np.where(np.eye(engine.variables), state, row).astype(np.int16)
        real = engine.margins(changed, owners) - slopes.margins
        assert np.abs(real).max() > 1e-4
        assert estimate[0] == pytest.approx(real, rel=0.05, abs=1e-5)


def test_a_small_budget_and_a_failed_allocation_give_the_same_margins():
    engine = checked_engine(tiny.transformer(tiny.hf_model("gpt2")), PROMPTS, None, False)
    batch, owners = random_batch(engine.variables, 200), np.arange(200) % 2
    expected = engine.margins(batch, owners)
    engine.forget()
    refused = []

    def at_most_twenty_rows(_, args):
        if len(args[0]) > 20:
            refused.append(len(args[0]))
            raise torch.OutOfMemoryError

    engine.model.blocks[1].register_forward_pre_hook(at_most_twenty_rows)

    assert engine.margins(batch, owners) == pytest.approx(expected, abs=1e-5)
    assert refused
