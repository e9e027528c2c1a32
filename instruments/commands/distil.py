"""The `distil` command."""

import json
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from instruments.commands._runs import RunModel
from instruments.twin.defaults import N_INTERVENTIONS, N_PROMPTS


def distil(
    run: Path,
    /,
    *,
    groups: list[str] | None = None,
    task: str | None = None,
    n_groups: int | None = None,
    n_prompts: int = N_PROMPTS,
    n_interventions: int = N_INTERVENTIONS,
    seed: int = 0,
    out: Path | None = None,
    loading: Annotated[RunModel, Parameter(name="*")] = RunModel(),  # noqa: B008
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> None:
    """Fit a small logic program to when a run's outcome survives the ablation of groups.

    Parameters
    ----------
    run
        The run folder of a transformer.
    groups
        A JSON or TOML file that maps names to components, or movers=L9H9,L9H6 inhibitors=L8H6.
        By default groups are found from the run.
    task
        Which task, where the run has several.
    n_groups
        The most groups to find. By default 6.
    n_prompts
        The most prompts to use. A third are held out.
    n_interventions
        The most combinations of groups to ablate. Where there are more, they are sampled.
    seed
        Seeds what is sampled and what is held out.
    out
        The twin's run folder, which compare takes. By default one under runs/.
    as_json
        Print one JSON object.
    """
    from rich.console import Console

    from instruments.twin import distillation
    from instruments.twin.terminal import print_twin
    from reports.run import load_run

    source = load_run(run)
    twin = distillation.distil(
        source,
        " ".join(groups) if groups else None,
        task=task,
        n_groups=n_groups,
        n_prompts=n_prompts,
        n_interventions=n_interventions,
        seed=seed,
        for_folder=out,
        **vars(loading),
    )
    if as_json:
        folder = None
        try:
            folder = str(twin.write(out).folder)
        finally:  # The result took the model's time, so it is printed even if it cannot be stored.
            print(json.dumps(twin.as_json() | {"folder": folder}))
    else:
        print_twin(twin, source, Console())
        print(f"Wrote {twin.write(out).folder}", file=sys.stderr)
