"""A sparse joint distribution: a row for each possible combination of values, in log space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from causal.errors import InputError
from causal.models.expression import Codes
from causal.probability.convolution import log_convolve
from causal.system import Floats

CELLS_PER_ROW = 32
MOST_CONVOLUTIONS = 64


class TooWideError(InputError):
    """A table would pass the limit on its rows."""


@dataclass(eq=False)
class Rows:
    columns: dict[int, Codes]
    logs: Floats
    """Finite: an impossible combination has no row."""

    def __len__(self) -> int:
        return len(self.logs)

    def take(self, rows: NDArray[np.intp]) -> "Rows":
        return Rows({node: column[rows] for node, column in self.columns.items()}, self.logs[rows])

    def groups(self, nodes: Sequence[int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """An order that puts together the rows that agree on `nodes`, and where each run starts."""
        keys, size = np.zeros(len(self), np.int64), 1
        for node in nodes:
            column = self.columns[node]
            low, high = int(column.min()), int(column.max())
            if high - low > len(self):
                column, low, high = np.unique(column, return_inverse=True)[1], 0, len(self)
            if size * (high - low + 1) > 2**62:
                keys, size = np.unique(keys, return_inverse=True)[1], len(self)
            keys *= high - low + 1
            keys += column
            keys -= low
            size *= high - low + 1
        order = np.argsort(keys)
        return order, np.flatnonzero(np.diff(keys[order], prepend=-1))

    def merged(self) -> "Rows":
        """With equal rows added together."""
        order, starts = self.groups(list(self.columns))
        if len(starts) == len(self):
            return self
        logs = self.logs[order]
        peaks = np.maximum.reduceat(logs, starts)
        scaled = np.exp(logs - np.repeat(peaks, np.diff(starts, append=len(logs))))
        totals = peaks + np.log(np.add.reduceat(scaled, starts))
        return Rows(self.take(order[starts]).columns, totals)


def product(first: Rows, second: Rows, limit: int) -> Rows:
    """The joint distribution of two independent ones."""
    rows, width = len(first) * len(second), len(first.columns) + len(second.columns)
    if rows > limit or rows * width > limit * CELLS_PER_ROW:
        raise TooWideError
    columns = {node: np.repeat(column, len(second)) for node, column in first.columns.items()}
    columns |= {node: np.tile(column, len(first)) for node, column in second.columns.items()}
    return Rows(columns, np.add.outer(first.logs, second.logs).ravel())


def convolved(first: Rows, a: int, second: Rows, b: int, total: int, limit: int) -> Rows:
    """As `product`, with the columns `a` and `b` replaced by their sum, `total`."""
    lefts, rights = _slices(first, a, limit), _slices(second, b, limit)
    rows = sum(len(left) + len(right) for *_, left in lefts for *_, right in rights)
    if rows > limit or len(lefts) * len(rights) > MOST_CONVOLUTIONS:
        raise TooWideError
    parts = []
    for others, low, left in lefts:
        for more, offset, right in rights:
            logs = log_convolve(left, right)
            places = np.flatnonzero(np.isfinite(logs))
            columns = {node: np.full(len(places), value) for node, value in (others | more).items()}
            parts.append(Rows(columns | {total: places + low + offset}, logs[places]))
    return Rows(
        {node: np.concatenate([part.columns[node] for part in parts]) for node in parts[0].columns},
        np.concatenate([part.logs for part in parts]),
    )


def _slices(table: Rows, node: int, limit: int) -> list[tuple[dict[int, int], int, Floats]]:
    """For each setting of the other columns: it, the least value of `node`, and dense logs."""
    others = [other for other in table.columns if other != node]
    order, starts = table.groups(others)
    column = table.columns[node].astype(np.int64)
    if len(starts) > MOST_CONVOLUTIONS or np.ptp(column) > limit:
        raise TooWideError
    slices = []
    for rows in np.split(order, starts[1:]):
        low = int(column[rows].min())
        logs = np.full(column[rows].max() - low + 1, -np.inf)
        logs[column[rows] - low] = table.logs[rows]
        slices.append(({other: int(table.columns[other][rows[0]]) for other in others}, low, logs))
    return slices
