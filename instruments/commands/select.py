"""The `select` command."""

import sys
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from causal.errors import InputError
from instruments.cognitive.settings import STABILITY, Pondering, Scorer


def select(
    rule: str | None = None,
    *,
    program: Path | None = None,
    priors: list[str] | None = None,
    actual: list[str] | None = None,
    scorer: Scorer = "network",
    negation: Literal["strong", "classical"] | None = None,
    max_size: int | None = None,
    stability: float = STABILITY,
    pondering: Annotated[Pondering, Parameter(name="*")] = Pondering(),  # noqa: B008
    out: Path | None = None,
    max_worlds: int = 64,
    json: bool = False,
) -> None:
    """Score the causes that people would cite in an urn game, and find its actual causes.

    Parameters
    ----------
    rule
        When one wins, such as "(A & B) | (C & ~D)".
    program
        A file of clauses such as "win :- A, not B.", in place of a rule.
    priors
        Each variable's probability of being 1, as A=0.1,B=0.9. By default 0.5.
    actual
        What was drawn, as A=1,B=0. By default all 1.
    scorer
        The CILP network, counterfactual effect size, or necessity and sufficiency.
    negation
        How a loss is read. By default strong for the network, and classical for ces and ns.
    max_size
        The most members in a candidate. By default as many as give at most 2,000 candidates.
    stability
        For ces: how often a counterfactual copies a variable from the actual world.
    out
        Write a run folder here, with a verdict for each world.
    max_worlds
        The most worlds in the run folder. Where there are more, they are drawn by the priors.
    json
        Print one JSON object.
    """
    from instruments.cognitive import selection

    if (source := rule if program is None else program) is None or (program and rule):
        raise InputError("give either --rule or --program")
    found = selection.select(
        source,
        ",".join(priors) if priors else None,
        ",".join(actual) if actual else None,
        scorer=scorer,
        negation=negation,
        max_size=max_size,
        pondering=pondering,
        stability=stability,
    )
    if out is not None:
        from instruments.cognitive.worlds import write_worlds

        stored = write_worlds(found, out, max_worlds)
        print(f"Stored {len(stored.verdicts):,} worlds in {out}", file=sys.stderr)
    if json:
        print(dumps(found.as_json()))
    else:
        from instruments.cognitive.terminal import show_selection

        show_selection(found)
