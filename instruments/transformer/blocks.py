"""The fast path: drive the model's own blocks one at a time, on only the work that is new."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import signature
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import DynamicCache

from causal.system import FREE, Batch, Floats
from instruments.transformer.engine import Engine, Owners, shrinking
from instruments.transformer.model import Edit, Hook, Site, hooked
from instruments.transformer.recording import Recording
from instruments.transformer.tree import Indices, Step, Tree

T = TypeVar("T")
MOST_SLOTS_A_PROMPT = 8192


class Sharing(NamedTuple, Generic[T]):
    """The rows of a step that attention and the MLP run on, and whose output each row takes."""

    attends: T
    attended: T
    feeds: T
    fed: T


def _distinct(inputs: Indices, needed: NDArray[np.bool_]) -> tuple[Indices, Indices]:
    """One row for each input whose output is `needed`, and for each row, which of those it takes.

    A row that replaces the output takes any, so at least one runs.
    """
    rows = np.flatnonzero(needed) if needed.any() else np.zeros(1, dtype=np.intp)
    taken = np.zeros(len(inputs), dtype=np.intp)
    _, first, taken[rows] = np.unique(inputs[rows], return_index=True, return_inverse=True)
    return rows[first], taken


class SharedPrefix(DynamicCache):
    """Keys and values of the tokens before the first difference: read by each row, never grown."""

    def __init__(self, recording: Recording, length: int) -> None:
        super().__init__()
        self._whole = list(zip(recording.keys, recording.values, strict=True))
        for layer, (keys, values) in enumerate(self._whole):  # The model reads their length.
            super().update(keys[:1, :, :length], values[:1, :, :length], layer)
        self.owners = recording.tokens.new_zeros(1)

    def update(self, keys: Tensor, values: Tensor, layer_idx: int, *_: Any, **__: Any) -> Any:
        both = tuple(whole.index_select(0, self.owners) for whole in self._whole[layer_idx])
        for whole, new in zip(both, (keys, values), strict=True):
            whole[:, :, -new.shape[2] :] = new
        return both


class BlockEngine(Engine):
    """Starts at the first token that differs, and each row at its first new layer."""

    name = "blocks"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._tree = Tree(self.count, len(self.model.blocks), self.layer_of, self.site_of)
        self._slots: Tensor | None = None
        self._cache = SharedPrefix(self.recording, self.offset) if self.offset else None
        self._padded = any(self.recording.padding)
        self._calls = self._arguments_of_blocks()

    @shrinking
    @torch.no_grad()
    def margins(self, batch: Batch, owners: Owners) -> Floats:
        if self._slots is None:
            self._slots = self._allocate()
        keys = self._tree.keys(batch, owners)
        waiting, room = np.lexsort(keys.T[::-1]), len(self._slots)
        margins = np.empty(len(batch))
        while len(waiting):
            rows, waiting = np.split(waiting, [self._tree.fitting(keys[waiting[:room]], room)])
            if len(rows):
                margins[rows] = self._run(self._slots, batch[rows], owners[rows], keys[rows])
            else:
                self._tree.clear()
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
        if self._cache is not None:
            self._cache.owners = owners
        by_row = partial(self._by_row, owners)
        args, named = self._calls[layer]
        kwargs = {key: by_row(value) for key, value in named.items()}
        if (alibi := named.get("alibi")) is not None:  # It is [row * head, ...].
            heads = self.model.bridge.cfg.n_heads
            kwargs["alibi"] = by_row(alibi.unflatten(0, (-1, heads))).flatten(0, 1)
        with self.model.editing(edit, len(stream)):
            output = self.model.blocks[layer](stream, *by_row(args), **kwargs)
        return output if isinstance(output, Tensor) else output[0]

    def forget(self) -> None:
        self._slots = None

    def _by_row(self, owners: Tensor, value: Any) -> Any:
        """One of a block's arguments, for these rows."""
        if isinstance(value, tuple):
            return tuple(self._by_row(owners, part) for part in value)
        if not isinstance(value, Tensor) or value.dim() < 2:
            return value
        if self._padded and len(value) == self.count:
            return value[owners]
        # Some families insist on a mask for each row.
        return value.expand(len(owners), -1, -1, -1) if value.dim() == 4 else value

    def _first_token(self) -> int:
        return self.start if self.recording.keys else 0

    @torch.no_grad()
    def _arguments_of_blocks(self) -> dict[int, tuple[tuple[Any, ...], dict[str, Any]]]:
        """The masks and positions that the model gives each block: one set, or one a prompt."""
        calls = {}

        def note(layer: int, stream: Tensor, *args: Any, **kwargs: Any) -> Tensor:
            calls[layer] = args, kwargs
            return stream

        tokens = self.recording.tokens[: self.count if self._padded else 1, self.offset :]
        given: dict[str, Any] = {"past_key_values": self._cache, "use_cache": bool(self.offset)}
        if self._padded:
            padding = np.array(self.recording.padding)[:, None]
            positions = self.tensor(np.arange(self.length) - padding)
            given["attention_mask"] = (positions >= 0).long()
            if "position_ids" in signature(self.model.bridge.original_model.forward).parameters:
                given["position_ids"] = positions[:, self.offset :].clamp(min=0)
        with self._instead_of_blocks(note):
            self.model.logits(tokens, tokens[0], **given)
        return calls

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
        starts = [self.columns(site).start for site in self.model.sites]
        is_set = batch != FREE
        sets = np.logical_or.reduceat(is_set, starts, 1)
        replaces = np.logical_and.reduceat(is_set, starts, 1)
        indices = [owners, leaves]
        for step in steps:
            indices += [step.rows, step.parents, *self._sharing(step, replaces[step.rows])]
        of, ends, *rest = self.tensor(np.concatenate(indices)).split([len(i) for i in indices])
        states, width = self.states(batch), 2 + len(Sharing._fields)
        for number, step in enumerate(steps):
            rows, parents, *sharing = rest[width * number : width * (number + 1)]
            setter, touched = self.setter(states[rows], of[rows]), sets[step.rows].any(axis=0)

            def edit(
                site: Site, live: Tensor, setter: Edit = setter, touched: Any = touched
            ) -> Tensor:
                return setter(site, live) if touched[site.index] else live

            stream = slots.index_select(0, parents)
            stream = self._step(step.layer, stream, edit, of[rows], Sharing(*sharing))
            slots[step.slot : step.slot + len(stream)] = stream
        parts = [self._read_out(slots[ends[r], -1:], of[r]) for r in self.chunks(len(batch))]
        return self.finite(torch.cat(parts))

    def _sharing(self, step: Step, replaces: NDArray[np.bool_]) -> Sharing[Indices]:
        """`replaces` is [row of the step, site]: whether the row sets all of that site."""
        own = [site for site in self.model.sites if site.layer == step.layer]
        heads, mlp = ([s.index for s in own if s.is_mlp == kind] for kind in (False, True))
        return Sharing(
            *_distinct(step.parents, replaces[:, heads].sum(axis=1) == 0),
            *_distinct(np.arange(len(step.rows)), replaces[:, mlp].sum(axis=1) == 0),
        )

    def _step(
        self, layer: int, stream: Tensor, edit: Edit, owners: Tensor, sharing: Sharing[Tensor]
    ) -> Tensor:
        return self.block(layer, stream, edit, owners)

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
    """Runs attention once for rows with the same input, skips a sublayer whose output is replaced,
    and ends the last block at one token.

    These lean on broadcasting inside the block, which not every family allows.
    """

    def mlp_on_last_token(self, layer: int) -> list[Hook]:
        return self._mlp_on(layer, lambda inputs: inputs[:, -1:])

    def _mlp_on(self, layer: int, part: Callable[[Tensor], Tensor]) -> list[Hook]:
        point = self.model.layer_points[layer].get("mlp.hook_in")
        return [(point, lambda x: part(x) if x.dim() == 3 else x)] if point else []

    def _step(
        self, layer: int, stream: Tensor, edit: Edit, owners: Tensor, sharing: Sharing[Tensor]
    ) -> Tensor:
        block = self.model.blocks[layer]
        last = block is self.model.blocks[-1]
        hooks = self.mlp_on_last_token(layer) if last else []
        if len(sharing.attends) < len(stream):
            hooks.append((block.attn.hook_in, lambda x: x.index_select(0, sharing.attends)))
        if len(sharing.feeds) < len(stream):
            hooks += self._mlp_on(layer, lambda x: x.index_select(0, sharing.feeds))

        def trimmed(site: Site, live: Tensor) -> Tensor:
            live = live[:, -1:] if last and not site.is_mlp else live
            if len(live) < len(stream):
                live = live.index_select(0, sharing.fed if site.is_mlp else sharing.attended)
            return edit(site, live)

        with hooked(hooks):
            return self.block(layer, stream, trimmed, owners[sharing.attends])
