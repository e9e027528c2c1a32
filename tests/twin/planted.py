"""A real GPT-2 whose weights are set so that its last MLP computes a rule over six heads."""

import torch

from tests.transformer import tiny

HEADS, WIDTH = 6, 4
SIGNAL, FIRST_OUTPUT, ANSWER, BALLAST = 0, 2, 14, 16
"""Each feature is a pair of dimensions, x and -x, which leaves a layer norm's mean at 0."""
HEAVY = 100.0
PRESENT, ABSENT, YES, NO = 1, 2, 3, 4


def direction(start):
    vector = torch.zeros(HEADS * WIDTH)
    vector[start], vector[start + 1] = 1.0, -1.0
    return vector


@torch.no_grad()
def model_of(clauses):
    """A clause maps heads of layer 1 to whether they must be intact. Layer 0 does nothing.

    Every head writes 1 on a prompt that ends in `PRESENT`, and 0 on one that ends in `ABSENT`.
    """
    size = HEADS * WIDTH
    model = tiny.hf_model(
        "gpt2",
        hidden_size=size,
        num_attention_heads=HEADS,
        num_hidden_layers=2,
        activation_function="relu",
        tie_word_embeddings=False,
    )
    for name, weight in model.named_parameters():
        # The ballast outweighs all else, so with this gain a layer norm is nearly the identity.
        weight.fill_(HEAVY * (2 / size) ** 0.5 if "ln_" in name and "weight" in name else 0.0)
    model.transformer.wte.weight += HEAVY * direction(BALLAST)
    model.transformer.wte.weight[PRESENT] += direction(SIGNAL)
    block = model.transformer.h[1]
    for head in range(HEADS):
        # Attention is uniform over the prompt's four tokens.
        block.attn.c_attn.weight[:, 2 * size + head * WIDTH] = 2 * direction(SIGNAL)
        block.attn.c_proj.weight[head * WIDTH] = direction(FIRST_OUTPUT + 2 * head)
    for unit, clause in enumerate(clauses):
        for head, intact in clause.items():
            read = direction(FIRST_OUTPUT + 2 * head) / 2
            block.mlp.c_fc.weight[:, unit] += read if intact else -read
        block.mlp.c_fc.bias[unit] = 0.5 - sum(clause.values())
        block.mlp.c_proj.weight[unit] = 4 * direction(ANSWER)
    block.mlp.c_proj.bias -= direction(ANSWER)
    model.lm_head.weight[YES] = direction(ANSWER)
    return model


def prompts(count):
    return [
        {
            "prompt": f"w{10 + n} w9 w{PRESENT}",
            "counterfactual": f"w{10 + n} w9 w{ABSENT}",
            "answer": f" w{YES}",
            "foil": f" w{NO}",
        }
        for n in range(count)
    ]
