"""Nested values, such as states, observations and their spaces, as optree's pytrees.

Dicts, tuples, lists and Gymnasium's Dict and Tuple spaces are nodes, and so are their subclasses.
None is a node with no leaves. Anything else, such as an array or a tensor, is a leaf.
"""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np
import optree
from gymnasium import spaces

Tree = Any
Path = tuple[Any, ...]
"""The keys and indices that lead from the root of a tree to one leaf."""

_NAMESPACE = "lesion"
_MAPPINGS = (dict, spaces.Dict)
_CONTAINERS = (*_MAPPINGS, tuple, list, spaces.Tuple)

# optree would sort a dict's keys, but an observation's must stay in the environment's order. The
# setting holds in our namespace alone, for as long as this stack is open.
_SETTINGS = ExitStack()
_SETTINGS.enter_context(optree.dict_insertion_ordered(True, namespace=_NAMESPACE))


def flatten(tree: Tree) -> tuple[list[Path], list[Any], optree.PyTreeSpec]:
    """The leaves' paths, the leaves and the structure, depth first, with keys in their order."""
    paths, leaf_values, structure = optree.tree_flatten_with_path(tree, namespace=_NAMESPACE)
    # optree takes a class that it has not been told of for a leaf, even a subclass of dict.
    for leaf in leaf_values:
        if isinstance(leaf, _CONTAINERS):
            _register(type(leaf))
            return flatten(tree)
    return paths, leaf_values, structure


def map_with_path(function: Callable[[Path, Any], Any], tree: Tree) -> Tree:
    """The tree with `function(path, leaf)` for each leaf. A space becomes a dict or a tuple."""
    paths, leaf_values, structure = flatten(tree)
    return structure.unflatten(map(function, paths, leaf_values))


def named_leaves(tree: Tree) -> dict[str, Any]:
    """The leaves by their dotted paths, in the order of `leaves`. A named tuple's go by field."""
    _, leaf_values, structure = flatten(tree)
    accessors = structure.accessors()
    return {".".join(map(_name, accessors[i])): leaf_values[i] for i in _sorted_order(structure)}


def leaves(tree: Tree) -> list[Any]:
    """The leaves, depth first, with a dict's sorted by key: an agent may build its state's dict in
    another order at each step."""
    _, leaf_values, structure = flatten(tree)
    return [leaf_values[i] for i in _sorted_order(structure)]


def with_leaves(like: Tree, new: Iterable[Any]) -> Tree:
    """A tree of the same structure and types, which holds `new` in the order of `leaves`."""
    structure = flatten(like)[2]
    by_index = dict(zip(_sorted_order(structure), new, strict=False))
    return structure.unflatten(by_index[i] for i in range(structure.num_leaves))


def is_tensor(leaf: Any) -> bool:
    """Whether it is a torch tensor. This does not import torch."""
    return "torch" in sys.modules and isinstance(leaf, sys.modules["torch"].Tensor)


def to_numpy(leaf: Any) -> np.ndarray:
    """Converts an array, or a tensor on any device, to a NumPy array."""
    if not is_tensor(leaf):
        return np.asarray(leaf)
    if "bfloat16" in str(leaf.dtype):  # NumPy has no such type
        leaf = leaf.float()
    return leaf.numpy(force=True)


@lru_cache  # accessors are slow, and a state has the same structure at every step
def _sorted_order(structure: optree.PyTreeSpec) -> list[int]:
    """The indices of the leaves, in the order that they have once all dicts' keys are sorted."""
    keys = [
        [str(step.entry) if isinstance(step, optree.MappingEntry) else step.entry for step in steps]
        for steps in structure.accessors()
    ]
    return sorted(range(len(keys)), key=keys.__getitem__)


def _name(step: optree.PyTreeEntry) -> str:
    return step.field if isinstance(step, optree.NamedTupleEntry) else str(step.entry)


def _register(kind: Any) -> None:
    """Makes a kind of container a node. The node's metadata is the container itself."""
    is_mapping = issubclass(kind, _MAPPINGS)

    def children(node: Any) -> Any:
        if is_mapping:
            return list(node.values()), node, list(node.keys())
        return list(node), node, range(len(node))

    def rebuild(node: Any, values: Iterable[Any]) -> Any:
        if not is_mapping:
            return tuple(values) if isinstance(node, spaces.Tuple) else kind(values)
        built = {} if isinstance(node, spaces.Dict) else copy(node)
        for key, value in zip(node.keys(), values, strict=True):
            built[key] = value
        return built

    step = optree.MappingEntry if is_mapping else optree.SequenceEntry
    optree.register_pytree_node(kind, children, rebuild, path_entry_type=step, namespace=_NAMESPACE)
