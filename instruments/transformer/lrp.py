"""Layer-wise relevance propagation: one backward pass with edited gradients.

The rules are those of AttnLRP (Achtibat et al. 2024). They are hooks on our own copy of the model,
and end with the `with` block.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from einops import einsum
from torch import Tensor, nn

from causal.system import FREE, Floats
from instruments.transformer.engine import Engine, Tap, numpy, shrinking
from instruments.transformer.model import Hook, Site, Transformer, hooked


@dataclass(frozen=True, slots=True)
class Relevance:
    """In units of the margin, and positive where it supports the answer."""

    nodes: Floats
    """[prompt, variable]: the LRP gradient times (actual − ablated)."""
    edges: Floats
    """[prompt, variable, component or the logits]: the part of that which each one reads."""

    def of(self, prompt: int) -> tuple[Floats, Floats]:
        return self.nodes[prompt], self.edges[prompt]


@shrinking
def propagate(engine: Engine, rules: Collection[str], prompts: Sequence[int] = ()) -> Relevance:
    """For these prompts of the pack, or for all."""
    owners = engine.tensor(np.array(prompts or range(engine.count)))
    parts = [_propagate(engine, rules, owners[r]) for r in engine.chunks(len(owners), True)]
    return Relevance(*(numpy(torch.cat(tensors)) for tensors in zip(*parts, strict=True)))


def _propagate(engine: Engine, rules: Collection[str], owners: Tensor) -> tuple[Tensor, Tensor]:
    model, count = engine.model, len(owners)
    free = engine.states(np.full((count, engine.variables), FREE, dtype=np.int16))
    scales: dict[nn.Module, Tensor] = {}

    def keep(point: nn.Module, scale: Tensor) -> Tensor:
        scales[point] = scale.detach().reshape(count, -1)
        return scale.detach() if "norm" in rules else scale

    with _edited_gradients(model, rules, keep):
        _, taps, at_logits = engine.backward(free, owners, np.zeros(count, dtype=np.intp))
    nodes = torch.cat(
        [
            engine.dot(tap.gradient, tap.live - engine.values(s, owners)[1])
            for s, tap in taps.items()
        ],
        dim=1,
    )
    edges = torch.zeros(count, engine.variables, len(model.names) + 1, device=model.device)
    writes = at_logits.new_empty(count, len(model.names), *at_logits.shape[1:], dtype=torch.float32)

    def connect(targets: slice, reads: Tensor, upstream: int) -> None:
        if engine.positions > 1:
            late = slice(-engine.positions, None)
            sent, received = writes[:, :upstream, late], reads[:, :, late].float()
            carried = einsum(sent, received, "p i t d, p j t d -> p i t j").flatten(1, 2)
        else:
            carried = einsum(writes[:, :upstream], reads.float(), "p i t d, p j t d -> p i j")
        edges[:, : carried.shape[1], targets] = carried

    for site, tap in taps.items():
        own = slice(site.components.start, site.components.stop)
        width = len(site.components)
        rows = engine.tensor(np.arange(count * width))
        size = model.rows_that_fit(engine.length - engine.offset, engine.length) // 2 + 1
        parts = [_ports(engine, rules, scales, site, tap, owners, r) for r in rows.split(size)]
        written, read = (
            torch.cat(x).unflatten(0, (count, width)) for x in zip(*parts, strict=True)
        )
        writes[:, own] = written
        connect(own, read, site.reads)
    connect(slice(-1, None), at_logits[:, None], len(model.names))
    return nodes, edges


@torch.enable_grad()
def _ports(
    engine: Engine,
    rules: Collection[str],
    scales: dict[nn.Module, Tensor],
    site: Site,
    tap: Tap,
    owners: Tensor,
    rows: Tensor,
) -> tuple[Tensor, Tensor]:
    """What each component writes to the residual stream, and the gradient of what it reads there.

    A row stands for one component of one prompt. The block runs with that component ablated and
    all else held, norms' scales included, so its output moves by exactly that component's write,
    whatever lies between the two.
    """
    width = len(site.components)
    prompt, own = rows // width, torch.eye(width, device=rows.device)[rows % width].bool()
    own, of = own[:, None, :, None], owners[prompt]
    stream = engine.streams[site.layer][of].requires_grad_()
    read: list[Tensor] = []

    def edit(here: Site, live: Tensor) -> Tensor:
        actual, ablated = engine.values(here, of)
        if here is not site:
            return actual.expand(len(live), -1, -1, -1)
        read.append((live * tap.gradient[prompt] * own).sum())
        return torch.where(own, ablated, actual)

    def hold(point: nn.Module, scale: Tensor) -> Tensor:
        held = scales[point][prompt][:, -scale.numel() // len(rows) :].view_as(scale)
        return held if "norm" in rules else held + (scale - scale.detach())

    skipped = [] if site.is_mlp else engine.mlp_on_last_token(site.layer)
    with _edited_gradients(engine.model, rules, hold, site.layer), hooked(skipped):
        output = engine.block(site.layer, stream, edit, of)
    (gradient,) = torch.autograd.grad(read[0], stream)
    return engine.streams[site.layer + 1][of] - output.detach(), gradient


@contextmanager
def _edited_gradients(
    model: Transformer,
    rules: Collection[str],
    at_scale: Callable[[nn.Module, Tensor], Tensor],
    layer: int | None = None,
) -> Iterator[None]:
    """The rules in one layer or in all. `at_scale` stands for the norm rule."""
    points = model.layer_points
    layers = range(len(model.blocks)) if layer is None else [layer]
    norms = model.norms(layer)
    hooks: list[Hook] = [(n.hook_scale, partial(at_scale, n.hook_scale)) for n in norms]
    for index in layers:
        hooks += _mlp_rules(points[index], rules)
        if "attention" in rules:  # Two products, each of which halves what its factors receive.
            shares = {"attn.hook_q": 0.25, "attn.hook_k": 0.25, "attn.hook_v": 0.5}
            hooks += [(points[index][name], partial(_share, part)) for name, part in shares.items()]
    native = [norm.use_native_layernorm_autograd for norm in norms]
    try:
        for norm in norms:  # Only TransformerLens's own arithmetic lets a hook edit the scale.
            vars(norm)["use_native_layernorm_autograd"] = False
        with hooked(hooks):
            yield
    finally:
        for norm, was in zip(norms, native, strict=True):
            vars(norm)["use_native_layernorm_autograd"] = was


def _mlp_rules(points: dict[str, nn.Module], rules: Collection[str]) -> list[Hook]:
    """The identity rule for the activation, and the uniform rule for a gated MLP's product."""
    if "mlp.in.hook_out" not in points:  # A mixture of experts keeps its plain gradient.
        return []
    seen: dict[str, Tensor | None] = defaultdict(lambda: None)

    def at_post(post: Tensor) -> Tensor:
        pre, up = seen["pre"], seen["up"]
        if "identity" in rules and pre is not None and pre.shape == post.shape:
            factors = [pre] if up is None else [pre, up]
            post = post.detach() + sum(_in_proportion(post.detach(), x) for x in factors)
        return _share(0.5, post) if "uniform" in rules and up is not None else post

    names = {"pre": "mlp.hook_pre", "up": "mlp.hook_pre_linear"}
    return [
        *((points[n], partial(seen.__setitem__, key)) for key, n in names.items() if n in points),
        (points["mlp.hook_post"], at_post),
    ]


def _in_proportion(output: Tensor, factor: Tensor) -> Tensor:
    """Zero, with the gradient that `output` would have if it were proportional to `factor`."""
    ratio = (output / factor.detach()).nan_to_num(0.0, 0.0, 0.0)
    return (factor - factor.detach()) * ratio


def _share(part: float, value: Tensor) -> Tensor:
    """`value`, passing on only `part` of its gradient."""
    return value.detach() + (value - value.detach()) * part
