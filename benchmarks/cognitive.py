"""How the two learners' costs grow with the number of variables.

Run as `python -m benchmarks.cognitive`.
"""

from functools import partial
from time import process_time
from timeit import repeat

from instruments.cognitive.learning import learn
from instruments.cognitive.reverse_engineering import MOST_VARIABLES, Hypotheses
from instruments.cognitive.scorers import game
from instruments.cognitive.settings import ReverseEngineering


def pairs(variables: int) -> str:
    """`X0 & X1 | X2 & X3 | ...`"""
    return "X0" + "".join(f" {'|&'[place % 2]} X{place}" for place in range(1, variables))


def main() -> None:
    print("CPU time of `learn` (500 learners, 10 trials, 3 conditions), relative to the first cell")
    print(f"{'variables':>9} {'attention':>10} {'reverse':>10} {'rules weighed':>14}")
    unit = None
    for variables in (3, 4, 5, 6, 10, 20, 40):
        rule, cells = pairs(variables), []
        feasible = variables <= MOST_VARIABLES
        for learner in ("attention", "reverse")[: 1 + feasible]:
            job = partial(learn, rule, learner=learner)
            seconds = min(repeat(job, timer=process_time, number=1, repeat=3))
            unit = unit or seconds
            cells.append(f"{seconds / unit:.2f}")
        if feasible:
            cells.append(f"{len(Hypotheses(game(rule)[1], ReverseEngineering()).tables):,}")
        attention, reverse, rules = (*cells, "refused", "")[:3]
        print(f"{variables:>9} {attention:>10} {reverse:>10} {rules:>14}")


if __name__ == "__main__":
    main()
