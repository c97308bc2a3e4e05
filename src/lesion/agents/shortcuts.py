"""Work that a network can skip with no change to what it computes."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

Encode = Callable[[Tensor], Tensor]
_MOST_REMEMBERED = 100_000
_EPISODES_WORTH_A_GROUP = 16


def encode_distinct(encode: Encode, observations: Tensor) -> Tensor:
    """An agent that wanders sees the same things again."""
    if not observations.is_cpu:  # copying them back would cost more than it saves
        return encode(observations)
    first: dict[bytes, int] = {}
    rows = [first.setdefault(row.tobytes(), i) for i, row in enumerate(observations.numpy())]
    distinct, places = map(torch.as_tensor, np.unique(rows, return_inverse=True))
    return encode(observations[distinct])[places]


class Encodings:
    """The same across the steps of one batch of episodes, while the weights stay as they are."""

    def __init__(self, encode: Encode) -> None:
        self._encode = encode
        self._known: dict[int, np.ndarray] = {}

    def __call__(self, observations: Tensor) -> Tensor:
        if not (observations.is_cpu and len(observations)):
            return self._encode(observations)
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        keys = [hash(row.tobytes()) for row in observations.numpy()]
        if new := {key: i for i, key in enumerate(keys) if key not in self._known}:
            features = self._encode(observations[list(new.values())])
            self._known.update(zip(new, features.numpy(), strict=True))
        return torch.as_tensor(np.array([self._known[key] for key in keys]))


def by_length(lengths: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Groups of episodes, each with its longest length, so that few steps are padding."""
    left = np.arange(len(lengths))
    while len(left):
        longest = int(lengths[left].max())
        short = 2 * lengths[left] <= longest
        short &= short.sum() >= _EPISODES_WORTH_A_GROUP
        yield left[~short], longest
        left = left[short]
