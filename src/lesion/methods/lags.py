"""Samples which swaps to follow, and how far, when a budget of steps cannot cover them all.

A swap edits one recorded observation. To follow it to the lag l is to run the agent l steps on.
A swap with the rate r and the uniform draw u is followed to the lag l if u < r × thinning(l). The
effect that is seen is divided by that chance, which makes sums of effects unbiased (Horvitz and
Thompson, 1952, "A generalization of sampling without replacement from a finite universe").
"""

import numpy as np

_DENSE_LAGS = 8  # beyond this lag, each doubling follows half as many swaps
_BISECTIONS = 14


def thinning(lags: np.ndarray) -> np.ndarray:
    """Returns 1 for `lags` [lag] up to 8, 1/2 up to 16, 1/4 up to 32, and so on."""
    return _DENSE_LAGS / 2 ** np.ceil(np.log2(np.maximum(lags, _DENSE_LAGS)))


def window_lengths(odds: np.ndarray, longest: np.ndarray) -> np.ndarray:
    """Returns for how many steps each swap is followed: 1 + 8 × 2^⌊log₂(r / u)⌋, or 0 if r ≤ u.

    `odds` r / u, the `longest` possible lengths and the result are [swap].
    """
    doublings = np.frexp(np.clip(odds, 1, 2**10))[1] - 1  # ⌊log₂⌋
    return np.where(odds > 1, np.minimum(longest, 1 + (_DENSE_LAGS << doublings)), 0)


def scale_to_budget(odds: np.ndarray, longest: np.ndarray, budget: float) -> float:
    """Returns the largest factor on the `odds` [swap] with which the `window_lengths` sum to no
    more than `budget`. It bisects on the factor's logarithm."""
    low, high = -30.0, 10.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if window_lengths(odds * 2**middle, longest).sum() <= budget:
            low = middle
        else:
            high = middle
    return 2**low


def episode_sums(
    effects: np.ndarray, rates: np.ndarray, episodes: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Estimates each episode's sum over all swaps: Σ effect / min(1, r × thinning(lag)).

    `effects` [swap, lag], `rates` and `episodes` [swap] are of the swaps that were followed. The
    result has the `shape` [episode, lag], and is 0 at lags beyond those of `effects`.
    """
    lag_count = effects.shape[1]
    chances = np.minimum(1, rates[:, None] * thinning(np.arange(lag_count)))
    sums = np.zeros(shape)
    np.add.at(sums[:, :lag_count], episodes, effects / chances)
    return sums


def missed_effect(effects: np.ndarray, typical: float, lag_count: int) -> np.ndarray:
    """Returns how large an effect may be that the sample missed [lag], given those that it saw
    [swap, lag]. It is the largest at half the lag or more, if there was any, up to `typical`."""
    largest = np.pad(effects.max(axis=0, initial=0), (0, lag_count))
    largest_from_here = np.maximum.accumulate(largest[::-1])[::-1]
    seen = largest_from_here[np.arange(lag_count) // 2]
    return np.where(seen, np.minimum(seen, typical), typical)
