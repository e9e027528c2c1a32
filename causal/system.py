"""The one protocol through which the theory sees a transformer, a structural model or a network.

A search is a generator: it yields a `Request` and is sent the answer. `run` drives one search on
one system; a scheduler can drive many at once and pack their batches together.
"""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Value = int | str
Floats = NDArray[np.float64]
Batch = NDArray[np.int16]
"""[row, variable]: `FREE`, or the index of the value that the variable is set to."""
FREE = -1


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    values: tuple[Value, ...]
    actual: int
    """Index into `values`."""
    parents: Sequence[int] = ()
    """Indices of the earlier variables that it reads."""
    can_cause: bool = True
    """False for a variable that the outcome names: it may be in a witness, but in no cause."""


class System(Protocol):
    """One actual world, open to intervention. The outcome holds while margin > `threshold`."""

    @property
    def variables(self) -> Sequence[Variable]:
        """In causal order."""

    @property
    def outcome_parents(self) -> Sequence[int]:
        """The variables that the margin reads directly."""

    @property
    def threshold(self) -> float: ...

    @property
    def tolerance(self) -> float:
        """How far rounding can move a margin; 0 for an exact system."""

    def margins(self, batch: Batch) -> Floats:
        """One margin a row."""

    def held(self, batch: Batch) -> Floats:
        """[row, variable]: the margin of "this variable has its actual value", positive if so."""


@dataclass(frozen=True, slots=True)
class Slopes:
    """Exact margins [row], and first-order estimates [row, variable] of how they would change.

    For two-valued variables. A variable upstream of all that a row ablates may be NaN.
    """

    margins: Floats
    ablate: Floats
    freeze: Floats
    release: Floats


@dataclass(frozen=True, slots=True)
class Request:
    method: Literal["margins", "held", "slopes"]
    batch: Batch

    @property
    def evaluations(self) -> int:
        """Forward rows, and three for each backward row."""
        return len(self.batch) * (3 if self.method == "slopes" else 1)


Search = Generator[Request, Any, T]


def run(search: Search[T], system: System) -> T:
    """Drive one search to its end."""
    answer = None
    while True:
        try:
            request = search.send(answer)
        except StopIteration as end:
            result: T = end.value
            return result
        answer = getattr(system, request.method)(request.batch)


def ends(system: System, margins: Floats) -> NDArray[np.bool_]:
    """Where the outcome has ended beyond doubt: a margin within rounding of it makes no cause."""
    return margins <= system.threshold - system.tolerance


def batch_of(system: System, settings: Iterable[Mapping[int, int]]) -> Batch:
    """A row for each {variable index: value index}."""
    rows = list(settings)
    batch = np.full((len(rows), len(system.variables)), FREE, dtype=np.int16)
    batch[
        [row for row, setting in enumerate(rows) for _ in setting],
        [variable for setting in rows for variable in setting],
    ] = [value for setting in rows for value in setting.values()]
    return batch
