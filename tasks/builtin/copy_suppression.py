"""Copy suppression: after "red and", prefer another colour to the one just seen.

The counterfactual has seen the other word, which reverses the answer.
"""

from random import Random

from tasks.prompt import Prompt
from tasks.template import from_template

OUTCOME = "answer"
KINDS = {
    "colour": (
        (
            "The walls were painted {SEEN} and",
            "Her new dress is {SEEN} and",
            "It comes in {SEEN} or",
        ),
        "red blue green yellow purple orange pink brown",
    ),
    "country": (
        ("They have offices in {SEEN} and", "He has lived in {SEEN} and", "We may visit {SEEN} or"),
        "France Germany Spain Italy Japan China India Brazil Russia Canada",
    ),
    "language": (
        ("She speaks both {SEEN} and", "The signs are in {SEEN} and", "You can study {SEEN} or"),
        "French German Spanish Italian Japanese Chinese Russian Arabic",
    ),
    "animal": (
        ("The farm keeps {SEEN} and", "We saw a lot of {SEEN} and", "Do you prefer {SEEN} or"),
        "horses cows pigs sheep goats chickens ducks rabbits",
    ),
    "fruit": (
        ("The stall sells {SEEN} and", "I filled a bowl with {SEEN} and", "You can use {SEEN} or"),
        "apples oranges bananas grapes strawberries berries",
    ),
}


def draw(rng: Random) -> Prompt:
    kind = rng.choice(list(KINDS))
    templates, words = KINDS[kind]
    template = rng.choice(templates)
    seen, unseen = rng.sample(words.split(), 2)
    return from_template(
        template,
        {"SEEN": seen},
        {"SEEN": unseen},
        answers=[f" {unseen}"],
        foils=[f" {seen}"],
        kind=kind,
        conjunction=template.split()[-1],
    )
