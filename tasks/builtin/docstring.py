"""Docstring: name the next argument of a Python function that is still to be documented.

The counterfactual renames that argument in the signature, which reverses the answer.
"""

# ruff: noqa: SIM905

from random import Random

from tasks.prompt import Prompt
from tasks.template import from_template
from tasks.words import NOUNS

OUTCOME = "answer"
FUNCTIONS = "load save draw update build check parse send".split()
ARGUMENTS = """
color config count data depth field file height image index key label level limit line mode model
name node order page path port result scale shape size source state target text title user value
""".split()
TEMPLATE = '''def {function}(self, {before}{A_DEF}, {B_DEF}, {C_DEF}, {after}):
    """{summary}

    :param {A_DOC}: {about_a}
    :param {B_DOC}: {about_b}
    :param'''


def draw(rng: Random) -> Prompt:
    a, b, c, other, after, *rest = rng.sample(ARGUMENTS, 7)
    before = rest[: rng.randint(0, 2)]
    values = dict(zip(("summary", "about_a", "about_b"), rng.sample(NOUNS, 3), strict=True))
    values |= {"A_DEF": a, "B_DEF": b, "C_DEF": c, "A_DOC": a, "B_DOC": b, "after": after}
    values |= {"function": rng.choice(FUNCTIONS), "before": "".join(f"{x}, " for x in before)}
    return from_template(
        TEMPLATE,
        values,
        {"C_DEF": other},
        answers=[f" {c}"],
        foils=[f" {other}"],
        arguments_before=len(before),
    )
