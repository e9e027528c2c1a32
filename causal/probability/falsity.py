"""Which facts contribute to the falsity of a statement.

A fact does if some set of the other facts is consistent with the statement, and stops being so
when this one is added (Ciardelli, Zhang and Champollion's background semantics). Consistency is
logical: the model's equations play no part.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from causal.errors import InputError
from causal.models.expression import COMPARISONS, Domain, Expression, code, combine, truth
from causal.probability.elimination import Graph
from causal.probability.worlds import families_first, free_world
from causal.system import Value

MOST_CELLS = 2**20
PRICINGS = 32
Domains = Mapping[str, Domain]
Facts = Mapping[str, Value]
OPPOSITES = {
    "and": "or", "or": "and", "==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">",
}  # fmt: skip


def contributors(statement: Expression, domains: Domains, facts: Facts) -> set[str] | None:
    """Empty if the facts allow the statement, and None if nothing could make it true."""
    statement = _without_not(statement)
    parts = _independent_parts(statement)
    if len(parts) > 1:
        found = [contributors(part, domains, facts) for part in parts]
        possible = [names for names in found if names is not None]
        if len(possible) < (len(found) if statement.operation == "and" else 1):
            return None
        return set().union(*possible) if statement.operation == "and" or all(possible) else set()
    if statement.cells(domains) <= MOST_CELLS:
        return _by_table(statement, domains, facts)
    if terms := _separate_terms(statement, domains):
        return _by_sum(statement.operation, terms, domains, facts)
    if _is_consistent(statement, domains, facts):
        return set()
    if not _is_consistent(statement, domains, {}):
        return None
    if _is_range(statement, domains):
        return set().union(*(contributors(end, domains, facts) or () for end in statement.operands))
    known = {name: facts[name] for name in statement.names if name in facts}
    return {name for name in known if _by_proof(statement, domains, known, name)}


def _without_not(statement: Expression) -> Expression:
    """The same statement, with a leading `not` moved inward."""
    if statement.operation != "not":
        return statement
    [inner] = statement.operands
    if inner.operation == "not":
        return _without_not(inner.operands[0])
    if inner.operation in ("and", "or"):
        return combine(OPPOSITES[inner.operation], *(combine("not", p) for p in inner.operands))
    if inner.operation in OPPOSITES:
        return combine(OPPOSITES[inner.operation], *inner.operands)
    return statement


def _independent_parts(statement: Expression) -> list[Expression]:
    """The operands of an `and` or an `or`, with those that share a variable kept together."""
    if statement.operation not in ("and", "or"):
        return [statement]
    groups: list[tuple[set[str], list[Expression]]] = []
    for operand in map(truth, statement.operands):
        linked = [group for group in groups if not group[0].isdisjoint(operand.names)]
        groups = [group for group in groups if group[0].isdisjoint(operand.names)]
        names = set(operand.names).union(*(names for names, _ in linked))
        groups.append((names, [operand, *(part for _, parts in linked for part in parts)]))
    return [
        parts[0] if len(parts) == 1 else combine(statement.operation, *parts) for _, parts in groups
    ]


def _by_table(statement: Expression, domains: Domains, facts: Facts) -> set[str] | None:
    """Tabulate whether the statement can be true for each number of facts given up."""
    true = statement.grid(domains) != 0
    if not true.any():
        return None
    sizes = [len(domains[name].codes) for name in statement.names]
    known = {}
    for axis, name in enumerate(statement.names):
        table = true.reshape(int(np.prod(sizes[:axis])), sizes[axis], -1)
        changes = _changes(domains[name], facts[name]) if name in facts else np.zeros(sizes[axis])
        order = np.argsort(changes)
        last = np.flatnonzero(np.diff(changes[order], append=np.inf))
        true = np.logical_or.accumulate(table[:, order], axis=1)[:, last]
        sizes[axis] = len(last)
        known[name] = true.shape[:2]
    return {
        name for name, shape in known.items() if np.diff(true.reshape(*shape, -1), axis=1).any()
    }


def _changes(domain: Domain, fact: Value) -> np.ndarray:
    """For each code, the fewest members that must leave the fact: 0 or 1 outside a family."""
    if domain.copies is None:
        return (domain.codes != code(fact)).astype(int)
    distance = domain.codes - int(fact) * domain.copies
    step = np.where(distance < 0, int(fact), len(domain.values) - 1 - int(fact))
    return -(-np.abs(distance) // np.maximum(step, 1))


def _separate_terms(statement: Expression, domains: Domains) -> list[Expression]:
    """A comparison's left side less its right, if each term has a variable to itself."""
    if statement.operation not in COMPARISONS or any(part.strings for part in statement.operands):
        return []
    left, right = statement.operands
    terms = [*_addends(left), *_addends(combine("neg", right))]
    names = [name for term in terms for name in term.names]
    if len(names) > len(set(names)) or any(len(term.names) > 1 for term in terms):
        return []
    for term in terms:
        values = term.grid(domains).astype(np.int64)
        is_curved = any(domains[name].copies for name in term.names) and np.diff(values, 2).any()
        can_overshoot = statement.operation == "==" and (np.diff(np.sort(values)) > 1).any()
        if is_curved or can_overshoot:
            return []
    return terms


