"""Exact inference on a graph of independent sources and deterministic operations.

A sweep computes one operation at a time. It keeps the joint distribution of only the values that
are still needed, in separate tables while they are independent, and sums out the rest. So its cost
follows how many values are needed at once, and not how many sources there are.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce

import numpy as np

from causal.models.expression import ASSOCIATIVE, COMPARISONS, OPERATIONS, Codes, Expression, code
from causal.probability.convolution import log_sum
from causal.probability.weighted_rows import Rows, TooWideError, convolved, product
from causal.system import Floats

ROW_LIMITS = (2**12, 2**21)
"""Each order is tried under the first limit before any is allowed the second."""
LONG = 256
"""Beyond this range of values on both sides, a sum is convolved and not enumerated."""


@dataclass(frozen=True, slots=True)
class Operation:
    function: Callable[..., Codes]
    operands: tuple[int, ...]


class Graph:
    """Nodes are numbers, and an operation comes after its operands. Equal ones are one node."""

    def __init__(self) -> None:
        self.nodes: list[int | Operation | Rows] = []
        self._numbers: dict[int | Operation | Rows, int] = {}

    def _add(self, node: int | Operation | Rows) -> int:
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]

    def constant(self, coded: int) -> int:
        return self._add(coded)

    def source(self, codes: Codes, logs: Floats) -> int:
        """A new independent variable, with a log weight for each value."""
        possible = np.isfinite(logs)
        return self._add(Rows({len(self.nodes): codes[possible]}, logs[possible]))

    def apply(self, function: Callable[..., Codes], *operands: int) -> int:
        return self._add(Operation(function, operands))

    def choice(self, columns: Mapping[str, Codes], rows: int) -> tuple[int, dict[str, int]]:
        """A source that picks a row, each with weight 1, and a node for each column's value."""
        row = self.source(np.arange(rows), np.zeros(rows))
        return row, {name: self.apply(column.take, row) for name, column in columns.items()}

    def expression(self, expression: Expression, names: Mapping[str, int]) -> int:
        operation, parts = expression.operation, expression.operands
        if operation == "name":
            return names[expression.value]
        if operation == "literal":
            return self.constant(code(expression.value))
        function = OPERATIONS[operation]
        operands = [self.expression(part, names) for part in parts]
        if operation in ASSOCIATIVE:
            if operation not in ("and", "or") or all(part.is_truth for part in parts):
                operands.sort()
            return reduce(lambda a, b: self.apply(function, a, b), operands)
        if operation in COMPARISONS and all(
            part.high - part.low > LONG and not part.strings for part in parts
        ):
            difference = self.apply(np.add, operands[0], self.apply(np.negative, operands[1]))
            operands = [difference, self.constant(0)]
        return self.apply(function, *operands)

    def joint(self, targets: Sequence[int], given: Sequence[int]) -> tuple[list[Codes], Floats]:
        """Each combination of the targets with which all of `given` are true, and its log weight.

        There are no rows if `given` is impossible.
        """
        depth_first = self._depth_first([*sorted(given), *targets])
        as_built = tuple(sorted(depth_first))
        orders = dict.fromkeys([depth_first, as_built, self._by_last_source(as_built)])
        for limit in ROW_LIMITS:
            for order in orders:
                with suppress(TooWideError):
                    return _Sweep(self, order, targets, given, limit).run()
        raise TooWideError(
            f"an exact answer needs a table of more than {ROW_LIMITS[-1]:,} rows, because too many "
            "uncertain variables depend on each other. Give the values of some, or ask about fewer"
        )

    def cells(self, conditions: Sequence[int], given: Sequence[int]) -> Floats:
        """The log weights of conditions, with an axis of false and true for each."""
        columns, logs = self.joint(conditions, given)
        cells = np.full((2,) * len(conditions), -np.inf)
        cells[tuple(columns)] = logs
        return cells

    def log_weight(self, given: Sequence[int]) -> float:
        return log_sum(self.joint([], given)[1])

    def _depth_first(self, roots: Sequence[int]) -> tuple[int, ...]:
        """What the roots need, each right after its own operands, the deepest of which is first."""
        operands = [node.operands if isinstance(node, Operation) else () for node in self.nodes]
        depths: list[int] = []
        for below in operands:
            depths.append(1 + max((depths[operand] for operand in below), default=0))
        order: dict[int, None] = {}
        stack = list(reversed(roots))
        while stack:
            missing = [operand for operand in operands[stack[-1]] if operand not in order]
            if missing:
                stack.append(max(missing, key=depths.__getitem__))
            else:
                order[stack.pop()] = None
        return tuple(order)

    def _by_last_source(self, order: Sequence[int]) -> tuple[int, ...]:
        """Each node as soon as its sources allow, so sums that share terms advance together."""
        last: dict[int, int] = {}
        for number in order:
            if isinstance(node := self.nodes[number], Operation):
                last[number] = max(last[operand] for operand in node.operands)
            else:
                last[number] = number if isinstance(node, Rows) else -1
        return tuple(sorted(order, key=last.__getitem__))


