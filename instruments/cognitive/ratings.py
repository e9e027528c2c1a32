"""How well each model of causal selection predicts a table of human ratings."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from causal.errors import InputError
from causal.logic.program import Negation
from instruments.cognitive.ratings_file import Rated, read_ratings
from instruments.cognitive.scorers import Selector, plural_size
from instruments.cognitive.settings import STABILITY, Pondering, Scorer

if TYPE_CHECKING:
    import pandas as pd

FEWEST_CONDITIONS = 3
"""Two points always lie on a line."""
LEAST_SPREAD = 1e-12


@dataclass(frozen=True, slots=True)
class Condition:
    place: str
    study: str
    structure: str
    mean: float
    rows: int
    """How many rows the mean is over."""
    missing: int
    """How many more rows have no rating."""
    predictions: dict[str, float]
    """Each model's score, and for `ces` and `ns` its share among candidates of the same size."""


@dataclass(frozen=True, slots=True)
class Fit:
    study: str
    structure: str | None
    """None for the whole study."""
    conditions: int
    correlations: dict[str, float | None]
    """Pearson's r; None where there are too few conditions, or one side does not vary."""


@dataclass(frozen=True, slots=True)
class Ratings:
    fits: list[Fit]
    conditions: list[Condition]

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(
            {"study": fit.study, "structure": fit.structure, "conditions": fit.conditions}
            | fit.correlations
            for fit in self.fits
        )

    def _repr_html_(self) -> str:
        return str(self.frame().to_html())

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def ratings(
    *files: str | Path,
    negation: Negation | None = None,
    pondering: Pondering = Pondering(),  # noqa: B008
    stability: float = STABILITY,
) -> Ratings:
    """Correlate each model with the mean ratings, by study and by structure. Nothing is fitted.

    A table needs the columns `rule`, `priors`, `actual` and `cause`, and may have `study`,
    `structure` and `outcome`. A row has a condition's `mean`, or one participant's `rating`.
    """
    if not files:
        raise InputError("give at least one table of ratings")
    selectors = [Selector(scorer, negation, pondering, stability) for scorer in get_args(Scorer)]
    conditions = [_condition(rated, selectors) for rated in read_ratings(files)]
    studies: dict[str, dict[str, list[Condition]]] = defaultdict(lambda: defaultdict(list))
    for condition in conditions:
        studies[condition.study][condition.structure].append(condition)
    fits = []
    for study, structures in studies.items():
        fits += [
            _fit(study, structure, group)
            for structure, group in structures.items()
            if len(structures) > 1 and len(group) >= FEWEST_CONDITIONS
        ]
        fits.append(_fit(study, None, [each for group in structures.values() for each in group]))
    return Ratings(fits, conditions)


def _condition(rated: Rated, selectors: Iterable[Selector]) -> Condition:
    program, urns, cause = rated.program, rated.urns, rated.cause
    predictions: dict[str, float] = {}
    for selector in selectors:
        try:
            scores = selector.scores(program, urns, plural_size(len(urns.variables), len(cause)))
        except InputError as error:
            raise InputError(f"{rated.place}: {error}") from None
        predictions[selector.scorer] = score = scores[cause].score
        if selector.scorer != "network":
            rivals = [each.score for named, each in scores.items() if len(named) == len(cause)]
            share = score / sum(rivals) if sum(rivals) > LEAST_SPREAD else 1 / len(rivals)
            predictions[f"{selector.scorer}_share"] = share
    return Condition(
        rated.place,
        rated.study,
        rated.structure,
        fmean(rated.values),
        len(rated.values),
        rated.missing,
        predictions,
    )


def _fit(study: str, structure: str | None, group: list[Condition]) -> Fit:
    means = np.array([condition.mean for condition in group])
    correlations: dict[str, float | None] = {}
    for model in group[0].predictions:
        scores = np.array([condition.predictions[model] for condition in group])
        defined = len(group) >= FEWEST_CONDITIONS and min(scores.std(), means.std()) > LEAST_SPREAD
        correlations[model] = float(np.corrcoef(scores, means)[0, 1]) if defined else None
    return Fit(study, structure, len(group), correlations)
