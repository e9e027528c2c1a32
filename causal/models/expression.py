"""Expressions over variables with finite domains, run on arrays.

Every value is an integer while it is computed: truth is 0 or 1, and a string has a code above all
the integers that arithmetic can reach.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causal.errors import InputError
from causal.system import Value

LARGEST = 2**60
Codes = NDArray[Any]

COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
OPERATIONS: dict[str, Callable[..., Codes]] = {
    "==": np.equal, "!=": np.not_equal,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "not": np.logical_not, "neg": np.negative, "abs": np.abs, "if": np.where,
    "+": np.add, "*": np.multiply, "min": np.minimum, "max": np.maximum,
    # As in Python, these give the operand that decides them.
    "and": lambda a, b: (a != 0) * b, "or": lambda a, b: a + (a == 0) * b,
}  # fmt: skip
ON_TRUTHS: dict[str, Callable[..., Codes]] = {"and": np.bitwise_and, "or": np.bitwise_or}
ASSOCIATIVE = {"+", "*", "min", "max", "and", "or"}


def code(value: Value) -> int:
    if isinstance(value, int):
        return value
    digest = hashlib.sha256(ascii(value).encode()).digest()
    return 4 * LARGEST + int.from_bytes(digest[:8]) % (4 * LARGEST)


@dataclass(frozen=True)
class Domain:
    """What a name can stand for: one of `values`, or with `copies` a family of such variables."""

    values: tuple[Value, ...]
    copies: int | None = None

    @cached_property
    def codes(self) -> NDArray[np.int64]:
        """For a family, every possible count."""
        codes = np.array([code(value) for value in self.values])
        if self.copies is None:
            return codes
        return np.arange(self.copies * codes.min(), self.copies * codes.max() + 1)

    def label(self, name: str) -> str:
        """How an expression refers to it."""
        return f"count({name})" if self.copies else name

    def coded(self, value: Value) -> int:
        """What an expression reads when the variable, or every member, has this value."""
        return code(value) * (self.copies or 1)

    def value(self, coded: int) -> Value:
        return coded if coded <= LARGEST else self.values[self.codes.tolist().index(coded)]


@dataclass(frozen=True)
class Expression:
    """`operation` of `operands`; or a `name` (for a family, its count) or a `literal`, in `value`.

    Its integer values lie from `low` to `high`, and its other values are among `strings`.
    """

    operation: str
    operands: tuple["Expression", ...] = ()
    value: Any = None
    low: int = 0
    high: int = 1
    strings: frozenset[str] = frozenset()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """In order of first appearance."""
        if self.operation == "name":
            return (self.value,)
        return tuple(dict.fromkeys(name for part in self.operands for name in part.names))

    @property
    def is_truth(self) -> bool:
        return not self.strings and self.low >= 0 and self.high <= 1

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest type that holds the value: narrow arrays are several times faster."""
        if self.strings:
            return np.dtype(np.int64)
        return np.min_scalar_type(-max(-self.low, self.high) - 1)

    @cached_property
    def _function(self) -> Callable[..., Codes]:
        if self.operation in ON_TRUTHS and all(part.is_truth for part in self.operands):
            return ON_TRUTHS[self.operation]
        return OPERATIONS[self.operation]

    def evaluate(self, codes: Mapping[str, Codes]) -> Codes:
        """The value, as `dtype`, given a code or an array of codes for each name."""
        if self.operation == "name":
            return np.asarray(codes[self.value], self.dtype)
        if self.operation == "literal":
            return np.asarray(code(self.value), self.dtype)
        function = self._function
        first, *others = [part.evaluate(codes) for part in self.operands]
        if self.operation in ("+", "*"):
            # A partial result may wrap around, and the whole is still right as it fits the type.
            first = first.astype(self.dtype, copy=False)
        if self.operation in ASSOCIATIVE:
            return reduce(function, others, first).astype(self.dtype, copy=False)
        result = function(first, *others)
        if result.dtype == np.bool_:
            return result.view(np.int8)
        return result.astype(self.dtype, copy=False)

    def grid(self, domains: Mapping[str, Domain]) -> Codes:
        """The value under every assignment, flattened from an axis for each of `names`."""
        stride = cells = self.cells(domains)
        codes = {}
        for name in self.names:
            axis = domains[name].codes
            stride //= len(axis)
            narrow = axis.astype(variable(name, domains[name]).dtype)
            codes[name] = np.tile(np.repeat(narrow, stride), cells // (stride * len(axis)))
        return np.broadcast_to(self.evaluate(codes), cells)

    def cells(self, domains: Mapping[str, Domain]) -> int:
        """How many assignments `names` have."""
        return reduce(lambda cells, name: cells * len(domains[name].codes), self.names, 1)


def literal(value: Value) -> Expression:
    return _one_of("literal", value, [value])


def variable(name: str, domain: Domain) -> Expression:
    single = _one_of("name", name, domain.values)
    copies = domain.copies or 1
    return replace(single, low=single.low * copies, high=single.high * copies)


def _one_of(operation: str, value: Value, values: Sequence[Value]) -> Expression:
    numbers = [each for each in values if isinstance(each, int)] or [0]
    strings = frozenset(each for each in values if isinstance(each, str))
    return Expression(operation, (), value, min(numbers), max(numbers), strings)


def truth(expression: Expression) -> Expression:
    """1 where the expression is not 0."""
    _refuse_strings(expression, "true or false")
    return expression if expression.is_truth else Expression("!=", (expression, literal(0)))


def combine(operation: str, *operands: Expression) -> Expression:
    """One operation, with the range of its values."""
    if operation == "if":
        test, *branches = operands
        return Expression(
            "if",
            (truth(test), *branches),
            low=min(branch.low for branch in branches),
            high=max(branch.high for branch in branches),
            strings=branches[0].strings | branches[1].strings,
        )
    if operation == "not":
        return Expression(operation, (truth(*operands),))
    if operation in ("and", "or"):
        for operand in operands:
            _refuse_strings(operand, "true or false")
        deciding = operands if operation == "or" else operands[-1:]
        low, high = min(part.low for part in deciding), max(part.high for part in deciding)
        return Expression(operation, operands, low=min(low, 0), high=max(high, 0))
    if operation not in ("==", "!="):
        for operand in operands:
            _refuse_strings(operand, "a number")
    if operation in COMPARISONS:
        return Expression(operation, operands)
    low, high = operands[0].low, operands[0].high
    if operation == "neg":
        low, high = -high, -low
    elif operation == "abs":
        low, high = max(low, -high, 0), max(-low, high)
    for other in operands[1:]:
        pairs = [(a, b) for a in (low, high) for b in (other.low, other.high)]
        ends = [{"+": a + b, "*": a * b, "min": min(a, b), "max": max(a, b)} for a, b in pairs]
        low, high = min(end[operation] for end in ends), max(end[operation] for end in ends)
        refuse_overflow(low, high)
    return Expression(operation, operands, low=low, high=high)


def _refuse_strings(expression: Expression, wanted: str) -> None:
    if expression.strings:
        subject = expression.value if expression.operation == "name" else "a value"
        raise InputError(
            f"{subject} can be the string {min(expression.strings)!r}, which is not {wanted}. "
            "Compare strings with == or !="
        )


def refuse_overflow(*numbers: int) -> None:
    if max(map(abs, numbers)) > LARGEST:
        raise InputError("a number can be too large: the limit is 2**60")
