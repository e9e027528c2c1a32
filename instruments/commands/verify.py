"""The `verify` command."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

MOST_SHOWN = 20


def verify(
    run: Path,
    /,
    *,
    minimality: bool = False,
    model: str | None = None,
    device: str | None = None,
    trust_remote_code: bool = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> int:
    """Replay every cause of a run through plain TransformerLens hooks. Exit 1 if one fails.

    Parameters
    ----------
    run
        The run folder.
    minimality
        Also replay each cause with each member and each witness left out. About 5x slower.
    model
        Where the run's model is now, if it has moved.
    device
        By default CUDA if present, else the CPU.
    trust_remote_code
        Run the code that comes with the model.
    as_json
        Print one JSON object.
    """
    from reports.run import load_run

    stored = load_run(run)

    from instruments import verification

    result = verification.verify(
        stored, model, minimality=minimality, device=device, trust_remote_code=trust_remote_code
    )
    if as_json:
        print(json.dumps({"passed": result.passed, **asdict(result)}))
        return int(not result.passed)
    for failure in result.failures[:MOST_SHOWN]:
        cause = ascii(" + ".join(failure.variables) or "the outcome")[1:-1]
        print(f"FAILED {failure.task!r} prompt {failure.index}, {cause}: {failure.problem}")
    verdict = "All passed" if result.passed else f"{len(result.failures):,} checks failed"
    print(
        f"{verdict}: {result.causes:,} causes on {result.prompts:,} prompts, replayed in "
        f"{result.interventions:,} plain passes. Stored and replayed margins differ by at most "
        f"{result.largest_difference:.1e}."
    )
    if not stored.finished:
        print(f"The run is unfinished: it has {len(stored.verdicts)} of {stored.planned} verdicts.")
    return int(not result.passed)
