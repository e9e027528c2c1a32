"""Reading a logic program from a rule, `(A & ~B) | C`, or from clauses, `win :- A, not B.`"""

import re
from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from causal.errors import InputError
from causal.logic.program import Clause, Program, complement, conjunction, simplified

NAME = r"[^\W\d]\w*(?:@\d+)?"
TOKEN = re.compile(rf"{NAME}|&&|\|\||\\\+|\S")
OPERATORS = {
    **dict.fromkeys(("&", "&&", "∧", ",", "and"), "&"),
    **dict.fromkeys(("|", "||", "∨", ";", "or"), "|"),
    **dict.fromkeys(("~", "!", "¬", "\\+", "not"), "~"),
}
ARROW = r":-|<-|←|:="
CLAUSE = re.compile(rf"({NAME})\s*(?:{ARROW})(.*)", re.DOTALL)
# A clause ends at a full stop, or where a line opens with the next head.
STATEMENT = re.compile(rf"[^\s.](?:(?!\n\s*{NAME}\s*(?:{ARROW}))[^.])*")
MOST_NESTING = 50


def parse_rule(rule: str) -> Program:
    """Any formula of `&`, `|`, `~` and brackets. Each disjunct of its DNF becomes a clause."""
    body = _Body(rule, f"the rule {rule!r}")
    return Program(_in_order(body.names), tuple(body.clauses({})))


def parse_program(text: str, source: str = "the program") -> Program:
    """Clauses for one goal. Atoms that other clauses define are unfolded into the goal's."""
    text = re.sub(r"[%#].*", "", text)
    bodies: dict[str, list[_Body]] = {}
    line, read = 1, 0
    for statement in STATEMENT.finditer(text):
        line, read = line + text.count("\n", read, statement.start()), statement.start()
        place = f"{source}, line {line}"
        if not (clause := CLAUSE.fullmatch(statement[0])):
            raise InputError(
                f"{place}: expected a clause such as 'win :- A, not B.', "
                f"found {statement[0].splitlines()[0][:60]!r}"
            )
        bodies.setdefault(clause[1], []).append(_Body(clause[2], place))
    if not bodies:
        raise InputError(f"{source} has no clauses")

    reads = {head: [name for body in own for name in body.names] for head, own in bodies.items()}
    try:
        order = [head for head in TopologicalSorter(reads).static_order() if head in bodies]
    except CycleError as error:
        raise InputError(f"{source} is recursive: {' -> '.join(error.args[1])}") from None
    used = dict.fromkeys(name for names in reads.values() for name in names)
    goal, *others = (head for head in bodies if head not in used)
    if others:
        raise InputError(
            f"{source} has several goals ({', '.join([goal, *others])}): "
            "only one head may be absent from every body"
        )
    defined: dict[str, list[Clause]] = {}
    for head in order:
        defined[head] = simplified(c for body in bodies[head] for c in body.clauses(defined))
    return Program(_in_order(used.keys() - bodies.keys()), tuple(defined[goal]), goal)


def read_program(path: str | Path) -> Program:
    try:
        return parse_program(Path(path).read_text(encoding="utf-8-sig"), str(path))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


class _Body:
    """A formula, parsed by recursive descent straight into disjunctive normal form."""

    def __init__(self, text: str, place: str) -> None:
        self.place = place
        self.tokens = TOKEN.findall(text)
        self.names = dict.fromkeys(filter(_is_name, self.tokens))

    def clauses(self, defined: dict[str, list[Clause]]) -> list[Clause]:
        self.defined = defined
        self.ahead = self.tokens[::-1]
        clauses = self._formula(0, False)
        if self.ahead:
            raise self._expected("'&' or '|'")
        return clauses

    def _formula(self, depth: int, negated: bool) -> list[Clause]:
        def term() -> list[Clause]:
            return self._joined("&", lambda: self._literal(depth, negated), negated)

        return self._joined("|", term, negated)

    def _joined(
        self, operator: str, operand: Callable[[], list[Clause]], negated: bool
    ) -> list[Clause]:
        parts = [operand()]
        while self._take(operator):
            parts.append(operand())
        if (operator == "&") != negated:  # De Morgan
            return conjunction(parts)
        return simplified(clause for part in parts for clause in part)

    def _literal(self, depth: int, negated: bool) -> list[Clause]:
        while self._take("~"):
            negated = not negated
        if self._take("("):
            if depth == MOST_NESTING:
                raise InputError(f"{self.place}: brackets nest more than {MOST_NESTING} deep")
            clauses = self._formula(depth + 1, negated)
            if not self._take(")"):
                raise self._expected("')'")
            return clauses
        if not self.ahead or not _is_name(self.ahead[-1]):
            raise self._expected("a variable")
        if (name := self.ahead.pop()) in self.defined:
            return complement(self.defined[name]) if negated else self.defined[name]
        return [frozenset({(name, not negated)})]

    def _take(self, symbol: str) -> bool:
        if self.ahead and OPERATORS.get(self.ahead[-1].lower(), self.ahead[-1]) == symbol:
            self.ahead.pop()
            return True
        return False

    def _expected(self, what: str) -> InputError:
        read = self.tokens[: len(self.tokens) - len(self.ahead)]
        after = f" after {' '.join(read[-3:])!r}" if read else ""
        found = repr(self.ahead[-1]) if self.ahead else "the end"
        return InputError(f"{self.place}: expected {what}{after}, found {found}")


def _is_name(token: str) -> bool:
    return token.lower() not in OPERATORS and re.fullmatch(NAME, token) is not None


def _in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Alphabetical, with X2 before X10."""
    padded = {name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name) for name in names}
    return tuple(sorted(padded, key=lambda name: (padded[name], name)))
