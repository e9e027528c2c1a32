"""Drive the searches of a pack of prompts in step, so that one batch serves them all."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from causal.system import Request, Search, Slopes
from instruments.transformer.engine import Engine

T = TypeVar("T")


def run_packed(
    engine: Engine, searches: Mapping[int, Search[T]], evaluations: Counter[int]
) -> dict[int, T]:
    """Keys are the prompts' indices in the pack. Each one's cost is added to `evaluations`."""
    results: dict[int, T] = {}
    waiting: dict[int, Request] = {}
    answers: dict[int, Any] = dict.fromkeys(searches)
    while True:
        for owner, answer in answers.items():
            try:
                waiting[owner] = searches[owner].send(answer)
                evaluations[owner] += waiting[owner].evaluations
            except StopIteration as end:
                results[owner] = end.value
        if not waiting:
            return results
        # Serving the commonest kind lets the others gather, and so keeps batches large.
        method = Counter(request.method for request in waiting.values()).most_common(1)[0][0]
        served = {o: waiting.pop(o).batch for o in sorted(waiting) if waiting[o].method == method}
        sizes = [len(batch) for batch in served.values()]
        owners = np.repeat(list(served), sizes)
        whole = getattr(engine, method)(np.concatenate(list(served.values())), owners)
        answers = dict(zip(served, _split(whole, np.cumsum(sizes)[:-1]), strict=True))


def _split(whole: Any, ends: Any) -> list[Any]:
    if not isinstance(whole, Slopes):
        return np.split(whole, ends)
    fields = (whole.margins, whole.ablate, whole.freeze, whole.release)
    return [Slopes(*part) for part in zip(*(np.split(f, ends) for f in fields), strict=True)]
