"""Induction: when a list of random words starts over, give the word that came next before.

The counterfactual removes the earlier match. The foil is another word of the list.
"""

from random import Random

from tasks.prompt import Prompt
from tasks.template import from_template
from tasks.words import NOUNS

OUTCOME = "effect"


def draw(rng: Random) -> Prompt:
    match, target, foil, other, *rest = rng.sample(NOUNS, 11)
    between = [foil, *rest[3 : 3 + rng.randint(1, 4)]]
    words = {"lead": " ".join(rest[:3]), "between": " ".join(between)}
    return from_template(
        " {lead} {A1} {B} {between} {lead} {A2}",
        words | {"A1": match, "B": target, "A2": match},
        {"A1": other},
        answers=[f" {target}"],
        foils=[f" {foil}"],
        distance=len(between) + 5,
    )
