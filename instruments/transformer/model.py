"""A bridge seen as a list of components, with one place to read and edit each."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import psutil
import torch
from torch import Tensor, nn
from transformer_lens.model_bridge import TransformerBridge
from transformer_lens.model_bridge.generalized_components import NormalizationBridge
from transformer_lens.model_bridge.generalized_components.block import ScaledResidualBlockBridge

from causal.errors import InputError
from instruments.transformer import kernels

MOST_CPU_BYTES = 2**29


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """One layer's heads at `hook_z`, or its MLP at `hook_mlp_out`."""

    index: int
    layer: int
    is_mlp: bool
    components: range
    reads: int
    """How many components lie upstream. In a parallel block the MLP does not read the heads."""
    point: nn.Module


Hook = tuple[nn.Module, Callable[[Any], Tensor | None]]
Edit = Callable[[Site, Tensor], Tensor]
"""Given a site's live output [row, token, component, channel], gives the output to go on with."""


class Transformer:
    """Alters `bridge`, which must be a private copy."""

    def __init__(self, bridge: TransformerBridge) -> None:
        self.bridge = bridge
        self.blocks = list(bridge.blocks)
        weight = next(self.blocks[0].parameters())
        self.device, self.dtype = weight.device, weight.dtype
        self.sites: list[Site] = []
        self.names: list[str] = []
        self.layer_points: list[dict[str, nn.Module]] = [{} for _ in self.blocks]
        """Each block's hook points, by their TransformerLens names within it."""
        for name, point in bridge.hook_dict.items():
            if name.startswith("blocks."):
                _, layer, local = name.split(".", 2)
                self.layer_points[int(layer)][local] = point
        self._find_sites()
        self._norms = {layer: _norms(block) for layer, block in enumerate(self.blocks)}
        self.attends_in_every_layer = sum(not s.is_mlp for s in self.sites) == len(self.blocks)
        self._edit: tuple[Edit, int] | None = None
        self._vocabulary: Tensor | None = None
        for site in self.sites:
            site.point.register_forward_hook(partial(self._at_site, site))
        kernels.install(bridge.blocks)
        self.memory = self._memory_at_hand()
        """Bytes that batches may take. Halved whenever an allocation fails."""
        unembed = bridge.unembed.original_component
        unembed.forward = partial(self._unembed, unembed)

    def logits(self, tokens: Tensor, vocabulary: Tensor | None = None, **kwargs: Any) -> Tensor:
        """The model's own forward pass: [row, token of `vocabulary`] at the last position."""
        self._vocabulary = vocabulary
        output = self.bridge.original_model(tokens, **{"use_cache": False, **kwargs})
        return getattr(output, "logits", output)[:, -1]

    @contextmanager
    def editing(self, edit: Edit, rows: int) -> Iterator[None]:
        """Pass each site's output through `edit`, in calls that have `rows` rows."""
        outer, self._edit = self._edit, (edit, rows)
        try:
            yield
        finally:
            self._edit = outer

    def norms(self, layer: int | None) -> list[NormalizationBridge]:
        """One block's norms, or with None all of the model's."""
        if layer is not None:
            return self._norms[layer]
        return [*chain(*self._norms.values()), *_norms(getattr(self.bridge, "ln_final", None))]

    def rows_that_fit(self, tokens: int, context: int, backward: bool = False) -> int:
        """How many rows of `tokens` tokens, each attending to `context`, one call may take."""
        cfg = self.bridge.cfg
        floats = tokens * (24 * cfg.d_model + 4 * cfg.n_heads * context) + 4 * context * cfg.d_model
        if backward:
            return max(1, self.memory // 2 // (4 * floats * len(self.blocks)))
        # A CPU is fastest on batches that stay near its cache.
        share = 8 if self.device.type == "cpu" else 2
        return max(1, self.memory // share // (4 * floats))

    def _at_site(self, site: Site, _: nn.Module, __: Any, live: Tensor) -> Tensor | None:
        if self._edit is None:
            return None
        edit, rows = self._edit
        width = len(site.components)
        if live.dim() == 2:  # OPT flattens rows and tokens.
            return (
                edit(site, live.view(rows, -1, width, live.shape[-1] // width))
                .flatten(0, 1)
                .flatten(1)
            )
        edited = edit(site, live.reshape(*live.shape[:2], width, -1))
        return edited.reshape(*edited.shape[:2], *live.shape[2:])

    def _unembed(self, unembed: Any, stream: Tensor) -> Tensor:
        weight, bias = unembed.weight, unembed.bias
        if self._vocabulary is None:
            return kernels.linear(stream[:, -1:], weight, bias)
        bias = None if bias is None else bias[self._vocabulary]
        return nn.functional.linear(stream[:, -1:], weight[self._vocabulary], bias)

    def _find_sites(self) -> None:
        cfg = self.bridge.cfg
        for layer, (block, points) in enumerate(zip(self.blocks, self.layer_points, strict=True)):
            before = len(self.names)
            if (heads := points.get("attn.hook_z")) is not None:
                self._add(
                    layer, False, [f"L{layer}H{h}" for h in range(cfg.n_heads)], before, heads
                )
            mlp = points.get("hook_mlp_out")
            if mlp is not None and isinstance(block, ScaledResidualBlockBridge):
                mlp = block.mlp.hook_out  # The same up to a constant, and always called.
            if mlp is not None and not cfg.attn_only:
                sequential = getattr(block, "mlp_input_includes_attn", True)
                self._add(
                    layer, True, [f"MLP{layer}"], len(self.names) if sequential else before, mlp
                )
        if all(site.is_mlp for site in self.sites):
            raise InputError(
                f"{cfg.model_name} has no attention heads that TransformerLens can hook"
            )

    def _add(self, layer: int, is_mlp: bool, names: list[str], reads: int, point: Any) -> None:
        components = range(len(self.names), len(self.names) + len(names))
        self.sites.append(Site(len(self.sites), layer, is_mlp, components, reads, point))
        self.names += names

    def _memory_at_hand(self) -> int:
        if self.device.type != "cuda":
            return min(MOST_CPU_BYTES, psutil.virtual_memory().available // 2)
        return torch.cuda.mem_get_info(self.device)[0] * 2 // 3


def return_freed_memory() -> None:
    """glibc keeps the holes that batches of many sizes leave, and a long run would grow by them."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _norms(module: nn.Module | None) -> list[NormalizationBridge]:
    return [m for m in module.modules() if isinstance(m, NormalizationBridge)] if module else []


@contextmanager
def hooked(hooks: Sequence[Hook]) -> Iterator[None]:
    """Show each module's output to a function, which may return another."""
    with ExitStack() as stack:
        for module, hook in hooks:
            stack.enter_context(module.register_forward_hook(lambda _, __, out, h=hook: h(out)))
        yield
