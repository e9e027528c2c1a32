"""The whole search of a prompt against TransformerLens's one-component-at-a-time sweep."""

from collections import defaultdict
from contextlib import redirect_stderr
from io import StringIO
from statistics import fmean, median
from typing import Any
from unittest.mock import patch

import torch
from transformer_lens.patching import get_act_patch_attn_head_out_all_pos

from benchmarks.harness import baseline_sweep, stock_bridge, study_of, timed, usable, verdict_of
from instruments.transformer.judge import Judge
from tasks.prompt import Encoded

PROMPTS, FEW = 40, 10


@torch.no_grad()
def own_function(bridge: Any, prompt: Encoded) -> None:
    """TransformerLens's patching function, which covers the heads alone."""
    _, source = bridge.run_with_cache(torch.tensor([prompt.counterfactual]))
    tokens, answer, foil = torch.tensor([prompt.tokens]), prompt.answers[0], prompt.foils[0]
    with redirect_stderr(StringIO()):
        get_act_patch_attn_head_out_all_pos(
            bridge, tokens, source, lambda logits: logits[0, -1, answer] - logits[0, -1, foil]
        )


def main() -> None:
    study, stock = study_of("gpt2", "ioi", PROMPTS), stock_bridge("gpt2")
    variants = {
        "--definition updated": study_of("gpt2", "ioi", FEW, definition="updated"),
        "--granularity position": study_of("gpt2", "ioi", FEW, granularity="position"),
    }
    seconds: dict[str, list[float]] = defaultdict(list)
    scores, evaluations = Judge._scores, []

    def timed_scores(*args: Any) -> Any:
        took, result = timed(scores, *args)
        seconds["scoring"].append(took)
        return result

    for case, prompt in usable(study):
        with patch.object(Judge, "_scores", timed_scores):
            took, verdict = timed(verdict_of, study, case)
        seconds["search"].append(took)
        evaluations.append(verdict.evaluations)
        seconds["the baseline sweep"].append(timed(baseline_sweep, stock, [prompt])[0])
        if case.index < FEW:
            ours = study.judge.model
            ours._vocabulary = None
            seconds["the sweep on our kernels"].append(
                timed(baseline_sweep, ours.bridge, [prompt])[0]
            )
            for name, other in variants.items():
                seconds[name].append(timed(verdict_of, other, case)[0])
        if case.index < 2:
            seconds["TransformerLens's function"].append(timed(own_function, stock, prompt)[0])

    search, scoring = seconds.pop("search"), sum(seconds.pop("scoring"))
    print(f"GPT-2, IOI: the search takes {fmean(search):.2f} s a prompt, scoring included")
    print(
        f"  evaluations a prompt: mean {fmean(evaluations):.0f}, median {median(evaluations):.0f}"
    )
    print(f"  scoring adds {scoring / (sum(search) - scoring):.1%}")
    for name, times in seconds.items():
        ratios = [theirs / ours for theirs, ours in zip(times, search, strict=False)]
        print(
            f"  {name}: {fmean(times):.2f} s, {sum(times) / sum(search[: len(times)]):.2f}x the "
            f"search ({min(ratios):.2f} to {max(ratios):.2f} over {len(times)} prompts)"
        )


if __name__ == "__main__":
    main()
