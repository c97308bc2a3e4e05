"""Nested states and observations keep their types, and the order that each needs."""

from collections import OrderedDict, namedtuple

import numpy as np
import optree
from gymnasium import spaces

from lesion.tasks.spaces import edited, parts_of, stack, values_of
from lesion.tasks.trees import leaves, named_leaves, with_leaves

Carry = namedtuple("Carry", "h c")


class Cache(dict):
    pass


class Layers(list):
    pass


def test_a_state_is_read_by_sorted_key_and_comes_back_in_its_own_types():
    state = OrderedDict(z=Carry(1, None), a=Cache({2: 2, 10: Layers([3, 4])}))
    state["a"].note = "kept"
    assert list(named_leaves(state).items()) == [
        ("a.10.0", 3),
        ("a.10.1", 4),
        ("a.2", 2),
        ("z.h", 1),
    ]
    new = with_leaves(state, [10 * leaf for leaf in leaves(state)])
    assert new == OrderedDict(z=Carry(10, None), a={2: 20, 10: [30, 40]})
    assert (type(new["z"]), type(new["a"][10]), new["a"].note) == (Carry, Layers, "kept")
    assert leaves(state) == [3, 4, 2, 1]


def test_an_observation_keeps_the_order_of_its_keys():
    inner = spaces.Tuple([spaces.Discrete(9), spaces.Discrete(9)])
    space = spaces.Dict([("z", spaces.Discrete(9)), ("a", inner)])
    names = ["observation.z", "observation.a.0", "observation.a.1"]
    assert list(parts_of(space)) == names
    batch = stack(space, [{"a": (2, 3), "z": 1}])
    assert (list(batch), type(batch["a"])) == (["z", "a"], tuple)
    changed = edited(batch, {"observation.a.1": np.negative})
    assert list(changed) == ["z", "a"]
    reordered = dict(reversed(changed.items()))
    assert [part.item() for part in values_of(space, reordered).values()] == [1, 2, -3]


def test_other_users_of_optree_still_get_sorted_keys():
    assert optree.tree_leaves({"z": 1, "a": 2}) == [2, 1]
