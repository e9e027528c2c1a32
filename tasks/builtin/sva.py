"""Subject-verb agreement: give the verb the number of the subject, past a nearer noun.

The counterfactual changes the subject's number, which reverses the answer.
"""

# ruff: noqa: SIM905

from random import Random

from tasks.prompt import Prompt
from tasks.template import from_template

OUTCOME = "answer"
TEMPLATES = {
    "near": "The {SUBJECT} near the {ATTRACTOR}",
    "behind": "The {SUBJECT} behind the {ATTRACTOR}",
    "next to": "The {SUBJECT} next to the {ATTRACTOR}",
    "in front of": "The {SUBJECT} in front of the {ATTRACTOR}",
    "subject relative": "The {SUBJECT} that helped the {ATTRACTOR}",
    "object relative": "The {SUBJECT} that the {ATTRACTOR} admired",
}
PEOPLE = """
actor artist author boy dancer doctor driver farmer friend girl guard judge lawyer manager nurse
officer pilot player senator singer soldier student teacher worker writer
""".split()
VERBS = ((" is", " are"), (" was", " were"), (" has", " have"))


def draw(rng: Random) -> Prompt:
    template = rng.choice(list(TEMPLATES))
    subject, attractor = ((noun, f"{noun}s") for noun in rng.sample(PEOPLE, 2))
    number, attractor_number = rng.randrange(2), rng.randrange(2)
    verb = rng.choice(VERBS)
    return from_template(
        TEMPLATES[template],
        {"SUBJECT": subject[number], "ATTRACTOR": attractor[attractor_number]},
        {"SUBJECT": subject[1 - number]},
        answers=[verb[number]],
        foils=[verb[1 - number]],
        template=template,
        number=("singular", "plural")[number],
        attractor_agrees=number == attractor_number,
    )
