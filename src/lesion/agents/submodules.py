"""The outputs of a torch module's submodules as sites, through torch's own forward hooks.

A site's value is batch first. An output of several tensors, such as an LSTM's, is flattened and
joined. A submodule that a step calls several times is a site for each call: `module.act:2`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from lesion.agents.base import like_leaf
from lesion.agents.hooks import StepHooks
from lesion.errors import LesionError
from lesion.tasks.trees import is_tensor, leaves, to_numpy, with_leaves

MODULE = "module."
Shape = tuple[int, ...]
Call = tuple[str, int]
"""A submodule's name, and which of a step's calls of it is meant, from 1."""
Shapes = dict[Call, set[tuple[Shape | None, ...]]]
"""For each call, the shapes that its output's leaves have had. None is no plain tensor."""


class _Part(NamedTuple):
    """One tensor in the output of a submodule."""

    leaf: int
    """Its place among the output's `leaves`."""
    axis: int | None
    """The axis of the batch; None where there is only ever one episode."""
    shape: Shape
    """The shape of one episode's values."""


@dataclass(frozen=True)
class Submodules:
    """The sites inside a torch `module`."""

    module: Any
    calls: dict[Call, tuple[str, list[_Part]]]
    """For each call that is a site: the site's name, and the tensors that make it up."""

    @classmethod
    def of(cls, module: Any, by_batch: dict[int, Shapes]) -> Self:
        """Finds the sites in what `noting_shapes` noted at two batch sizes, or at 1 alone. Outputs
        that change their shape from step to step, or do not grow with the batch, are no sites."""
        all_calls = next(iter(by_batch.values()))
        calls = {}
        for name, count in all_calls:
            noted = [shapes.get((name, count), set()) for shapes in by_batch.values()]
            if any(len(variants) != 1 for variants in noted):
                continue
            parts = []
            for leaf, shapes in enumerate(zip(*map(min, noted), strict=False)):
                if part := _describe_leaf(leaf, dict(zip(by_batch, shapes, strict=True))):
                    parts.append(part)
            called_again = (name, 2) in all_calls
            if parts:
                site = f"{MODULE}{name}:{count}" if called_again else f"{MODULE}{name}"
                calls[name, count] = site, parts
        return cls(module, calls)

    @property
    def shapes(self) -> dict[str, Shape]:
        """For each site, the shape of one episode's value."""
        return {site: _joined_shape(parts) for site, parts in self.calls.values()}

    @contextmanager
    def attached(self, hooks: StepHooks, batch: int) -> Iterator[None]:
        """For one step, passes the outputs of the sites that fire through `hooks`."""
        firing = {
            call: site_parts
            for call, site_parts in self.calls.items()
            if site_parts[0] in hooks.firing
        }

        def edit(call: Call, output: Any) -> Any:
            return _edited(output, *firing[call], hooks, batch) if call in firing else None

        with _forward_hooks(self.module, {name for name, _ in firing}, edit, Counter()):
            yield


@contextmanager
def noting_shapes(module: Any, calls: Counter[str]) -> Iterator[Shapes]:
    """Notes the shape of every submodule's output. Clear `calls` before each step."""
    shapes: Shapes = defaultdict(set)

    def note(call: Call, output: Any) -> None:
        plain = [x if is_tensor(x) and not x.is_nested else None for x in leaves(output)]
        shapes[call].add(tuple(None if x is None else tuple(x.shape) for x in plain))

    # TorchScript's modules take no hooks.
    names = [name for name, inner in module.named_modules() if name and not hasattr(inner, "_c")]
    with _forward_hooks(module, names, note, calls):
        yield shapes


@contextmanager
def _forward_hooks(
    module: Any, names: Iterable[str], fn: Callable[[Call, Any], Any], calls: Counter[str]
) -> Iterator[None]:
    """Meanwhile, passes each output of the named submodules to `fn`, which may return another.
    `calls` counts their calls."""

    def hook(name: str, _: Any, inputs: Any, output: Any) -> Any:
        calls[name] += 1
        return fn((name, calls[name]), output)

    with ExitStack() as stack:
        for name in names:
            stack.enter_context(
                module.get_submodule(name).register_forward_hook(partial(hook, name))
            )
        yield


def batch_axis(shapes: dict[int, Shape]) -> int | None:
    """The axis that is as long as the batch, given a shape at each of two batch sizes."""
    rank = min(map(len, shapes.values()))
    for axis in range(rank):
        if all(shape[axis] == batch for batch, shape in shapes.items()):
            return axis
    return None


def _describe_leaf(leaf: int, shapes: dict[int, Any]) -> _Part | None:
    """Describes a leaf from its shape at each batch size. None if it is no tensor with a batch."""
    if not all(shapes.values()):
        return None
    shape = shapes[max(shapes)]
    if list(shapes) == [1]:
        starts_with_batch = len(shape) > 1 and shape[0] == 1
        return _Part(leaf, None, shape[1:] if starts_with_batch else shape)
    axis = batch_axis(shapes)
    if axis is None:
        return None
    return _Part(leaf, axis, (shape[:axis] + shape[axis + 1 :]) or (1,))


def _joined_shape(parts: list[_Part]) -> Shape:
    return parts[0].shape if len(parts) == 1 else (sum(prod(part.shape) for part in parts),)


def _edited(output: Any, site: str, parts: list[_Part], hooks: StepHooks, batch: int) -> Any:
    """The output, after its parts have passed through the site's hooks as one [batch, …] array."""
    tensors = leaves(output)
    sizes = [prod(part.shape) for part in parts]
    axes = [(part.axis or 0) if batch > 1 else 0 for part in parts]
    moved = [np.moveaxis(to_numpy(tensors[p.leaf]), a, 0) for p, a in zip(parts, axes, strict=True)]
    if [array.size for array in moved] != [batch * size for size in sizes]:
        raise LesionError(f"the site {site} changes its shape during an episode; name another.")
    values = np.hstack([array.reshape(batch, -1) for array in moved])
    values = hooks(site, values.reshape(batch, *_joined_shape(parts))).reshape(batch, -1)
    pieces = np.split(values, np.cumsum(sizes)[:-1], axis=1)
    for part, axis, old, new in zip(parts, axes, moved, pieces, strict=True):
        restored = np.moveaxis(new.reshape(old.shape), 0, axis)
        tensors[part.leaf] = like_leaf(restored, tensors[part.leaf])
    return with_leaves(output, tensors)
