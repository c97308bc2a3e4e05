"""Finds the past inside an observation, by how observations move from one step to the next.

Wrappers that stack frames are many, and flattening or transposing may follow them. All of them
shift the frames by one place at each step and pad them at a reset, so that is what is looked for.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import prod

import numpy as np

from lesion import chance
from lesion.tasks.spaces import Observation, edited

_MOST_FRAMES = 256
_FEWEST_CHANGES = 4  # a value that changes less often may follow one other by coincidence
Samples = dict[str, list[np.ndarray]]
"""For each numeric part of the observation, a [step, …] array for each of a few episodes."""


@dataclass(frozen=True)
class Stack:
    """A frame stack: a part of an observation whose numbers have the `layout` [outer, frame,
    inner]."""

    layout: tuple[int, int, int]
    newest_first: bool
    padding: np.ndarray | None = None
    """The older frames at a reset, or None where they are copies of the first one."""

    def frames(self, values: np.ndarray) -> np.ndarray:
        """[batch, …] → [batch, outer, frame, inner], oldest first."""
        return values.reshape(len(values), *self.layout)[:, :, :: -1 if self.newest_first else 1]

    def joined(self, older: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The stacks in `values`, with `older` in place of all frames but the newest."""
        frames = np.concatenate([older, self.frames(values)[:, :, -1:]], axis=2)
        return frames[:, :, :: -1 if self.newest_first else 1].reshape(values.shape)

    def at_reset(self, values: np.ndarray) -> np.ndarray:
        """The older frames, had the episode just begun with the newest of `values`."""
        frames = self.frames(values)
        padding = frames[:, :, -1:] if self.padding is None else self.padding
        return np.broadcast_to(padding, frames[:, :, 1:].shape)


@dataclass(frozen=True)
class History:
    """What a task's observations keep of earlier ones."""

    stacks: dict[str, Stack] = field(default_factory=dict)
    """The frame stacks, by the name of the part that each is."""
    unreachable: str | None = None
    """Describes any past that the observation holds, but that no edit can single out."""

    def newest(self, observation: Observation) -> Observation:
        """The observation with each stack's older frames replaced as at a reset."""
        edits = {name: partial(_without_older_frames, stack) for name, stack in self.stacks.items()}
        return edited(observation, edits) if edits else observation


def find_history(samples: Samples, wrapper: str | None, counts: Collection[int]) -> History:
    """Finds the frame stacks in samples of random play. `wrapper` names a wrapper that is known to
    stack frames, and `counts` are the numbers of frames that the environment's attributes
    suggest."""
    # Each part that varies, with the stack that it may be, or None.
    candidates = {
        name: next(_possible_stacks(part), None) for name, part in samples.items() if _varies(part)
    }
    stacks = {name: stack for name, stack in candidates.items() if stack}
    if wrapper and not stacks:
        return History(unreachable=f"the frames of {wrapper} cannot be told apart in what is seen")
    if wrapper:  # it stacks every part alike, those that random play left alone too
        count = next(iter(stacks.values())).layout[1]
        for name in samples.keys() - candidates.keys():
            alike = (stack for stack in _possible_stacks(samples[name]) if stack.layout[1] == count)
            if stack := next(alike, None):
                stacks[name] = stack
    else:  # what falls or scrolls into an empty field shifts just as a stack does
        stacks = {
            name: stack
            for name, stack in stacks.items()
            if stack.layout[1] in counts or (stack.padding is None and _starts_vary(samples[name]))
        }
    unstacked = {name: part for name, part in samples.items() if name not in stacks}
    shifts = any(candidates.get(name) for name in unstacked)
    if shifts or (unstacked and _repeats_earlier_values(list(unstacked.values()))):
        return History(stacks, "part of the observation repeats values of the step before")
    return History(dict(sorted(stacks.items())))


def anything_varies(samples: Samples) -> bool:
    """Whether any part changes both in time and between episodes."""
    return any(map(_varies, samples.values()))


def _starts_vary(episodes: list[np.ndarray]) -> bool:
    return any((episode[0] != episodes[0][0]).any() for episode in episodes)


def _without_older_frames(stack: Stack, values: np.ndarray) -> np.ndarray:
    return stack.joined(stack.at_reset(values), values)


def _varies(episodes: list[np.ndarray]) -> bool:
    """Whether a part changes in time and differs between episodes. A one-hot clock shifts as a
    stack does, but is the same in all episodes and holds no past."""
    first = episodes[0]
    in_time = any((episode[1:] != episode[:-1]).any() for episode in episodes)
    return in_time and any(
        (episode[: len(first)] != first[: len(episode)]).any() for episode in episodes
    )


def _possible_stacks(episodes: list[np.ndarray]) -> Iterator[Stack]:
    """Every reading of the part as a stack that the episodes bear out, the most frames first."""
    shape = episodes[0].shape[1:]
    starts = np.stack([episode[0] for episode in episodes])
    size = prod(shape)
    for count in range(min(size, _MOST_FRAMES), 1, -1):
        for outer in sorted({size // count, *(prod(shape[:axis]) for axis in range(len(shape)))}):
            if size % (outer * count):
                continue
            for newest_first in (False, True):
                stack = Stack((outer, count, size // (outer * count)), newest_first)
                if not all(_shifts(stack.frames(episode)) for episode in episodes):
                    continue
                # A window of what lies ahead shifts too, but starts out full.
                frames = stack.frames(starts)
                if (frames == frames[:, :, -1:]).all():
                    yield stack
                elif (frames[:, :, :-1] == frames[:1, :, :1]).all():
                    yield Stack(stack.layout, newest_first, frames[:1, :, :-1].copy())


def _shifts(frames: np.ndarray) -> bool:
    """Whether each step's older frames are the newer frames of the step before."""
    return bool((frames[1:, :, :-1] == frames[:-1, :, 1:]).all())


def _repeats_earlier_values(parts: list[list[np.ndarray]]) -> bool:
    """Whether some number always equals what another was a step before, and starts as padding."""
    episodes = [  # each is [step, column], with all parts side by side
        np.hstack([part.reshape(len(part), -1) for part in episode], dtype=np.float32)
        for episode in zip(*parts, strict=True)
    ]
    starts = np.stack([episode[0] for episode in episodes])
    before = np.concatenate([episode[:-1] for episode in episodes])
    after = np.concatenate([episode[1:] for episode in episodes])
    changes = (before != after).sum(axis=0)
    # A randomly weighted sum of each column finds equal ones without comparing all pairs.
    weights = chance.uniform("history", np.arange(len(before))).astype(np.float32)
    sums_before = np.einsum("i,ij->j", weights, before).tolist()
    sums_after = np.einsum("i,ij->j", weights, after).tolist()
    by_sum = {sums_before[column]: column for column in np.flatnonzero(changes)}
    sources = {}
    for column in np.flatnonzero(changes):
        source = by_sum.get(sums_after[column])
        if source is None or not np.array_equal(after[:, column], before[:, source]):
            continue
        if np.ptp(starts[:, column]) == 0 or (starts[:, column] == starts[:, source]).all():
            sources[column] = source
    return any(
        _varies([episode[:, source] for episode in episodes])
        for column, source in sources.items()
        if source in sources or changes[column] >= _FEWEST_CHANGES * len(episodes)
    )
