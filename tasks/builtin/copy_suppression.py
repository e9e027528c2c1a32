"""Copy suppression: after "cats and", say "dogs" rather than "cats" again.

The counterfactual opens with the other word of the pair, which reverses the answer.
"""

# ruff: noqa: SIM905

from random import Random

from tasks.prompt import Prompt
from tasks.template import from_template

OUTCOME = "answer"
TEMPLATES = (
    "It is about both {SEEN} and",
    "The same is true of both {SEEN} and",
    "The report covers both {SEEN} and",
    "We need to think of both {SEEN} and",
    "There is a difference between {SEEN} and",
    "The book draws a line between {SEEN} and",
    "She had to choose between {SEEN} and",
    "He explained the link between {SEEN} and",
)
# Either order of a pair is natural, so both words are likely and only one has been seen.
PAIRS = """
men/women boys/girls cats/dogs north/south east/west black/white gold/silver day/night
friends/family husbands/wives mothers/fathers buyers/sellers teachers/students doctors/nurses
hardware/software supply/demand good/evil oil/gas time/space left/right brothers/sisters
winners/losers rich/poor young/old height/weight public/private summer/winter sons/daughters
imports/exports fruits/vegetables hot/cold land/sea mind/body plants/animals reading/writing
""".split()


def draw(rng: Random) -> Prompt:
    template, pair = rng.randrange(len(TEMPLATES)), rng.choice(PAIRS).split("/")
    seen, unseen = rng.sample(pair, 2)
    return from_template(
        TEMPLATES[template],
        {"SEEN": seen},
        {"SEEN": unseen},
        answers=[f" {unseen}"],
        foils=[f" {seen}"],
        template=template,
        usual_order=seen == pair[0],
    )