def _addends(expression: Expression) -> Iterator[Expression]:
    if expression.operation == "+":
        for operand in expression.operands:
            yield from _addends(operand)
    elif expression.operation == "neg":
        yield from (combine("neg", term) for term in _addends(expression.operands[0]))
    else:
        yield expression


def _by_sum(
    sign: str, terms: Sequence[Expression], domains: Domains, facts: Facts
) -> set[str] | None:
    """Each fact given up lets the sum move; it contributes if its move can be the deciding one."""
    low = high = 0
    falls, rises = {}, {}
    for term in terms:
        values = term.grid(domains)
        least, most = int(values.min()), int(values.max())
        for name in facts.keys() & term.names:
            copies = domains[name].copies or 1
            actual = int(term.evaluate({name: np.asarray(domains[name].coded(facts[name]))}))
            falls[name] = (actual - least) // copies, copies
            rises[name] = (most - actual) // copies, copies
            least = most = actual
        low, high = low + least, high + most
    if sign == "!=":
        movable = {name for name in falls if falls[name][0] or rises[name][0]}
        return (movable or None) if low == high == 0 else set()
    if sign in ("<", "<=", "==") and (gap := low + (sign == "<")) > 0:
        return _deciding(falls, gap)
    if sign in (">", ">=", "==") and (gap := (sign == ">") - high) > 0:
        return _deciding(rises, gap)
    return set()


def _deciding(moves: Mapping[str, tuple[int, int]], gap: int) -> set[str] | None:
    """The names whose move, given as (size, copies), closes a gap that others' leave open."""
    copies_of: dict[int, int] = {}
    for size, copies in moves.values():
        copies_of[size] = copies_of.get(size, 0) + copies
    if sum(size * copies for size, copies in copies_of.items()) < gap:
        return None

    def decides(own: int) -> bool:
        totals = np.zeros(1, np.int64)
        for size, copies in copies_of.items():
            left = copies - (size == own)
            while left:  # halving reaches every number of copies
                totals = np.union1d(totals, totals + size * ((left + 1) // 2))
                totals, left = totals[totals < gap], left // 2
                if totals[-1] + own >= gap:
                    return True
        return own >= gap

    deciding = {size for size in copies_of if size and decides(size)}
    return {name for name, (size, _) in moves.items() if size in deciding}


def _is_range(statement: Expression, domains: Domains) -> bool:
    """Whether it is `low < sum < high`, for a sum that cannot jump over the range."""
    signs = {part.operation for part in statement.operands}
    is_chain = signs <= {"<", "<="} or signs <= {">", ">="}
    if statement.operation != "and" or len(statement.operands) != 2 or not is_chain:
        return False
    (first, middle), (again, last) = (part.operands for part in statement.operands)
    has_fixed_ends = middle == again and not first.names and not last.names
    return has_fixed_ends and bool(_separate_terms(combine("==", middle, first), domains))


def _is_consistent(statement: Expression, domains: Domains, facts: Facts) -> bool:
    graph = Graph()
    world = free_world(graph, domains, statement.names, facts)
    return graph.log_weight([graph.expression(statement, world.nodes)]) > -np.inf


def _by_proof(statement: Expression, domains: Domains, facts: Facts, name: str) -> bool:
    """Whether one fact contributes. Either answer is proved, and with no proof there is none."""
    if _saves(statement, domains, facts, name, dict.fromkeys(facts, 1)):
        return True
    if not _ever_helps(statement, domains, facts, name):
        return False
    for prices in 2 ** np.random.default_rng(0).integers(8, size=(PRICINGS, len(facts))):
        if _saves(statement, domains, facts, name, dict(zip(facts, prices, strict=True))):
            return True
    raise InputError(
        f"the antecedent has too many assignments to tell whether the fact {name} = "
        f"{facts[name]!r} contributes to its falsity. Name fewer variables, or write it as "
        "inequalities that share no variable"
    )


def _saves(
    statement: Expression, domains: Domains, facts: Facts, name: str, prices: Mapping[str, int]
) -> bool:
    """Whether, at these prices for giving up the other facts, giving up this one saves anything.

    If so it contributes: the facts that the cheapest assignment keeps allow the statement, and
    with this one they do not.
    """
    # At this scale, all the dearer assignments together weigh less than the cheapest one.
    unit = 2 * math.log(statement.cells(domains)) + 2
    graph, nodes = Graph(), {}
    for each in families_first(domains, statement.names):
        domain = domains[each]
        logs = np.zeros(len(domain.codes))
        if each in facts and each != name:
            logs -= unit * prices[each] * _changes(domain, facts[each])
        nodes[each] = graph.source(domain.codes, logs)
    is_kept = graph.apply(np.equal, nodes[name], graph.constant(domains[name].coded(facts[name])))
    given_up, kept = graph.cells([is_kept], [graph.expression(statement, nodes)])
    return bool(given_up > kept + unit / 2)


def _ever_helps(statement: Expression, domains: Domains, facts: Facts, name: str) -> bool:
    """Whether restoring this fact alone makes the statement false, in some assignment."""
    graph = Graph()
    nodes = free_world(graph, domains, statement.names, {}).nodes
    restored = nodes | {name: graph.constant(domains[name].coded(facts[name]))}
    false = graph.expression(combine("not", statement), restored)
    return graph.log_weight([graph.expression(statement, nodes), false]) > -np.inf
