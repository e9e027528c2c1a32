"""Interventions on a pack of prompts, by plain hooks on whole forward passes.

This engine is right for any model, on prompts of one length. `BlockEngine` overrides how rows are
run, and nothing else.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
import torch
from einops import einsum, rearrange
from numpy.typing import NDArray
from torch import Tensor

from causal.errors import InputError
from causal.system import FREE, Batch, Floats, Slopes
from instruments.transformer.model import Edit, Hook, Site, Transformer, hooked
from instruments.transformer.recording import ABLATED, Recording, choose
from tasks.prompt import Encoded

Owners = NDArray[np.intp]
"""For each row, its prompt's index in the pack."""
F = TypeVar("F", bound=Callable[..., Any])
LEAST_BYTES = 2**20


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate" in str(error)


def shrinking(function: F) -> F:
    """Try again with half the memory when an allocation fails. The first argument is an engine."""

    @wraps(function)
    def retrying(engine: "Engine", *args: Any) -> Any:
        while True:
            try:
                return function(engine, *args)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or engine.model.memory < LEAST_BYTES:
                    raise
            engine.model.memory //= 2
            engine.forget()

    return cast(F, retrying)


@dataclass(frozen=True, slots=True)
class Tap:
    """A site in a backward pass. Its tensors cover the leading rows, which have joined by then."""

    live: Tensor
    output: Tensor
    gradient: Tensor


class _StopError(Exception):
    """Ends a forward pass once the block of interest has run."""


