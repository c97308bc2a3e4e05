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

from lesion.agents.base import is_tensor, like_leaf, to_numpy
from lesion.agents.hooks import StepHooks
from lesion.errors import LesionError
from lesion.tasks.trees import leaves, with_leaves

MODULE = "module."
Shape = tuple[int, ...]
Call = tuple[str, int]
"""A submodule's name, and which of a step's calls of it is meant, from 1."""
Shapes = dict[Call, set[tuple[Shape | None, ...]]]
"""For each call, the shapes that its output's leaves have had. None is no plain tensor."""


class _Part(NamedTuple):
    leaf: int
    axis: int | None
    """That of the batch; None where there is only ever one episode."""
    shape: Shape
    """Of one episode."""


@dataclass(frozen=True)
class Submodules:
    """Where each site of a `module` has its batch."""

    module: Any
    calls: dict[Call, tuple[str, list[_Part]]]

    @classmethod
    def of(cls, module: Any, by_batch: dict[int, Shapes]) -> Self:
        """From what `noting_shapes` found at two batch sizes, or at 1 alone. Outputs that change
        their shape from step to step, or do not grow with the batch, are no sites."""
        first, calls = next(iter(by_batch.values())), {}
        for name, count in first:
            seen = {batch: shapes.get((name, count), set()) for batch, shapes in by_batch.items()}
            if all(len(one) == 1 for one in seen.values()):
                by_leaf = enumerate(zip(*(min(one) for one in seen.values()), strict=False))
                parts = [_part(leaf, dict(zip(seen, own, strict=True))) for leaf, own in by_leaf]
                site = MODULE + name + f":{count}" * ((name, 2) in first)
                calls[name, count] = site, [part for part in parts if part]
        return cls(module, {call: found for call, found in calls.items() if found[1]})

    @property
    def shapes(self) -> dict[str, Shape]:
        """By site, that of one episode's value."""
        return {site: _joined_shape(parts) for site, parts in self.calls.values()}

    @contextmanager
    def attached(self, hooks: StepHooks, batch: int) -> Iterator[None]:
        """For one step, passes the outputs of the sites that fire through `hooks`."""
        firing = {call: found for call, found in self.calls.items() if found[0] in hooks.firing}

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
    names = [name for name, one in module.named_modules() if name and not hasattr(one, "_c")]
    with _forward_hooks(module, names, note, calls):
        yield shapes


@contextmanager
def _forward_hooks(
    module: Any, names: Iterable[str], fn: Callable[[Call, Any], Any], calls: Counter[str]
) -> Iterator[None]:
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
    return next((a for a in range(rank) if all(s[a] == n for n, s in shapes.items())), None)


def _part(leaf: int, shapes: dict[int, Any]) -> _Part | None:
    if not all(shapes.values()):
        return None
    shape = shapes[max(shapes)]
    if list(shapes) == [1]:
        return _Part(leaf, None, shape[1:] if shape[0] == 1 and shape[1:] else shape)
    axis = batch_axis(shapes)
    return None if axis is None else _Part(leaf, axis, shape[:axis] + shape[axis + 1 :] or (1,))


def _joined_shape(parts: list[_Part]) -> Shape:
    return parts[0].shape if len(parts) == 1 else (sum(prod(part.shape) for part in parts),)


def _edited(output: Any, site: str, parts: list[_Part], hooks: StepHooks, batch: int) -> Any:
    tensors, sizes = leaves(output), [prod(part.shape) for part in parts]
    axes = [part.axis or 0 if batch > 1 else 0 for part in parts]
    moved = [np.moveaxis(to_numpy(tensors[p.leaf]), a, 0) for p, a in zip(parts, axes, strict=True)]
    if [one.size for one in moved] != [batch * size for size in sizes]:
        raise LesionError(f"the site {site} changes its shape during an episode; name another.")
    values = np.hstack([one.reshape(batch, -1) for one in moved])
    values = hooks(site, values.reshape(batch, *_joined_shape(parts))).reshape(batch, -1)
    pieces = np.split(values, np.cumsum(sizes)[:-1], axis=1)
    for part, axis, old, new in zip(parts, axes, moved, pieces, strict=True):
        restored = np.moveaxis(new.reshape(old.shape), 0, axis)
        tensors[part.leaf] = like_leaf(restored, tensors[part.leaf])
    return with_leaves(output, tensors)
