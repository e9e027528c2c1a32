"""`actual-causation effects`: the direct, indirect and mediated effects of one variable."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from causal.errors import InputError

MOST_MEDIATORS = 12


def effects(
    source: str,
    variable: str,
    /,
    *,
    through: list[str] | None = None,
    alternative: str | None = None,
    outcome: str | None = None,
    index: int | None = None,
    task: str | None = None,
    model: str | None = None,
    device: str | None = None,
    trust_remote_code: bool | None = None,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """Split a component's effect into direct, indirect and mediated parts.

    Parameters
    ----------
    source
        A run folder, a model file, or the name of a story.
    variable
        The component to ablate, or the model's variable to change.
    through
        The mediators to report, alone and together. By default, each one alone.
    alternative
        The value to change the variable to, where it has more than two.
    outcome
        For a model: an expression to use in place of its own outcome.
    index
        For a run: which prompt, counting from 0.
    task
        For a run: which task the prompt belongs to.
    model
        For a run: where its model is now, if it has moved.
    device
        For a run: where to load the transformer.
    trust_remote_code
        For a run: run the code that comes with the model.
    as_json
        Print one JSON object.
    """
    from causal.effects import mediation
    from causal.system import System
    from instruments.commands._models import load_model, value_of
    from instruments.commands._prompts import chosen, prompt_of, refuse_run_options, variables_named

    loading = chosen(model=model, device=device, trust_remote_code=trust_remote_code)
    system: System
    if is_run := Path(source).is_dir():
        if outcome:
            raise InputError("--outcome is for a structural model: a run keeps its own outcome")
        verdict, system = prompt_of(source, index, task, **loading)
        if len(named := variables_named([variable], verdict, system)) != 1:
            raise InputError(f"{variable!r} covers {len(named)} variables of this prompt: name one")
        variable, through = named[0], through and variables_named(through, verdict, system)
    else:
        system = load_model(source).system(outcome)
        refuse_run_options(source, index=index, task=task, **loading)
    value = None if alternative is None else value_of(system, variable, alternative)
    split = mediation(system, variable, through=through, alternative=value)
    if as_json:
        print(json.dumps(asdict(split)))
        return

    mediators = list(split.through.items())
    shown = mediators if through else mediators[:MOST_MEDIATORS]
    rows = {"total": split.total, "direct": split.direct, "indirect": split.indirect}
    rows |= {f"through {name}": effect for name, effect in shown}
    if through and len(mediators) > 1:
        rows["through them together"] = split.through_all
    change = f"ablating {variable}" if is_run else f"setting {variable} to {split.alternative!r}"
    print(f"How far {change} lowers the margin from {split.margin:.3g}:\n")
    for label, effect in rows.items():
        print(f"  {label:{max(map(len, rows))}}  {effect:+z8.3f}")
    if len(shown) < len(mediators):
        print(f"  and {len(mediators) - len(shown):,} more mediators, which --json lists")
    print("\nAn effect through a mediator is negative where the mediator compensates.")
    if not is_run:
        print("The margin is +1 where the outcome holds and -1 where it does not.")
