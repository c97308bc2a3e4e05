"""Units in which a loss of return is measured, by the test and by the search for witnesses."""

import numpy as np


def range_unit(spread: float, drops: np.ndarray) -> float:
    """Returns the range `spread` of an agent's own returns, or else the median size of the `drops`
    that are not 0 or NaN, if that is larger.

    A nearly perfect agent has next to no range. Against that, a mistake in one episode of a hundred
    would look large; against its own size, it is one in a hundred.
    """
    sizes = np.abs(drops[np.abs(drops) > 0])
    return max(spread, float(np.median(sizes))) if len(sizes) else spread
