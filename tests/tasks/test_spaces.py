import numpy as np
from gymnasium import spaces

from lesion.tasks.spaces import Flattener, channel_names, stack


def test_flattening_a_batch_equals_gymnasiums_own_one_by_one():
    inner = spaces.Tuple([spaces.Discrete(3, start=2), spaces.MultiBinary(2)])
    parts = {"a": spaces.Box(-1, 1, (2, 3)), "b": inner, "c": spaces.MultiDiscrete([2, 4])}
    space = spaces.Dict(parts, seed=0)
    samples = [space.sample() for _ in range(9)]
    flat = Flattener(space)(stack(space, samples))
    np.testing.assert_allclose(flat, [spaces.flatten(space, sample) for sample in samples])
    assert len(channel_names(space)) == flat.shape[1]
    assert channel_names(space)[4] == "observation.a[1, 1]"
