import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from causal.errors import InputError
from causal.logic.program import all_worlds, rule_of
from causal.logic.rules import parse_program, parse_rule, read_program
from tests.cognitive.programs import derives, random_program, worlds_of

# Each formula comes with its truth table over A to D, as a 16-bit integer.
formulas = st.recursive(
    st.sampled_from([("A", 0xFF00), ("B", 0xF0F0), ("C", 0xCCCC), ("D", 0xAAAA)]),
    lambda parts: st.one_of(
        parts.map(lambda p: (f"~{p[0]}", p[1] ^ 0xFFFF)),
        st.builds(lambda p, q: (f"({p[0]} & {q[0]})", p[1] & q[1]), parts, parts),
        st.builds(lambda p, q: (f"({p[0]} | {q[0]})", p[1] | q[1]), parts, parts),
    ),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, database=None)
@given(formulas)
def test_a_formula_keeps_its_truth_table(formula):
    text, bits = formula
    if not bits:
        with pytest.raises(InputError, match="never true"):
            parse_rule(text)
        return
    program = parse_rule(text)

    worlds = all_worlds(4)[:, ["ABCD".index(name) for name in program.variables]]

    assert program.holds(worlds).tolist() == [bool(bits >> cell & 1) for cell in range(16)]


@pytest.mark.parametrize(
    "rule",
    ["A & ~B | C", "(A and not B) OR C", "A ∧ ¬B ∨ C", "A && !B || C | C & A | B & ~B | C"],
)
def test_spellings_and_redundant_clauses_give_one_program(rule):
    assert str(parse_rule(rule)) == "(A & ~B) | C"


def test_clause_structure_is_not_simplified_further():
    assert str(parse_rule("A & B | A & ~B")) == "(A & B) | (A & ~B)"


def test_a_program_file_unfolds_defined_atoms(tmp_path):
    path = tmp_path / "fire.lp"
    text = "% Fire.\r\nfire :- spark,\r\n  not wet.\r\nwet <- rain, outside # end\r\nwet ← hose"
    path.write_bytes(text.encode("utf-8-sig"))

    program = read_program(path)

    assert program.head == "fire"
    assert str(program) == "(~hose & ~outside & spark) | (~hose & ~rain & spark)"
    assert parse_program(program.listing()) == program


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_rule, "", "expected a variable, found the end"),
        (parse_rule, "(A & B", "expected ')' after 'A & B'"),
        (parse_rule, "A B", "expected '&' or '|' after 'A', found 'B'"),
        (parse_rule, "A ^ B", "found '^'"),
        (parse_rule, "(" * 500 + "A" + ")" * 500, "nest more than"),
        (parse_rule, " & ".join(f"(A{n} | B{n})" for n in range(40)), "more than 4096 clauses"),
        (parse_program, "% nothing", "no clauses"),
        (parse_program, "win :- A.\n\nB.", "line 3: expected a clause"),
        (parse_program, "win :- A.\nwin :- B, .", "line 2: expected a variable"),
        (parse_program, "win :- p.\np :- not q.\nq :- p.", "recursive"),
        (parse_program, "win :- A.\nlose :- B.", "several goals (win, lose)"),
    ],
)
def test_bad_text_names_the_cause(parse, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse(text)


@pytest.mark.parametrize("seed", range(30))
def test_classical_negation_is_the_complement_and_strong_negation_implies_it(seed):
    program = random_program(seed, 5)
    worlds = worlds_of(program)
    wins = np.array([derives(program, world) for world in worlds])
    assert (program.table().ravel() == wins).all()

    for lost in np.flatnonzero(~wins):
        classical, strong = (program.target(worlds[lost], n) for n in ("classical", "strong"))
        assert (classical.table().ravel() == ~wins).all()
        assert derives(strong, worlds[lost])
        assert not (strong.table().ravel() & wins).any()


def test_strong_negation_is_one_clause_of_the_failed_literals():
    program = parse_rule("(A & B) | (C & D)")

    assert str(program.target(np.array([0, 0, 1, 0], bool), "strong")) == "~A & ~B & ~D"


@pytest.mark.parametrize("seed", range(20))
def test_a_table_is_written_as_a_rule_with_no_clause_to_spare(seed):
    table = np.random.default_rng(seed).random((2,) * 4) < 0.5

    program = parse_rule(rule_of(table, "ABCD"))

    satisfied = program.satisfied(all_worlds(4))
    assert (satisfied.any(axis=1) == table.ravel()).all()
    assert satisfied[satisfied.sum(axis=1) == 1].any(axis=0).all()
