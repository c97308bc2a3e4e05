"""Reads the pickles of Stable-Baselines3 without running them.

A pickle is a program, which imports and calls what it names. Here each name gets an inert
stand-in that only notes its arguments and its state. `rebuilt` then makes arrays and spaces of
those notes, through their ordinary constructors. No callable of any library is ever handed to the
pickle, so it has none to misuse.
"""

import importlib
import io
import pickle
import re
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces

from lesion.errors import LesionError

GIVE_TRUST = (
    "If you trust it, give trust: true (for lesion examine, --trust; in Python, trust=True)."
)
_MODULES_OF_CLASSES = re.compile(
    r"(stable_baselines3|sb3_contrib)(\.[a-z]\w*)+\.policies"
    r"|stable_baselines3\.common\.torch_layers"
    r"|torch\.nn\.modules\.(activation|linear)"
)


class Untrusted(LesionError):
    """A pickle names something that is not known to be harmless."""

    def __init__(self, kind: type["StandIn"]) -> None:
        name = f"{kind.module}.{kind.name}"
        if kind.module.startswith("cloudpickle"):
            name = "a function or class that was saved whole"
        super().__init__(f"needs {name}, and loading that could run any code. {GIVE_TRUST}")


class StandIn:
    """A subclass stands for a name in a pickle, and an instance for the result of calling it."""

    module: ClassVar[str]
    name: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> Self:
        self = super().__new__(cls)
        self.arguments = arguments
        return self

    def __call__(self, *arguments: Any) -> Self:
        return type(self)(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def _ignore(self, *_: Any) -> None:
        """Drops the items of a container that is not rebuilt, such as a deque."""

    __setitem__ = append = extend = add = _ignore


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        if name == "_reconstructor":  # how the oldest protocols make an instance
            return lambda kind, *_: kind()
        return type("StandIn", (StandIn,), {"module": module, "name": name})


def read_inert(content: bytes) -> Any:
    """The pickle's plain data, with a `StandIn` for all else."""
    return _InertUnpickler(io.BytesIO(content)).load()


def rebuilt(value: Any, classes: bool = True) -> Any:
    """Converts what `read_inert` gave to real arrays, spaces and classes. Raises Untrusted for any
    other object. Without `classes`, their names are checked but nothing is imported."""
    if isinstance(value, dict):
        return {key: rebuilt(item, classes) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(rebuilt(item, classes) for item in value)
    if isinstance(value, StandIn):
        return _instance(value)
    if isinstance(value, type) and issubclass(value, StandIn):
        if not (_MODULES_OF_CLASSES.fullmatch(value.module) and value.name.isidentifier()):
            raise Untrusted(value)
        return _import_class(value) if classes else value
    return value


def _import_class(kind: type[StandIn]) -> type:
    """Imports the class. It must be defined in an allowed module, and not just imported there."""
    found = getattr(importlib.import_module(kind.module), kind.name)
    if not (isinstance(found, type) and _MODULES_OF_CLASSES.fullmatch(found.__module__)):
        raise Untrusted(kind)
    return found


def _instance(call: StandIn) -> Any:
    """The real array or space that the noted call would have made."""
    library = call.module.partition(".")[0].replace("gymnasium", "gym")
    if builder := _BUILDERS.get((library, call.name)):
        return builder(call)
    raise Untrusted(type(call))


def _dtype(call: StandIn) -> np.dtype[Any]:
    """Rebuilds a dtype, and refuses all but those of numbers: the bytes of an array of objects
    would be taken for addresses."""
    dtype = np.dtype(str(call.arguments[0]))
    if dtype.kind not in "biuf":
        raise Untrusted(type(call))
    return dtype.newbyteorder(call.state[1])


def _array(content: Any, dtype: Any, shape: Any, order: str = "C", axes: Any = None) -> np.ndarray:
    """Rebuilds an array from its pickled bytes and the stand-in for its dtype."""
    flat = np.frombuffer(rebuilt(content), _dtype(dtype)).copy()
    if axes:
        return flat.reshape(shape).transpose(axes)
    return flat.reshape(shape, order="F" if order == "F" else "C")


def _reconstructed_array(call: StandIn) -> np.ndarray:
    _, shape, dtype, fortran, content = call.state
    return _array(content, dtype, shape, "F" if fortran else "C")


def _fields(call: StandIn, *names: str) -> dict[str, Any]:
    """Rebuilds those named attributes that it has. A space's generator is never among them."""
    return {name: rebuilt(call.state[name]) for name in names if name in call.state}


_BUILDERS: dict[tuple[str, str], Callable[[StandIn], Any]] = {
    ("_codecs", "encode"): lambda call: call.arguments[0].encode("latin1"),
    ("numpy", "dtype"): _dtype,
    ("numpy", "scalar"): lambda call: _array(call.arguments[1], call.arguments[0], ())[()],
    ("numpy", "_frombuffer"): lambda call: _array(*call.arguments),
    ("numpy", "_reconstruct"): _reconstructed_array,
    ("gym", "Box"): lambda call: spaces.Box(**_fields(call, "low", "high", "dtype")),
    ("gym", "Discrete"): lambda call: spaces.Discrete(**_fields(call, "n", "start")),
    ("gym", "MultiBinary"): lambda call: spaces.MultiBinary(**_fields(call, "n")),
    ("gym", "MultiDiscrete"): lambda call: spaces.MultiDiscrete(**_fields(call, "nvec", "start")),
    # As pairs, since Gymnasium sorts a dict's keys, and a policy joins the parts in their order.
    ("gym", "Dict"): lambda call: spaces.Dict(list(rebuilt(call.state["spaces"]).items())),
}


class _TrustingUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(("numpy.random", "gym.utils.seeding")):
            return StandIn  # the pickle of a space's generator changes with NumPy's version
        if module.startswith("gym.spaces"):  # Gymnasium's spaces read the state of gym's
            return getattr(spaces, name)
        return super().find_class(module, name)


def read_trusted(content: bytes) -> Any:
    """As `pickle.loads`, also for what was written with `gym`, which need not be installed."""
    return _TrustingUnpickler(io.BytesIO(content)).load()
