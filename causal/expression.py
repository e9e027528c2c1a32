"""Expressions: a subset of Python that is parsed, checked against domains and run on arrays.

Nothing is passed to `eval`. Every value is an integer while it is computed: truth is 0 or 1, and a
string has a code above all the integers that arithmetic can reach.
"""

import ast
import hashlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from causal.errors import InputError, unknown
from causal.system import Value

MOST_DEPTH = 100
LARGEST = 2**60
LONGEST_QUOTE = 60
Codes = NDArray[Any]

COMPARISONS = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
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
    if operation in COMPARISONS.values():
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
        _refuse_overflow(low, high)
    return Expression(operation, operands, low=low, high=high)


def _refuse_strings(expression: Expression, wanted: str) -> None:
    if expression.strings:
        subject = expression.value if expression.operation == "name" else "a value"
        raise InputError(
            f"{subject} can be the string {min(expression.strings)!r}, which is not {wanted}. "
            "Compare strings with == or !="
        )


def _refuse_overflow(*numbers: int) -> None:
    if max(map(abs, numbers)) > LARGEST:
        raise InputError("a number can be too large: the limit is 2**60")


def parse(text: str, domains: Mapping[str, Domain], place: str) -> Expression:
    """The right-hand side of an equation. Errors begin with `place`."""
    return _Parser(domains, is_condition=False).parse(text, place)


def parse_condition(text: str, domains: Mapping[str, Domain], place: str) -> Expression:
    """A statement that is true (1) or false (0), and that tests only values in the domains."""
    return _Parser(domains, is_condition=True).parse(text, place)


@dataclass(frozen=True)
class _Parser:
    domains: Mapping[str, Domain]
    is_condition: bool

    def parse(self, text: str, place: str) -> Expression:
        too_deep = f"the expression is too deep: the limit is {MOST_DEPTH} levels"
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text.strip().replace("\n", " "), mode="eval").body
            expression = self.read(tree, 0)
            return truth(expression) if self.is_condition else expression
        except InputError as error:
            problem = str(error)
        except (RecursionError, MemoryError):
            problem = too_deep
        except (SyntaxError, ValueError) as error:
            problem = f"it cannot be parsed ({getattr(error, 'msg', error)})"
            if "too many nested" in problem:
                problem = too_deep
            elif "=" in text and "==" not in text:
                problem += ". Equality is written =="
        quote = text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."
        raise InputError(f"{place}: in {quote!r}: {problem}")

    def read(self, tree: ast.expr, depth: int) -> Expression:
        if depth > MOST_DEPTH:
            raise RecursionError

        def inner(part: ast.expr) -> Expression:
            return self.read(part, depth + 1)

        match tree:
            case ast.Constant(value=str(text)):
                return literal(text)
            case ast.Constant(value=int(number)):
                _refuse_overflow(number)
                return literal(int(number))
            case ast.Name(id=name):
                return self.name(name, counted=False)
            case ast.BinOp(ast.Name(id=name), ast.MatMult(), ast.Constant(value=int(position))):
                return self.name(f"{name}@{position}", counted=False)
            case ast.Call(ast.Name(id="count"), [ast.Name(id=name)], []):
                return self.name(name, counted=True)
            case ast.Call(ast.Name(id="abs"), [operand], []):
                return combine("abs", inner(operand))
            case ast.Call(ast.Name(id="min" | "max" as function), [_, _, *_] as operands, []):
                return combine(function, *map(inner, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return combine("not", inner(operand))
            case ast.UnaryOp(ast.USub(), ast.Constant(value=int(number))):
                return inner(ast.Constant(-number))
            case ast.UnaryOp(ast.USub(), operand):
                return combine("neg", inner(operand))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return combine("+", *map(inner, _terms(tree, (ast.Add, ast.Sub))))
            case ast.BinOp(op=ast.Mult()):
                return combine("*", *map(inner, _terms(tree, (ast.Mult,))))
            case ast.BoolOp(operator, operands):
                return combine(type(operator).__name__.lower(), *map(inner, operands))
            case ast.IfExp(test, body, otherwise):
                return combine("if", inner(test), inner(body), inner(otherwise))
            case ast.Compare(left, [ast.In() | ast.NotIn() as operator], [among]) if (
                isinstance(among, ast.Tuple | ast.List | ast.Set) and among.elts
            ):
                tested = inner(left)
                found = combine("or", *(self.compare("==", tested, inner(e)) for e in among.elts))
                return found if isinstance(operator, ast.In) else combine("not", found)
            case ast.Compare(left, signs, rest) if all(type(s) in COMPARISONS for s in signs):
                sides = [*map(inner, [left, *rest])]
                tests = [
                    *map(self.compare, (COMPARISONS[type(s)] for s in signs), sides, sides[1:])
                ]
                return tests[0] if len(tests) == 1 else combine("and", *tests)
        raise InputError(
            f"{ast.unparse(tree)[:LONGEST_QUOTE]!r} is not allowed. Use names, integers, quoted "
            "strings, and, or, not, comparisons, + - *, a if c else b, min, max, abs and count"
        )

    def name(self, name: str, *, counted: bool) -> Expression:
        if name not in self.domains:
            if any(name in domain.values for domain in self.domains.values()):
                raise InputError(f"unknown name {name!r}. A string needs quotes: '{name}'")
            raise unknown("name", name, self.domains)
        domain = self.domains[name]
        if counted and domain.copies is None:
            raise InputError(f"count({name}) needs a family: an input with copies")
        if not counted and domain.copies is not None:
            raise InputError(f"{name} is a family of {domain.copies:,}: write count({name})")
        return variable(name, domain)

    def compare(self, sign: str, left: Expression, right: Expression) -> Expression:
        for named, given in (left, right), (right, left):
            if sign in ("==", "!=") and (named.operation, given.operation) == ("name", "literal"):
                domain = self.domains[named.value]
                checked = self.is_condition or given.strings or named.strings
                if checked and domain.copies is None and given.value not in domain.values:
                    raise outside(named.value, given.value, domain)
        return combine(sign, left, right)


def outside(name: str, value: Value, domain: Domain) -> InputError:
    listed = repr(list(domain.values))
    if len(listed) > LONGEST_QUOTE:
        listed = f"{listed[:LONGEST_QUOTE]}...]"
    return InputError(f"{value!r} is outside the domain of {name}, {listed}")


def _terms(tree: ast.expr, operators: tuple[type, ...]) -> Iterator[ast.expr]:
    """Python nests a long sum to the left; its length is not depth."""
    terms = []
    while isinstance(tree, ast.BinOp) and isinstance(tree.op, operators):
        negated = isinstance(tree.op, ast.Sub)
        terms.append(ast.UnaryOp(ast.USub(), tree.right) if negated else tree.right)
        tree = tree.left
    return reversed([*terms, tree])
