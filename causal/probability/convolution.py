"""The distribution of a sum, in log space, accurate however far into the tails."""

import math

import numpy as np

from causal.system import Floats

KEPT = 120.0
"""Terms more than this many nats below the peak are left out of a product."""
TRUSTED = 70.0
"""Results within this many nats of the peak are exact: what was left out is below rounding."""


def log_sum(logs: Floats) -> float:
    peak = logs.max(initial=-np.inf)
    return float(peak + np.log(np.exp(logs - peak).sum())) if peak > -np.inf else -math.inf


def log_convolve(first: Floats, second: Floats) -> Floats:
    """log(convolve(exp(first), exp(second))), for arrays that begin and end with finite values.

    A direct sum is quadratic, and an FFT loses everything below 1e-16 of the peak. Adding the same
    linear tilt to both arrays moves the peak of the result to wherever it is wanted; there, a
    short window of each array gives a stretch of the result in ordinary floating point.
    """
    result = np.full(len(first) + len(second) - 1, -np.inf)
    pending = _reachable(first, second)
    # For log-concave arrays, these are the slopes of the largest term of each sum.
    slopes = np.sort(np.concatenate([_slopes(first), _slopes(second), [0.0]]))[::-1]
    reach = 0
    while pending.any():
        wanted = int(pending.argmax())
        tilt = -slopes[min(wanted + reach, len(slopes) - 1)]
        (start, a, peak_a), (other, b, peak_b) = _window(first, tilt), _window(second, tilt)
        sums = np.convolve(a, b)
        trusted = np.flatnonzero(sums > math.exp(-TRUSTED))
        places = start + other + trusted
        result[places] = np.log(sums[trusted]) + peak_a + peak_b - tilt * places
        pending[places] = False
        if pending[wanted] and not reach:
            terms = np.arange(max(0, wanted - len(second) + 1), min(wanted + 1, len(first)))
            result[wanted] = log_sum(first[terms] + second[wanted - terms])
            pending[wanted] = False
        reach = 0 if pending[wanted] else len(trusted) // 3
    return result


def log_counts(prior: Floats, copies: int) -> Floats:
    """The log probability of each total of `copies` draws from 0, 1, ... with these priors."""
    possible = np.flatnonzero(prior)
    logs = np.full(possible[-1] - possible[0] + 1, -np.inf)
    logs[possible - possible[0]] = np.log(prior[possible])
    if len(logs) == 2:
        counts = np.arange(copies + 1)
        factorials = np.fromiter(map(math.lgamma, range(1, copies + 2)), float)
        ways = factorials[-1] - factorials - factorials[::-1]
        total = ways + (copies - counts) * logs[0] + counts * logs[1]
    else:
        total = np.zeros(1)
        for bit in f"{copies:b}":
            total = log_convolve(total, total)
            if bit == "1":
                total = log_convolve(total, logs)
    padding = copies * possible[0], copies * (len(prior) - 1 - possible[-1])
    return np.pad(total, padding, constant_values=-np.inf)


def _reachable(first: Floats, second: Floats) -> np.ndarray:
    size = len(first) + len(second) - 1
    a, b = np.isfinite(first), np.isfinite(second)
    if a.all() and b.all():
        return np.ones(size, dtype=bool)
    padded = 1 << size.bit_length()
    return np.fft.irfft(np.fft.rfft(a, padded) * np.fft.rfft(b, padded))[:size] > 0.5


def _slopes(logs: Floats) -> Floats:
    places = np.flatnonzero(np.isfinite(logs))
    gaps = np.diff(places)
    return np.repeat(np.diff(logs[places]) / gaps, gaps)


def _window(logs: Floats, tilt: float) -> tuple[int, Floats, float]:
    """Where the tilted array's peak begins, its terms over the largest, and the largest's log."""
    tilted = logs + tilt * np.arange(len(logs))
    peak = tilted.max()
    kept = np.flatnonzero(tilted > peak - KEPT)
    return int(kept[0]), np.exp(tilted[kept[0] : kept[-1] + 1] - peak), peak
