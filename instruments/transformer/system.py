"""One prompt of an engine's pack, as a causal system; and the choice of a checked engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import torch

from causal.system import FREE, Batch, Floats, Slopes, Variable
from instruments.transformer.blocks import BlockEngine, TrimmedBlockEngine
from instruments.transformer.engine import Engine, is_out_of_memory, numpy
from instruments.transformer.model import Transformer
from instruments.transformer.recording import (
    ABLATED,
    ACTUAL,
    VALUES,
    Baseline,
    first_difference,
    record,
)
from tasks.prompt import Encoded

LEAST_TOLERANCE = 1e-4
ROUNDING = {torch.float32: 64, torch.float16: 4, torch.bfloat16: 2}
"""How far rounding moves a margin, in units in the last place of the largest logit."""


class PaddingError(Exception):
    """The model cannot run these prompts of different lengths together."""


@dataclass(frozen=True, slots=True)
class TransformerSystem:
    engine: Engine = field(repr=False)
    owner: int = field(repr=False)
    variables: Sequence[Variable] = field(repr=False)
    threshold: float
    tolerance: float

    @property
    def outcome_parents(self) -> Sequence[int]:
        return range(len(self.variables))

    def margins(self, batch: Batch) -> Floats:
        return self.engine.margins(batch, np.full(len(batch), self.owner))

    def held(self, batch: Batch) -> Floats:
        return self.engine.held(batch, np.full(len(batch), self.owner))

    def slopes(self, batch: Batch) -> Slopes:
        return self.engine.slopes(batch, np.full(len(batch), self.owner))


def variables_of(engine: Engine, by_position: bool, owner: int = 0) -> tuple[Variable, ...]:
    """At position granularity, a token before the first difference has no variables."""
    padding = engine.recording.padding[owner]
    positions = range(engine.start - padding, engine.length - padding)
    suffixes = [f"@{at}" for at in positions] if by_position else [""]
    sites = tuple((site.components, site.reads) for site in engine.model.sites)
    return _variables(tuple(engine.model.names), sites, tuple(suffixes))


@lru_cache(maxsize=64)
def _variables(
    names: tuple[str, ...], sites: tuple[tuple[range, int], ...], suffixes: tuple[str, ...]
) -> tuple[Variable, ...]:
    return tuple(
        Variable(names[component] + suffix, VALUES, ACTUAL, range(reads * len(suffixes)))
        for components, reads in sites
        for component in components
        for suffix in suffixes
    )


def tolerances(engine: Engine) -> Floats:
    dtype = engine.model.dtype
    largest = numpy(engine.recording.logits.abs().amax(dim=1))
    return np.maximum(LEAST_TOLERANCE, ROUNDING[dtype] * torch.finfo(dtype).eps * largest)


def checked_engine(
    model: Transformer, prompts: Sequence[Encoded], baseline: Baseline | None, by_position: bool
) -> Engine:
    """The fastest engine that gives each prompt the margin of a whole, hooked forward pass."""
    recording = record(model, prompts, baseline)
    start = recording.padding[0] + first_difference(prompts[0])
    arguments = model, prompts, recording, start, by_position
    for fast in (TrimmedBlockEngine, BlockEngine):
        try:
            engine = fast(*arguments)
            if _agrees(engine):
                return engine
        except Exception as error:  # Whatever a family's blocks raise when driven alone.
            if is_out_of_memory(error):
                raise
    if any(recording.padding):
        raise PaddingError
    return Engine(*arguments)


def _agrees(engine: Engine) -> bool:
    probe = np.repeat(np.array(engine.recording.probe, dtype=np.int16), engine.positions)
    # Beside it go rows that share its last attention, run no MLP, and run every MLP.
    others = np.array([probe, np.full_like(probe, ABLATED), np.full_like(probe, FREE)])
    others[0, -1], others[2, 0] = ACTUAL if probe[-1] == FREE else FREE, ABLATED
    owners = np.append(np.arange(engine.count), [0] * len(others))
    margins = engine.margins(np.vstack([[probe] * engine.count, others]), owners)
    error = margins[: engine.count] - engine.whole_margins(engine.recording.probe_logits)
    return not np.any(np.abs(error) > tolerances(engine))
