"""The `ratings` command."""

from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from instruments.cognitive.settings import STABILITY, Pondering


def ratings(
    *files: Path,
    negation: Literal["strong", "classical"] | None = None,
    stability: float = STABILITY,
    pondering: Annotated[Pondering, Parameter(name="*")] = Pondering(),  # noqa: B008
    json: bool = False,
) -> None:
    """Correlate the three models of causal selection with tables of human ratings.

    Parameters
    ----------
    files
        CSV files with the columns rule, priors, actual and cause, and optionally study,
        structure and outcome. A row has a condition's `mean`, or one participant's `rating`.
    negation
        How a loss is read. By default strong for the network, and classical for ces and ns.
    stability
        For ces: how often a counterfactual copies a variable from the actual world.
    json
        Print one JSON object, with each model's score for every condition.
    """
    import instruments

    found = instruments.ratings(*files, negation=negation, pondering=pondering, stability=stability)
    if json:
        print(dumps(found.as_json()))
    else:
        from instruments.cognitive.terminal import show_ratings

        show_ratings(found)
