"""How the cost of `whatif` grows with the size of a concert, and of `infer` with a chain's length.

Run as `python -m benchmarks.counterfactuals`.
"""

from collections.abc import Callable
from functools import partial
from time import process_time
from timeit import repeat

from causal.models.structural import StructuralModel
from causal.probability.inference import infer
from causal.probability.whatif import whatif


def concert(fans: int) -> float:
    """Had not all come, would at least four in five be there? Building the model is included."""
    family = {"domain": [0, 1], "actual": 1}
    crowd = "count(Devoted) + count(Casual)"
    model = StructuralModel(
        {
            "Devoted": family | {"prior": [0.1, 0.9], "copies": 2 * fans // 3},
            "Casual": family | {"prior": [0.4, 0.6], "copies": fans // 3},
        }
    )
    return whatif(model, f"{crowd} < {fans}", f"{crowd} >= {4 * fans // 5}").probability


def chain(inputs: int) -> float:
    """The start of a noisy chain, given its end."""
    flips = {f"Flip{n}": {"domain": [0, 1], "prior": [0.999, 0.001]} for n in range(1, inputs)}
    links = {f"X{n}": f"X{n - 1} != Flip{n}" for n in range(1, inputs)}
    model = StructuralModel({"X0": {"domain": [0, 1]}} | flips, equations=links)
    return infer(model, "X0", f"X{inputs - 1}")


def report(job: Callable[[int], float], unit: str, sizes: tuple[int, ...]) -> None:
    times = [min(repeat(partial(job, n), timer=process_time, number=1, repeat=3)) for n in sizes]
    print(f"{unit:>9} {'CPU seconds':>12} {'to the first':>13}")
    for size, seconds in zip(sizes, times, strict=True):
        print(f"{size:>9,} {seconds:>12.3f} {seconds / times[0]:>12.1f}x")


def main() -> None:
    report(concert, "fans", (9_000, 90_000, 900_000))
    report(chain, "inputs", (100, 1_000, 10_000))


if __name__ == "__main__":
    main()