class _ImpossibleError(Exception):
    """No row is left."""


class _Sweep:
    def __init__(
        self,
        graph: Graph,
        order: Sequence[int],
        targets: Sequence[int],
        given: Sequence[int],
        limit: int,
    ) -> None:
        self.nodes, self.order, self.limit = graph.nodes, order, limit
        self.targets, self.given = targets, set(given)
        self.needed = set(targets)
        self.pending = {n: node for n in order if isinstance(node := self.nodes[n], Operation)}
        self.readers: dict[int, set[int]] = defaultdict(set)
        for number, operation in self.pending.items():
            for operand in operation.operands:
                self.readers[operand].add(number)
        self.constants: dict[int, Codes] = {}
        self.tables: dict[int, Rows] = {}
        self.summed_out = 0.0

    def run(self) -> tuple[list[Codes], Floats]:
        try:
            for number in self.order:
                if isinstance(node := self.nodes[number], int):
                    self.settle(Rows({number: np.array([node])}, np.zeros(1)), number)
            for number in self.order:
                if isinstance(node := self.nodes[number], Rows):
                    self.settle(Rows(dict(node.columns), node.logs), number)
            # Long sums go first, while their terms are still in separate tables.
            for number in self.order:
                if number in self.pending and self.is_long_sum(number):
                    self.settle(self.compute(number), number)
            for number in self.order:
                if number in self.pending:
                    self.settle(self.compute(number), number)
        except _ImpossibleError:
            return [np.zeros(0, np.int64) for _ in self.targets], np.zeros(0)
        table = self.join(self.targets)
        return [self.column(table, node) for node in self.targets], table.logs + self.summed_out

    def tables_of(self, nodes: Sequence[int]) -> list[Rows]:
        return list(dict.fromkeys(self.tables[n] for n in nodes if n not in self.constants))

    def join(self, nodes: Sequence[int]) -> Rows:
        tables = self.tables_of(nodes) or [Rows({}, np.zeros(1))]
        return reduce(lambda a, b: product(a, b, self.limit), tables)

    def column(self, table: Rows, node: int) -> Codes:
        if node in self.constants:
            return np.full(len(table), self.constants[node])
        return table.columns[node].astype(np.int64)

    def compute(self, number: int) -> Rows:
        """The table that holds the operands, with a column for the result."""
        is_long_sum = self.is_long_sum(number)
        operation = self.pending.pop(number)
        for operand in operation.operands:
            self.readers[operand].discard(number)
        if is_long_sum:
            a, b = operation.operands
            with suppress(TooWideError):
                return convolved(self.tables[a], a, self.tables[b], b, number, ROW_LIMITS[-1])
        table = self.join(operation.operands)
        result = operation.function(*(self.column(table, node) for node in operation.operands))
        table.columns[number] = result.view(np.int8) if result.dtype == np.bool_ else result
        return table

    def is_long_sum(self, number: int) -> bool:
        """It adds two independent terms with many values, which nothing else needs."""
        operation = self.pending[number]
        if operation.function is not np.add:
            return False
        tables = {
            self.tables[node]
            for node in operation.operands
            if node in self.tables and self.readers[node] == {number} and node not in self.needed
        }
        return len(tables) == 2 and min(map(len, tables)) > LONG

    def is_needed(self, node: int) -> bool:
        return bool(self.readers[node]) or node in self.needed

    def settle(self, table: Rows, newest: int) -> None:
        """Apply the evidence, compute all that needs no other table, and sum out what is spent."""
        self.tables.update(dict.fromkeys(table.columns, table))
        fresh = [newest]
        waiting = {reader for node in table.columns for reader in self.readers[node]}
        shrunk = False
        while fresh or waiting:
            for node in fresh:
                self.tables[node] = table
                waiting |= self.readers[node]
                if node in self.given:
                    kept = table.take(np.flatnonzero(table.columns[node]))
                    if not len(kept):
                        raise _ImpossibleError
                    table.columns, table.logs = kept.columns, kept.logs
            fresh = []
            if waiting and self.lies_in(table, reader := waiting.pop()):
                self.compute(reader)
                fresh = [reader]
            if fresh or not waiting:
                spent = [n for n in table.columns if n not in fresh and not self.is_needed(n)]
                for node in spent:
                    del table.columns[node], self.tables[node]
                shrunk |= bool(spent)
        self.store(table.merged() if shrunk else table)

    def lies_in(self, table: Rows, number: int) -> bool:
        operands = self.pending[number].operands
        return all(node in table.columns or node in self.constants for node in operands)

    def store(self, table: Rows) -> None:
        """A column with one value becomes a constant, so that it ties no tables together."""
        for node, column in list(table.columns.items()):
            if column[0] == column[-1] and (column == column[0]).all():
                self.constants[node] = table.columns.pop(node)[0].astype(np.int64)
                del self.tables[node]
            else:
                self.tables[node] = table
        if not table.columns:
            self.summed_out += log_sum(table.logs)
