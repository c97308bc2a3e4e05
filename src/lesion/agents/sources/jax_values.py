"""JAX's arrays, keys and pytrees, as a user's policy holds them. This never imports JAX: if the
user has not, there are none."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from lesion import chance


def is_array(value: Any) -> bool:
    """Whether it is an array of JAX."""
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


def is_from_jax(value: Any) -> bool:
    """Whether it is a module of JAX, or one of its objects, such as a jitted function."""
    module = value.__name__ if isinstance(value, ModuleType) else str(type(value).__module__)
    return module.partition(".")[0] in ("jax", "jaxlib")


def is_key(value: Any) -> bool:
    """Whether it holds PRNG keys: typed ones, or the pairs of uint32 that `PRNGKey` gives."""
    if not is_array(value):
        return False
    return _is_typed_key(value) or (value.dtype == np.uint32 and value.shape[-1:] == (2,))


def flatten(tree: Any) -> tuple[dict[str, Any], Callable[[list[Any]], Any]]:
    """The leaves by their dotted paths, and the function that puts others in their places."""
    tree_util = sys.modules["jax"].tree_util
    pairs, structure = tree_util.tree_flatten_with_path(tree)
    names = (tree_util.keystr(path, simple=True, separator=".") for path, _ in pairs)
    return dict(zip(names, (leaf for _, leaf in pairs), strict=True)), structure.unflatten


def to_numpy(array: Any) -> np.ndarray:
    """Its numbers; for typed keys, their words. A type that NumPy lacks becomes float32."""
    values = np.asarray(
        sys.modules["jax"].random.key_data(array) if _is_typed_key(array) else array
    )
    return values.astype(np.float32) if values.dtype.kind == "V" else values


def from_numpy(values: np.ndarray, like: Any) -> Any:
    """The inverse of `to_numpy`, for an array of the kind of `like`."""
    jax = sys.modules["jax"]
    if _is_typed_key(like):
        return jax.random.wrap_key_data(jax.device_put(values), impl=jax.random.key_impl(like))
    return jax.device_put(values.astype(like.dtype) if like.dtype.kind == "V" else values)


class HeldKey:
    """A key that a policy keeps as an attribute, as a generator with torch's methods."""

    def __init__(self, policy: Any, name: str) -> None:
        self._policy, self._name = policy, name

    def manual_seed(self, seed: int) -> None:
        key = self.get_state()
        words = chance.generator("key", seed).integers(2**32, size=to_numpy(key).shape)
        self.set_state(from_numpy(words.astype(np.uint32), key))

    def get_state(self) -> Any:
        return getattr(self._policy, self._name)

    def set_state(self, key: Any) -> None:
        setattr(self._policy, self._name, key)


def _is_typed_key(array: Any) -> bool:
    jax = sys.modules["jax"]
    return bool(jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key))