class Engine:
    """Variables are components, or (component, position) from `start` on, in that order."""

    name: ClassVar[Any] = "hooks"

    def __init__(
        self,
        model: Transformer,
        prompts: Sequence[Encoded],
        recording: Recording,
        start: int,
        by_position: bool,
    ) -> None:
        self.model, self.recording, self.start = model, recording, start
        self.count, self.length = recording.tokens.shape
        self.positions = self.length - start if by_position else 1
        self.variables = len(model.names) * self.positions
        self.offset = self._first_token()
        self.actual = [values[:, self.offset :] for values in recording.actual]
        self.ablated = [values[:, self.offset :] for values in recording.ablated]
        self.streams = [stream[:, self.offset :] for stream in recording.streams]
        widths = [len(site.components) * self.positions for site in model.sites]
        self.site_of = np.repeat(np.arange(len(widths)), widths)
        self.layer_of = np.repeat([site.layer for site in model.sites], widths)
        judged = sorted({token for p in prompts for token in (*p.answers, *p.foils)})
        self.vocabulary = self.tensor(np.array(judged)) if prompts[0].foils else None
        columns = np.array(judged) if prompts[0].foils else np.arange(recording.logits.shape[1])
        self._answers = self.tensor(np.array([np.isin(columns, p.answers) for p in prompts]))
        self._foils = self.tensor(np.array([np.isin(columns, p.foils) for p in prompts]))

    @shrinking
    @torch.no_grad()
    def margins(self, batch: Batch, owners: Owners) -> Floats:
        parts = []
        for rows in self.chunks(len(batch)):
            of = self.tensor(owners[rows])
            parts.append(self.sweep(self.setter(self.states(batch[rows]), of), of))
        return self.finite(torch.cat(parts))

    @shrinking
    @torch.no_grad()
    def held(self, batch: Batch, owners: Owners) -> Floats:
        """A component has changed once it is over halfway to its ablated value."""
        first, order = self._first_layers(batch)
        parts = (order[chunk] for chunk in self.chunks(len(batch)))
        held = [self._held(batch[rows], owners[rows], first[rows]) for rows in parts]
        return np.concatenate(held)[np.argsort(order)]

    @shrinking
    def slopes(self, batch: Batch, owners: Owners) -> Slopes:
        first, order = self._first_layers(batch)
        margins, changes = [], []
        for chunk in self.chunks(len(batch), backward=True):
            rows = order[chunk]
            of = self.tensor(owners[rows])
            with hooked(self.mlp_on_last_token(len(self.model.blocks) - 1)):
                margin, taps, _ = self.backward(self.states(batch[rows]), of, first[rows])
            change = torch.full((3, len(rows), self.variables), torch.nan, device=of.device)
            for site, tap in taps.items():
                joined = len(tap.live)
                actual, ablated = self.values(site, of[:joined])
                for kind, target in enumerate((ablated, actual, tap.live)):
                    change[kind, :joined, self.columns(site)] = self.dot(
                        tap.gradient, target - tap.output
                    )
            margins.append(margin)
            changes.append(change)
        back = np.argsort(order)
        return Slopes(
            self.finite(torch.cat(margins))[back], *numpy(torch.cat(changes, dim=1))[:, back]
        )

    @torch.enable_grad()
    def backward(
        self, states: Tensor, owners: Tensor, first: NDArray[np.intp]
    ) -> tuple[Tensor, dict[Site, Tap], Tensor]:
        """The margins, and their gradients at each site and at the last block's output."""
        setter = self.setter(states, owners)
        seen: dict[Site, tuple[Tensor, Tensor]] = {}
        final: list[Tensor] = []

        def edit(site: Site, live: Tensor) -> Tensor:
            # The last MLP may have run on the last token alone. No other has a gradient there.
            live = live.expand(-1, self.length - self.offset, -1, -1)
            output = setter(site, live).requires_grad_()
            seen[site] = live.detach(), output
            return output

        with hooked([(self.model.blocks[-1].hook_out, final.append)]):
            margins = self.sweep(edit, owners, first)
        *gradients, last = torch.autograd.grad(
            margins.sum(), [*(output for _, output in seen.values()), final[0]]
        )
        taps = {
            site: Tap(live, output.detach(), gradient)
            for (site, (live, output)), gradient in zip(seen.items(), gradients, strict=True)
        }
        return margins.detach(), taps, last

    def sweep(self, edit: Edit, owners: Tensor, first: NDArray[np.intp] | None = None) -> Tensor:
        """The margins under `edit`. No row needs a layer before its `first`, which ascends."""
        with self.model.editing(edit, len(owners)):
            logits = self.model.logits(self.recording.tokens[owners], self.vocabulary)
        return self.margin_of(logits, owners)

    def block(self, layer: int, stream: Tensor, edit: Edit, owners: Tensor) -> Tensor:
        """One block's output on `stream`, under `edit`."""
        block, outputs = self.model.blocks[layer], []

        def stop(output: Tensor) -> None:
            outputs.append(output)
            raise _StopError

        with (
            suppress(_StopError),
            hooked([(block.hook_in, lambda _: stream), (block.hook_out, stop)]),
            self.model.editing(lambda s, x: edit(s, x) if s.layer == layer else x, len(stream)),
        ):
            self.model.logits(self.recording.tokens[owners])
        return outputs[0]

    def margin_of(self, logits: Tensor, owners: Tensor) -> Tensor:
        """`logits` covers `self.vocabulary`. Without foils, the foil is the best other token."""
        logits, answers = logits.float(), self._answers[owners]
        answer = logits.masked_fill(~answers, -torch.inf).logsumexp(dim=1)
        if self.vocabulary is None:
            return answer - logits.masked_fill(answers, -torch.inf).amax(dim=1)
        return answer - logits.masked_fill(~self._foils[owners], -torch.inf).logsumexp(dim=1)

    def whole_margins(self, logits: Tensor) -> Floats:
        """One margin a prompt, from logits over the whole vocabulary."""
        judged = logits if self.vocabulary is None else logits[:, self.vocabulary]
        return self.finite(self.margin_of(judged, self.tensor(np.arange(self.count))))

    def finite(self, margins: Tensor) -> Floats:
        """NaN is not above any threshold, so it would read as the end of the outcome."""
        found = numpy(margins)
        if not np.isfinite(found).all():
            raise InputError(
                f"the model gave a margin that is not finite in {self.model.dtype}: "
                "check its weights, or use --dtype float32"
            )
        return found

    def states(self, batch: Batch) -> Tensor:
        """On the device, as [row, token or 1, component, 1]."""
        states = rearrange(
            self.tensor(batch.astype(np.int8)), "r (c t) -> r t c 1", t=self.positions
        )
        before = self.start - self.offset if self.positions > 1 else 0
        return torch.nn.functional.pad(states, (0, 0, 0, 0, before, 0), value=FREE)

    def setter(self, states: Tensor, owners: Tensor) -> Edit:
        """Applies `states` to however many leading rows and trailing tokens a site has."""

        def edit(site: Site, live: Tensor) -> Tensor:
            rows, tokens = live.shape[:2]
            state = states[:rows, -tokens:, site.components.start : site.components.stop]
            actual, ablated = self.values(site, owners[:rows])
            return choose(state, live, actual[:, -tokens:], ablated[:, -tokens:])

        return edit

    def values(self, site: Site, owners: Tensor) -> tuple[Tensor, Tensor]:
        """The site's actual and ablated outputs, in a shape that broadcasts over the rows."""
        actual, ablated = self.actual[site.index], self.ablated[site.index]
        if self.count == 1:
            return actual, ablated
        return actual.index_select(0, owners), ablated.index_select(0, owners)

    def dot(self, left: Tensor, right: Tensor) -> Tensor:
        """[row, variable of the site]."""
        product = einsum(left.float(), right.float(), "r t c d, r t c d -> r c t")
        return (product[..., -self.positions :] if self.positions > 1 else product.sum(2)).flatten(
            1
        )

    def columns(self, site: Site) -> slice:
        return slice(site.components.start * self.positions, site.components.stop * self.positions)

    def chunks(self, rows: int, backward: bool = False) -> Iterator[slice]:
        size = self.model.rows_that_fit(self.length - self.offset, self.length, backward)
        return (slice(begin, begin + size) for begin in range(0, rows, size))

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, device=self.model.device)

    def mlp_on_last_token(self, layer: int) -> list[Hook]:
        """Hooks that spare a layer's MLP all other tokens, where the engine knows that is safe."""
        return []

    def forget(self) -> None:
        """Give back the memory that is kept between batches."""

    def _first_token(self) -> int:
        return 0

    def _first_layers(self, batch: Batch) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where each row first ablates, or 0 if it never does; and the rows in that order."""
        ablates = batch == ABLATED
        first = np.where(ablates.any(axis=1), self.layer_of[ablates.argmax(axis=1)], 0)
        return first, np.argsort(first, kind="stable")

    def _held(self, batch: Batch, owners: Owners, first: NDArray[np.intp]) -> Floats:
        of = self.tensor(owners)
        setter = self.setter(self.states(batch), of)
        held = torch.full((len(batch), self.variables), 0.5, device=of.device)

        def edit(site: Site, live: Tensor) -> Tensor:
            output = setter(site, live)
            actual, ablated = self.values(site, of[: len(live)])
            way = (ablated - actual).expand_as(output)
            progress = self.dot(output - actual, way) / self.dot(way, way).clamp(min=1e-12)
            held[: len(live), self.columns(site)] = 0.5 - progress
            return output

        self.sweep(edit, of, first)
        return numpy(held)


def numpy(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().double().numpy()
