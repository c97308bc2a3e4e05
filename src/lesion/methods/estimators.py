"""Estimates from one run's episodes, and the search for the fewest units that do a harm."""

from collections.abc import Callable
from functools import cache

import numpy as np

from lesion import chance

_RESAMPLES = 200
_HALVINGS = 3


def ratio_of_sums(
    numerators: np.ndarray, denominators: np.ndarray, extra_error: float = 0
) -> tuple[float, float]:
    """Returns R = Σa / Σb over n episodes, and √n times its standard error by the delta method:

        SE² = (n / (n − 1) × Σ(a − R b)² + e²) / (Σb)².

    `numerators` a and `denominators` b are [episode]. `extra_error` e is a further standard
    error of Σa.
    """
    count, total = len(numerators), denominators.sum()
    ratio = numerators.sum() / total
    squares = np.square(numerators - ratio * denominators).sum()
    variance = squares * count / max(1, count - 1) + extra_error**2
    return ratio, np.sqrt(variance * count) / abs(total)


def sum_by_episode(values: np.ndarray, episodes: np.ndarray) -> np.ndarray:
    """Sums `values` [row] for each distinct number in `episodes` [row], from the lowest."""
    return np.bincount(np.unique(episodes, return_inverse=True)[1], values)


@cache
def bootstrap_counts(key: str, episodes: int) -> np.ndarray:
    """Returns how often each bootstrap resample draws each episode [resample, episode]."""
    return chance.generator(key).multinomial(episodes, [1 / episodes] * episodes, _RESAMPLES)


def doublings(most: int) -> list[int]:
    """Returns 1, 2, 4, … while they are below `most`, and then `most`."""
    return [*(2**power for power in range((most - 1).bit_length())), most]


def smallest_count(suffices: Callable[[int], bool], most: int) -> int:
    """Returns the smallest count that `suffices`, given that `most` does.

    It doubles and then halves three times, so it is exact up to 16, and then within an eighth.
    """
    low = 0
    for high in doublings(most):
        if high == most or suffices(high):
            break
        low = high
    for _ in range(_HALVINGS):
        middle = (low + high) // 2
        if middle == low:
            break
        if suffices(middle):
            high = middle
        else:
            low = middle
    return high
