"""`actual-causation whatif`: a counterfactual with a complex antecedent."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter


def whatif(
    source: str,
    /,
    *,
    antecedent: Annotated[str, Parameter(name="--if")],
    consequent: Annotated[str | None, Parameter(name="--then")] = None,
    would_above: float = 0.99,
    index: int | None = None,
    task: str | None = None,
    rate: float | None = None,
    samples: int | None = None,
    seed: int | None = None,
    model: str | None = None,
    device: str | None = None,
    trust_remote_code: bool | None = None,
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
    index
        For a run: which prompt, counting from 0.
    task
        For a run: which task the prompt belongs to.
    rate
        For a run: how often each named component fails. The default is 0.1.
    samples
        For a run: the most interventions to evaluate, beyond which they are sampled. The default
        is 1024.
    seed
        For a run: the seed of the sampling. The default is 0.
    model
        For a run: where its model is now, if it has moved.
    device
        For a run: where to load the transformer.
    trust_remote_code
        For a run: run the code that comes with the model.
    as_json
        Print one JSON object.
    """
    from instruments.commands import _probability_text as text
    from instruments.commands._prompts import chosen, prompt_of, refuse_run_options

    sampling: dict[str, Any] = chosen(rate=rate, samples=samples, seed=seed)
    loading = chosen(model=model, device=device, trust_remote_code=trust_remote_code)
    if Path(source).is_dir():
        from causal.probability.whatif_failures import whatif_failed

        verdict, system = prompt_of(source, index, task, **loading)
        answer = whatif_failed(system, antecedent, consequent, would_above=would_above, **sampling)
        heading, outcome = text.prompt(verdict), "outcome"
    else:
        from causal.probability.whatif import whatif as evaluate
        from instruments.commands._models import load_model

        story = load_model(source)
        refuse_run_options(source, index=index, task=task, **loading, **sampling)
        answer = evaluate(story, antecedent, consequent, would_above=would_above)
        heading, outcome = "", story.outcome or ""
    if as_json:
        print(json.dumps(asdict(answer)))
    else:
        print(heading + text.counterfactual(answer, antecedent, consequent or outcome))
