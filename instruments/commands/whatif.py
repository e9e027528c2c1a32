"""`actual-causation whatif`: a counterfactual with a complex antecedent."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from causal.probability.counterfactual import WOULD_ABOVE
from instruments.commands._runs import RunPrompt, chosen, refuse_run_options


def whatif(
    source: str,
    /,
    *,
    antecedent: Annotated[str, Parameter(name="--if")],
    consequent: Annotated[str | None, Parameter(name="--then")] = None,
    would_above: float = WOULD_ABOVE,
    rate: float | None = None,
    samples: int | None = None,
    seed: int | None = None,
    prompt: Annotated[RunPrompt, Parameter(name="*", group="For a run")] = RunPrompt(),  # noqa: B008
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """Evaluate a counterfactual with a complex antecedent.

    Parameters
    ----------
    source
        A model file, the name of a story, or a run folder.
    antecedent
        What to suppose. On a run, a component is true if it fires: "not (L9H6 and L9H9)".
    consequent
        What to ask. By default, that the outcome holds, which on a run is named `outcome`.
    would_above
        The probability from which the consequent counts as what would happen.
    rate
        For a run: how often each named component fails. The default is 0.1.
    samples
        For a run: the most interventions to evaluate, beyond which they are sampled. The default
        is 1024.
    seed
        For a run: the seed of the sampling. The default is 0.
    as_json
        Print one JSON object.
    """
    from instruments.commands import _probability_text as text

    sampling = chosen(rate=rate, samples=samples, seed=seed)
    if Path(source).is_dir():
        from causal.probability.whatif_failures import whatif_failed

        verdict, system = prompt.load(source)
        answer = whatif_failed(system, antecedent, consequent, would_above=would_above, **sampling)
        heading, outcome = text.prompt(verdict), "outcome"
    else:
        from causal.probability.whatif import whatif as evaluate
        from instruments.commands._models import load_model

        story = load_model(source)
        refuse_run_options(source, prompt, **sampling)
        answer = evaluate(story, antecedent, consequent, would_above=would_above)
        heading, outcome = "", story.outcome or ""
    if as_json:
        print(json.dumps(asdict(answer)))
    else:
        print(heading + text.counterfactual(answer, antecedent, consequent or outcome))
