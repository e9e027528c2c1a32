"""The fast path: drive the model's own blocks one at a time, on only the work that is new."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import DynamicCache

from causal.system import FREE, Batch, Floats
from instruments.transformer.engine import Engine, Owners, shrinking
from instruments.transformer.model import Edit, Hook, Site, hooked
from instruments.transformer.tree import Step, Tree

MOST_SLOTS_A_PROMPT = 8192


class SharedPrefix(DynamicCache):
    """Keys and values of the tokens before the first difference: read by each row, never grown."""

    def __init__(self, whole: DynamicCache, prompts: int, length: int) -> None:
        super().__init__()
        for index, layer in enumerate(whole.layers):
            super().update(
                layer.keys[:prompts, :, :length], layer.values[:prompts, :, :length], index
            )
        self.owners: Tensor | slice = slice(1)

    def update(self, keys: Tensor, values: Tensor, layer_idx: int, *_: Any, **__: Any) -> Any:
        layer = self.layers[layer_idx]
        return tuple(
            torch.cat([prefix[self.owners].expand(len(new), -1, -1, -1), new], dim=2)
            for prefix, new in ((layer.keys, keys), (layer.values, values))
        )


class BlockEngine(Engine):
    """Starts at the first token that differs, and each row at its first new layer."""

    name = "blocks"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._tree = Tree(self.count, len(self.model.blocks), self.layer_of, self.site_of)
        self._slots: Tensor | None = None
        self._cache = (
            SharedPrefix(self.recording.cache, self.count, self.offset) if self.offset else None
        )
        self._calls: dict[int, tuple[tuple[Any, ...], dict[str, Any]]] = {}

        def note(layer: int, stream: Tensor, *args: Any, **kwargs: Any) -> Tensor:
            self._calls[layer] = args, kwargs
            return stream

        with torch.no_grad(), self._instead_of_blocks(note):
            tokens = self.recording.tokens[:1, self.offset :]
            cached = self._cache is not None
            self.model.logits(tokens, tokens[0], past_key_values=self._cache, use_cache=cached)

    @shrinking
    @torch.no_grad()
    def margins(self, batch: Batch, owners: Owners) -> Floats:
        if self._slots is None:
            self._slots = self._allocate()
        keys = self._tree.keys(batch, owners)
        order = np.lexsort(keys.T[::-1])
        layers, room = keys.shape[1], len(self._slots)
        most = (room - self.count * (layers + 1)) // layers
        margins = np.empty(len(batch))
        for begin in range(0, len(batch), most):
            rows = order[begin : begin + most]
            if self._tree.used + len(rows) * layers > room:
                self._tree.clear()
            margins[rows] = self._run(self._slots, batch[rows], owners[rows], keys[rows])
        return margins

    def sweep(self, edit: Edit, owners: Tensor, first: NDArray[np.intp] | None = None) -> Tensor:
        first = np.zeros(len(owners), dtype=np.intp) if first is None else first
        stream = self.streams[0][:0]
        for layer in range(first[0], len(self.model.blocks)):
            joined = int(np.searchsorted(first, layer, side="right"))
            if joined > len(stream):
                stream = torch.cat([stream, self.streams[layer][owners[len(stream) : joined]]])
            stream = self.block(layer, stream, edit, owners[:joined])
        return self._read_out(stream[:, -1:], owners)

    def block(self, layer: int, stream: Tensor, edit: Edit, owners: Tensor) -> Tensor:
        """`owners` has an entry for each row that attention runs on."""
        args, kwargs = self._calls[layer]
        if self._cache is not None and self.count > 1:
            self._cache.owners = owners

        def by_row(value: Any) -> Any:  # Some families insist on a mask for each row.
            is_mask = isinstance(value, Tensor) and value.dim() == 4
            return value.expand(len(owners), -1, -1, -1) if is_mask else value

        args, kwargs = tuple(map(by_row, args)), {key: by_row(x) for key, x in kwargs.items()}
        if kwargs.get("alibi") is not None:  # It is [row * head, ...], and does not broadcast.
            kwargs["alibi"] = kwargs["alibi"].repeat(len(owners), 1, 1)
        with self.model.editing(edit, len(stream)):
            output = self.model.blocks[layer](stream, *args, **kwargs)
        return output if isinstance(output, Tensor) else output[0]

    def forget(self) -> None:
        self._slots = None

    def _first_token(self) -> int:
        cache = self.recording.cache
        return self.start if cache is not None and cache.get_seq_length() else 0

    def _allocate(self) -> Tensor:
        self._tree.clear()
        actual = torch.stack(self.streams, dim=1).flatten(0, 1)
        fit = min(self.model.memory // 2 // actual[0].nbytes, MOST_SLOTS_A_PROMPT * self.count)
        slots = actual.new_empty(len(actual) + max(fit, len(self.streams)), *actual.shape[1:])
        slots[: len(actual)] = actual
        return slots

    def _run(self, slots: Tensor, batch: Batch, owners: Owners, keys: NDArray[np.uint64]) -> Floats:
        """Plans on the host, so that the device gets one transfer and never waits."""
        most = self.model.rows_that_fit(self.length - self.offset, self.length)
        steps, leaves = self._tree.grow(keys, owners, most)
        indices = [owners, leaves]
        for step in steps:
            _, eldest, family = np.unique(step.parents, return_index=True, return_inverse=True)
            indices += [step.rows, step.parents, eldest, family]
        of, ends, *rest = self.tensor(np.concatenate(indices)).split([len(i) for i in indices])
        states = self.states(batch)
        sets = np.logical_or.reduceat(
            batch != FREE, [self.columns(s).start for s in self.model.sites], 1
        )
        for number, step in enumerate(steps):
            rows, parents, *siblings = rest[4 * number : 4 * number + 4]
            setter, touched = self.setter(states[rows], of[rows]), sets[step.rows].any(axis=0)

            def edit(
                site: Site, live: Tensor, setter: Edit = setter, touched: Any = touched
            ) -> Tensor:
                return setter(site, live) if touched[site.index] else live

            stream = self._step(step, slots[parents], edit, of[rows], *siblings)
            slots[step.slot : step.slot + len(stream)] = stream
        parts = [self._read_out(slots[ends[r], -1:], of[r]) for r in self.chunks(len(batch))]
        return self.finite(torch.cat(parts))

    def _step(
        self, step: Step, stream: Tensor, edit: Edit, owners: Tensor, eldest: Tensor, family: Tensor
    ) -> Tensor:
        return self.block(step.layer, stream, edit, owners)

    def _read_out(self, stream: Tensor, owners: Tensor) -> Tensor:
        """The model's own final norm, unembedding, bias, scale and cap, with its blocks skipped."""
        tokens = self.recording.tokens[:1, :1].expand(len(stream), -1)
        with self._instead_of_blocks(lambda *_, **__: stream):
            return self.margin_of(self.model.logits(tokens, self.vocabulary), owners)

    @contextmanager
    def _instead_of_blocks(self, stand_in: Callable[..., Tensor]) -> Iterator[None]:
        def forward(layer: int, /, *args: Any, **kwargs: Any) -> Any:
            stream = stand_in(layer, *args, **kwargs)
            return (stream, None, None) if self.recording.blocks_give_tuples else stream

        for layer, block in enumerate(self.model.blocks):
            vars(block)["forward"] = partial(forward, layer)
        try:
            yield
        finally:
            for block in self.model.blocks:
                del vars(block)["forward"]


class TrimmedBlockEngine(BlockEngine):
    """Runs attention once for rows with the same input, and ends the last block at one token.

    Both lean on broadcasting inside the block, which not every family allows.
    """

    def mlp_on_last_token(self, layer: int) -> list[Hook]:
        point = self.model.layer_points[layer].get("mlp.hook_in")
        return [(point, lambda x: x[:, -1:] if x.dim() == 3 else x)] if point else []

    def _step(
        self, step: Step, stream: Tensor, edit: Edit, owners: Tensor, eldest: Tensor, family: Tensor
    ) -> Tensor:
        block = self.model.blocks[step.layer]
        last = block is self.model.blocks[-1]
        hooks = self.mlp_on_last_token(step.layer) if last else []
        if shared := len(eldest) < len(stream):
            hooks.append((block.attn.hook_in, lambda inputs: inputs[eldest]))

        def trimmed(site: Site, live: Tensor) -> Tensor:
            if not site.is_mlp:
                live = live[:, -1:] if last else live
                live = live[family] if shared else live
            return edit(site, live)

        with hooked(hooks):
            return self.block(step.layer, stream, trimmed, owners[eldest])
