"""Indirect object identification: name the person who has not been named twice.

The counterfactual makes the other person the giver, which reverses the answer.
"""

# ruff: noqa: SIM905

from random import Random

from tasks.prompt import Prompt
from tasks.template import from_template
from tasks.words import FEMALE_NAMES, MALE_NAMES

OUTCOME = "answer"
TEMPLATES = (
    "When {pair} got to the {place}, {S2} gave a {thing} to",
    "After {pair} left the {place}, {S2} handed a {thing} to",
    "While {pair} were at the {place}, {S2} passed a {thing} to",
    "As {pair} entered the {place}, {S2} offered a {thing} to",
    "Before {pair} reached the {place}, {S2} gave the {thing} to",
    "Once {pair} were inside the {place}, {S2} showed a {thing} to",
    "Yesterday {pair} visited the {place}. {S2} gave a {thing} to",
    "Today {pair} met at the {place}. {S2} brought a {thing} to",
    "Later, {pair} walked to the {place}. {S2} handed the {thing} to",
    "On Monday {pair} drove to the {place}, and {S2} gave a {thing} to",
    "Last week {pair} were in the {place}, where {S2} sold a {thing} to",
    "When {pair} found a {thing} at the {place}, {S2} gave it to",
    "After {pair} bought a {thing} near the {place}, {S2} handed it to",
    "Since {pair} were both at the {place}, {S2} lent a {thing} to",
    "That morning {pair} stood outside the {place}. {S2} threw a {thing} to",
    "While {pair} waited by the {place}, {S2} returned the {thing} to",
)
PLACES = (
    "store park school office station garden hospital library market museum hotel beach".split()
)
THINGS = "book ring drink ball key letter ticket bag bottle coin map pen".split()


def draw(rng: Random) -> Prompt:
    indirect_object, subject = rng.sample(FEMALE_NAMES + MALE_NAMES, 2)
    template = rng.randrange(len(TEMPLATES))
    order = rng.choice(("ABBA", "BABA"))
    pair = "{IO} and {S1}" if order == "ABBA" else "{S1} and {IO}"
    names = {"IO": indirect_object, "S1": subject, "S2": subject}
    return from_template(
        TEMPLATES[template].replace("{pair}", pair),
        names | {"place": rng.choice(PLACES), "thing": rng.choice(THINGS)},
        {"S2": indirect_object},
        answers=[f" {indirect_object}"],
        foils=[f" {subject}"],
        template=template,
        order=order,
        same_gender=(indirect_object in FEMALE_NAMES) == (subject in FEMALE_NAMES),
    )
