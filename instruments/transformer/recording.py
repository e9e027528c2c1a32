"""Whole forward passes over a pack of prompts: all that later interventions start from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import DynamicCache

from causal.errors import InputError
from causal.system import FREE
from instruments.transformer.model import Site, Transformer, hooked
from tasks.prompt import Encoded

ACTUAL, ABLATED = 0, 1
VALUES = ("actual", "ablated")

Baseline = list[Tensor]
"""For mean or zero ablation, each site's [first token or any later one, component, channel]."""


@dataclass(frozen=True, slots=True)
class Recording:
    """Every tensor's first axis is the prompt. Shorter prompts have zeros before them."""

    tokens: Tensor
    padding: list[int]
    actual: list[Tensor]
    ablated: list[Tensor]
    """For each site, [prompt, token, component, channel]."""
    streams: list[Tensor]
    """The actual input of each block, and the output of the last."""
    keys: list[Tensor]
    values: list[Tensor]
    """For each layer, [prompt, head, token, channel]. Empty where no prefix can be shared."""
    blocks_give_tuples: bool
    logits: Tensor
    counterfactual_logits: Tensor | None
    probe: list[int]
    """A state for each component, mixing all three. The fast path is checked on it."""
    probe_logits: Tensor


def first_difference(prompt: Encoded) -> int:
    """No intervention changes a token before this one."""
    if prompt.counterfactual is None:
        return 0
    pairs = zip(prompt.tokens, prompt.counterfactual, strict=True)
    return next(index for index, (ours, theirs) in enumerate(pairs) if ours != theirs)


def choose(state: Tensor, live: Tensor, actual: Tensor, ablated: Tensor) -> Tensor:
    return torch.where(state == FREE, live, torch.where(state == ACTUAL, actual, ablated))


def record(model: Transformer, prompts: Sequence[Encoded], baseline: Baseline | None) -> Recording:
    """The model sees no padding here: neighbours of one length get a pass of their own."""
    alike = groupby(prompts, lambda prompt: len(prompt.tokens))
    parts = [_record(model, list(some), baseline) for _, some in alike]
    return parts[0] if len(parts) == 1 else _aligned(parts)


def _aligned(parts: list[Recording]) -> Recording:
    """One recording, in which the prompts end together."""
    longest = max(part.tokens.shape[1] for part in parts)

    def padded(tensors: Iterable[Tensor], axis: int = 1) -> Tensor:
        return torch.cat(
            [pad(x, (0, 0) * (x.dim() - axis - 1) + (longest - x.shape[axis], 0)) for x in tensors]
        )

    def each(name: str, axis: int = 1) -> list[Tensor]:
        columns = zip(*(getattr(part, name) for part in parts), strict=True)
        return [padded(column, axis) for column in columns]

    others = [p.counterfactual_logits for p in parts if p.counterfactual_logits is not None]
    return replace(
        parts[0],
        tokens=padded(part.tokens for part in parts),
        padding=[longest - len(tokens) for part in parts for tokens in part.tokens],
        actual=each("actual"),
        ablated=each("ablated"),
        streams=each("streams"),
        keys=each("keys", axis=2),
        values=each("values", axis=2),
        logits=torch.cat([part.logits for part in parts]),
        counterfactual_logits=torch.cat(others) if others else None,
        probe_logits=torch.cat([part.probe_logits for part in parts]),
    )


@torch.no_grad()
def _record(model: Transformer, prompts: Sequence[Encoded], baseline: Baseline | None) -> Recording:
    """Runs three rows for each prompt: actual, probed and, where it is used, counterfactual."""
    count = len(prompts)
    rows = [prompt.tokens for prompt in prompts] * 2
    if baseline is None:
        rows += [prompt.counterfactual or () for prompt in prompts]
    tokens = torch.tensor(rows, device=model.device)
    later = (torch.arange(tokens.shape[1], device=model.device) > 0).long()
    probe = [
        (ABLATED, FREE, FREE, FREE, ACTUAL, FREE, FREE)[i % 7] for i in range(len(model.names))
    ]
    states = torch.tensor(probe, device=model.device)[:, None]
    actual: dict[int, Tensor] = {}
    ablated: dict[int, Tensor] = {}
    streams: list[Tensor] = []

    def edit(site: Site, live: Tensor) -> Tensor:
        if site.index in actual:
            raise InputError(f"layer {site.layer} of this model runs more than once in a pass")
        ours, probed, theirs = live[:count], live[count : 2 * count], live[2 * count :]
        actual[site.index] = ours.clone()
        ablated[site.index] = (
            theirs.clone() if baseline is None else baseline[site.index][later].expand_as(ours)
        )
        state = states[site.components.start : site.components.stop]
        return torch.cat([ours, choose(state, probed, ours, ablated[site.index]), theirs])

    def keep(stream: Tensor) -> None:
        streams.append(stream[:count].clone())

    points = [*(block.hook_in for block in model.blocks), model.blocks[-1].hook_out]
    # With no configuration, a cache keeps every token even where attention has a window.
    shares = model.attends_in_every_layer and first_difference(prompts[0])
    cache = DynamicCache() if shares else None

    bare: list[bool] = []
    note = (model.blocks[0], lambda output: bare.append(isinstance(output, Tensor)))
    with model.editing(edit, len(rows)), hooked([note, *((point, keep) for point in points)]):
        logits = model.logits(tokens, past_key_values=cache, use_cache=cache is not None)
    if missed := [site for site in model.sites if site.index not in actual]:
        name = model.names[missed[0].components.start]
        raise InputError(f"TransformerLens never calls the hook of {name} in this model")
    layers = cache.layers if cache is not None and cache.get_seq_length() else []
    return Recording(
        tokens=tokens[:count],
        padding=[0] * count,
        actual=[actual[site.index] for site in model.sites],
        ablated=[ablated[site.index] for site in model.sites],
        streams=streams,
        keys=[layer.keys[:count].clone() for layer in layers],
        values=[layer.values[:count].clone() for layer in layers],
        blocks_give_tuples=not all(bare),
        logits=logits[:count].float(),
        counterfactual_logits=logits[2 * count :].float() if baseline is None else None,
        probe=probe,
        probe_logits=logits[count : 2 * count].float(),
    )


@torch.no_grad()
def _means(model: Transformer, references: Sequence[Sequence[int]]) -> Baseline:
    """Each component's mean over `references`. The first token is a sink, and has its own mean."""
    sums: dict[int, Tensor] = {}

    def edit(site: Site, live: Tensor) -> Tensor:
        both = torch.stack([live[0, 0].float(), live[0, 1:].float().sum(dim=0)])
        sums[site.index] = sums.get(site.index, 0) + both
        return live

    none = torch.zeros(1, dtype=torch.long, device=model.device)
    with model.editing(edit, 1):
        for tokens in references:
            model.logits(torch.tensor([tokens], device=model.device), none)
    counts = [len(references), max(1, sum(len(tokens) - 1 for tokens in references))]
    divisor = torch.tensor(counts, device=model.device)[:, None, None]
    return [(sums[site.index] / divisor).to(model.dtype) for site in model.sites]


def baseline_of(
    model: Transformer, ablation: str, references: Sequence[Sequence[int]] | None = None
) -> Baseline | None:
    """None for counterfactual ablation, whose values differ from prompt to prompt."""
    if ablation == "zero":
        return [torch.zeros_like(mean) for mean in _means(model, [[0]])]
    return _means(model, references or []) if ablation == "mean" else None
