"""Every built-in task on GPT-2, and IOI on other models: speed, share explained, and `verify`."""

import sys
from pathlib import Path

from benchmarks.harness import (
    PYTHIA,
    SMOL,
    baseline_sweep,
    stock_bridge,
    study_of,
    timed,
    usable,
    verdict_of,
)
from instruments.verification import verify
from reports.run import Run
from tasks.catalog import builtin_tasks

PROMPTS, TIMED = 10, 3
JOBS = [
    *(("gpt2", task) for task in builtin_tasks() if task != "ioi"),
    *((model, "ioi") for model in ("distilgpt2", "gpt2-medium", PYTHIA, SMOL)),
]


def measure(model: str, task: str) -> Run:
    study = study_of(model, task, PROMPTS)
    ours, verdicts = zip(*(timed(verdict_of, study, case) for case in study.cases), strict=True)
    # A prompt with nothing to explain costs nothing, and would flatter the search.
    searched = [(case, prompt) for case, prompt in usable(study) if verdicts[case.index].effects]
    stock = stock_bridge(model)
    theirs = [timed(baseline_sweep, stock, [prompt])[0] for _, prompt in searched[:TIMED]]
    ratio = sum(theirs) / sum(ours[case.index] for case, _ in searched[:TIMED])
    run = Run(study.info, verdicts)
    checked = verify(run, stock, progress=False, device="cpu")
    explained = sum(verdict.status == "explained" for verdict in verdicts)
    print(
        f"{model} {task}: {ratio:.2f}x faster than the sweep ({sum(theirs) / len(theirs):.1f} s); "
        f"{explained} of {len(verdicts)} explained, {len(searched)} searched; "
        f"{len(checked.failures)} of {checked.causes} causes fail verify, which differs by "
        f"{checked.largest_difference:.0e}",
        flush=True,
    )
    return run


def main(keep: str | None = None) -> None:
    """With `keep`, the runs are stored in that folder."""
    for model, task in JOBS:
        if model != "gpt2":
            stock_bridge.cache_clear()
        run = measure(model, task)
        if keep:
            run.write(Path(keep, f"{Path(model).name}-{task}"))


if __name__ == "__main__":
    main(*sys.argv[1:])
