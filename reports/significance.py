"""Exact one-sided tests. SciPy has them, but takes over a second to import."""

import math


def sign_test(count: int, total: int) -> float:
    """The chance of at most `count` heads in `total` tosses of a fair coin."""
    ways = total * math.log(2)
    return sum(math.exp(_log_choose(total, heads) - ways) for heads in range(count + 1))


def fisher(overlap: int, first: int, second: int, total: int) -> float:
    """The chance that random sets of these two sizes, out of `total`, share at least `overlap`."""
    ways = _log_choose(total, second)
    return sum(
        math.exp(_log_choose(first, both) + _log_choose(total - first, second - both) - ways)
        for both in range(overlap, min(first, second) + 1)
    )


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
