"""Induction: when a list of random words starts over, give the word that came next before.

The counterfactual removes the earlier match. The foil is another word of the list.
"""

from random import Random

from tasks.prompt import Prompt
from tasks.template import from_template
from tasks.words import NOUNS

OUTCOME = "effect"


def draw(rng: Random) -> Prompt:
    first, second, third, match, target, foil, other, *rest = rng.sample(NOUNS, 12)
    between = [foil, *rest[: rng.randint(1, 4)]]
    words = {"A1": match, "B": target, "A2": match}
    return from_template(
        f" {first} {second} {third} {{A1}} {{B}} {' '.join(between)} {first} {second} {third} {{A2}}",
        words,
        {"A1": other},
        answers=[f" {target}"],
        foils=[f" {foil}"],
        distance=len(between) + 5,
    )
