"""Acronym: give the third initial of a three-word name.

The counterfactual has another third word, whose initial is the foil.
"""

# ruff: noqa: SIM905

from random import Random

from tasks.prompt import Prompt
from tasks.template import from_template

OUTCOME = "answer"
ADJECTIVES = """
Advanced Basic Central Digital Eastern Federal Global Human Joint Local Modern National Open Public
Royal Southern Technical United Visual Western
""".split()
SUBJECTS = """
Art Business Climate Data Energy Film Garden Health Justice Language Music Nature Ocean Policy
Research Science Trade Water Youth
""".split()
BODIES = """
Agency Board Council Department Exchange Foundation Group Hub Institute Journal League Museum
Network Office Project Register Society Trust Union Workshop
""".split()


def draw(rng: Random) -> Prompt:
    first, second = rng.choice(ADJECTIVES), rng.choice(SUBJECTS)
    third, other = rng.sample(BODIES, 2)
    return from_template(
        "The {W1} {W2} {W3} ({initials}",
        {"W1": first, "W2": second, "W3": third, "initials": first[0] + second[0]},
        {"W3": other},
        answers=[third[0]],
        foils=[other[0]],
        letter=third[0],
        repeats_letter=third[0] in (first[0], second[0]),
    )
