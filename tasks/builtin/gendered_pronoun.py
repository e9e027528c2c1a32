"""Gendered pronoun: finish a tag question with the pronoun that usually goes with a name.

The counterfactual has a name of the other gender, which reverses the answer.
"""

# ruff: noqa: SIM905

from random import Random

from tasks.prompt import Prompt
from tasks.template import from_template
from tasks.words import FEMALE_NAMES, MALE_NAMES

OUTCOME = "answer"
TEMPLATES = (
    "So {NAME} is a very good {role}, isn't",
    "Well, {NAME} was such a kind {role}, wasn't",
    "I think {NAME} has been a fine {role}, hasn't",
    "And {NAME} would make a great {role}, wouldn't",
    "But {NAME} became a {role} last year, didn't",
    "Surely {NAME} isn't a bad {role}, is",
)
ROLES = "friend neighbor teacher writer student leader singer cook driver player".split()


def draw(rng: Random) -> Prompt:
    template = rng.randrange(len(TEMPLATES))
    names = {"she": rng.choice(FEMALE_NAMES), "he": rng.choice(MALE_NAMES)}
    pronoun, other = rng.sample(list(names), 2)
    return from_template(
        TEMPLATES[template],
        {"NAME": names[pronoun], "role": rng.choice(ROLES)},
        {"NAME": names[other]},
        answers=[f" {pronoun}"],
        foils=[f" {other}"],
        template=template,
        pronoun=pronoun,
    )
