import numpy as np
import pytest
from gymnasium import spaces

from lesion.tasks.spaces import Flattener, channel_names, far_centre, stack


def test_flattening_a_batch_equals_gymnasiums_own_one_by_one():
    inner = spaces.Tuple([spaces.Discrete(3, start=2), spaces.MultiBinary(2)])
    parts = {"a": spaces.Box(-1, 1, (2, 3)), "b": inner, "c": spaces.MultiDiscrete([2, 4])}
    space = spaces.Dict(parts, seed=0)
    samples = [space.sample() for _ in range(9)]
    flat = Flattener(space)(stack(space, samples))
    np.testing.assert_allclose(flat, [spaces.flatten(space, sample) for sample in samples])
    assert len(channel_names(space)) == flat.shape[1]
    assert channel_names(space)[4] == "observation.a[1, 1]"


@pytest.mark.parametrize(
    ("shape", "is_picture"),
    [
        *((shape, True) for shape in [(8, 8), (8, 8, 3), (4, 8, 8), (2, 8, 8, 3), (40, 40, 12)]),
        *((shape, False) for shape in [(128,), (7, 7, 20)]),
    ],
)
def test_only_pictures_are_divided_by_255(shape, is_picture):
    flat = Flattener(spaces.Box(0, 255, shape, np.uint8))(np.full((1, *shape), 255, np.uint8))
    assert flat.max() == (1 if is_picture else 255)


def test_only_numbers_that_are_far_from_zero_are_centred():
    space = spaces.Tuple([spaces.Discrete(2), spaces.Box(0, np.inf, (2,), np.float64)])
    seen = stack(space, [(0, [7, 2e9]), (1, [8, 2e9 + 1])])
    flat = Flattener(space, centre=far_centre(space, seen))(seen)
    assert flat.tolist() == [[1, 0, 7, -0.5], [0, 1, 8, 0.5]]
