"""A cache of an encoder's features, by observation."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

Encode = Callable[[Tensor], Tensor]
_MOST_REMEMBERED = 100_000
"""The number of observations above which the cache is emptied."""


class EncodingCache:
    """Encodes each distinct observation once, since an agent that wanders sees the same things
    again. It is good for as long as the weights stay as they are."""

    def __init__(self, encode: Encode) -> None:
        self._encode = encode
        self._features = torch.zeros(0)
        self._rows: dict[int, int] = {}
        """The row of `_features` for the hash of each observation."""

    def __call__(self, observations: Tensor) -> Tensor:
        """The features of each row. Only rows that are not in the cache are encoded."""
        if not (observations.is_cpu and len(observations)):  # copying back costs more than it saves
            return self._encode(observations)
        if len(self._rows) > _MOST_REMEMBERED:
            self._rows.clear()
        known = len(self._rows)
        keys = (hash(row.tobytes()) for row in observations.numpy())
        rows = np.array([self._rows.setdefault(key, len(self._rows)) for key in keys])
        distinct, first_places = np.unique(rows, return_index=True)
        new = first_places[distinct >= known]
        if len(new):
            features = self._encode(observations[torch.as_tensor(new)])
            self._features = torch.cat([self._features, features]) if known else features
        return self._features[torch.as_tensor(rows)]
