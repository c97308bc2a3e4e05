"""Two-sided intervals at level 1 − alpha, each over one source of variation."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

Interval = tuple[float, float]


def student(values: np.ndarray, alpha: float) -> Interval:
    """Student's t interval for the mean of `values`. With a single value it has no width."""
    if len(values) < 2:
        return float(values[0]), float(values[0])
    low, high = DescrStatsW(values).tconfint_mean(alpha)
    return float(low), float(high)


def wilson(rate: float, count: float, alpha: float) -> Interval:
    """Wilson's score interval for a `rate` seen in `count` trials."""
    low, high = proportion_confint(rate * count, count, alpha, method="wilson")
    return float(low), float(high)


def clopper_pearson(hits: float, count: int, alpha: float = 0.05) -> Interval:
    """The exact binomial interval for `hits` in `count` trials."""
    low, high = proportion_confint(hits, count, alpha, method="beta")
    return float(low), float(high)


def tango(gained: float, lost: float, count: float, alpha: float) -> Interval:
    """Tango's (1998) score interval for a paired change of a rate, `gained` − `lost`.

    These are the shares of the `count` pairs that went from failure to success and back.
    The interval holds each δ with |Z| ≤ z, where Z = √n (gained − lost − δ) / √(2q + δ(1 − δ))
    and q is the likeliest share of losses given δ.
    """
    z, change = -ndtri(alpha / 2), gained - lost

    def excess(delta: float, side: int) -> float:
        """Is positive if δ lies beyond the lower (`side` −1) or the upper (1) end."""
        b = (2 - change) * delta - gained - lost
        q = (np.sqrt(max(0, b * b + 8 * lost * delta * (1 - delta))) - b) / 4
        variance = max(0, 2 * q + delta * (1 - delta)) / count
        return float(side * (delta - change) - z * np.sqrt(variance))

    def bound(side: int) -> float:
        start = change + side * 1e-14
        if side * start >= 1 or excess(start, side) >= 0:
            return change
        return float(brentq(excess, start, side, args=(side,)))

    return bound(-1), bound(1)
