"""The `learn` command."""

import re
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from causal.errors import InputError
from instruments.cognitive.settings import Attention, Learner, ReverseEngineering, Scorer


def learn(
    rule: str | None = None,
    *,
    program: Path | None = None,
    priors: list[str] | None = None,
    trials: list[str] | None = None,
    n_trials: int | None = None,
    learner: Learner | None = None,
    scorer: Scorer = "network",
    learners: int = 500,
    seed: int = 0,
    attention: Annotated[Attention, Parameter(name="*", group="Attention learner")] = Attention(),  # noqa: B008
    reverse: Annotated[
        ReverseEngineering, Parameter(name="*", group="Reverse-engineering learner")
    ] = ReverseEngineering(),  # noqa: B008
    json: bool = False,
) -> None:
    """Learn a rule from observations alone, and with two kinds of explanation.

    Parameters
    ----------
    rule
        The rule to be learned. By default "(A & D) | C", with its own priors and ten trials.
    program
        A file of clauses such as "win :- A, not B.", in place of a rule.
    priors
        Each variable's probability of being 1, as A=0.1,B=0.9. By default 0.5.
    trials
        Worlds such as 1110 0010, with a digit for each variable in the order of --priors (or else
        alphabetical); or a CSV file with a column for each variable.
    n_trials
        Draw this many trials by the priors. With a rule of your own, 10 by default.
    learner
        Run only this learner.
    scorer
        The model that picks the causal-selection explanations.
    learners
        How many learners are simulated in each condition.
    seed
        Seeds all that is random.
    json
        Print one JSON object.
    """
    from instruments.cognitive import learning

    if program and rule:
        raise InputError("give --rule or --program, not both")
    if trials and n_trials is not None:
        raise InputError("give --trials or --n-trials, not both")
    source: int | str | list[str] | None = n_trials
    if trials:
        is_file = len(trials) == 1 and not re.fullmatch(r"[\d,\s]+", trials[0])
        source = trials[0] if is_file else " ".join(trials).replace(",", " ").split()
    found = learning.learn(
        program or rule,
        ",".join(priors) if priors else None,
        source,
        learner=learner,
        scorer=scorer,
        learners=learners,
        seed=seed,
        attention=attention,
        reverse=reverse,
    )
    if json:
        print(dumps(found.as_json()))
    else:
        from instruments.cognitive.terminal import show_learning

        show_learning(found)
