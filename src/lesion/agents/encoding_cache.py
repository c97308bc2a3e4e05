"""Spares a costly encoder the observations that it has seen."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

Encode = Callable[[Tensor], Tensor]
_MOST_REMEMBERED = 100_000


class EncodingCache:
    """Encodes each distinct observation once, since an agent that wanders sees the same things
    again. It is good for as long as the weights stay as they are."""

    def __init__(self, encode: Encode) -> None:
        self._encode, self._features = encode, torch.zeros(0)
        self._rows: dict[int, int] = {}

    def __call__(self, observations: Tensor) -> Tensor:
        if not (observations.is_cpu and len(observations)):  # copying back costs more than it saves
            return self._encode(observations)
        if len(self._rows) > _MOST_REMEMBERED:
            self._rows.clear()
        known, keys = len(self._rows), (hash(row.tobytes()) for row in observations.numpy())
        rows = np.array([self._rows.setdefault(key, len(self._rows)) for key in keys])
        distinct, first = np.unique(rows, return_index=True)
        if len(new := first[distinct >= known]):
            features = self._encode(observations[torch.as_tensor(new)])
            self._features = torch.cat([self._features, features]) if known else features
        return self._features[torch.as_tensor(rows)]
