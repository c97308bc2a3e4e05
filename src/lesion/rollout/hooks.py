"""Hooks read or edit one site of an agent, in chosen episodes at chosen steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lesion.agents.base import Taps
from lesion.tasks.base import Frame

POLICY = "logits"
"""A site of every agent that gives logits."""
ARRIVAL = "arrival"
"""As the site `observation`, with its parts, but before a frame stack takes the observation in."""


@dataclass(frozen=True)
class Now:
    """One step of a batch."""

    step: int
    episodes: np.ndarray
    """Each row's place in the whole schedule."""
    active: np.ndarray
    frame: Frame
    legal: np.ndarray
    """The frame's mask, or else all true."""


Visit = Callable[[np.ndarray, np.ndarray, int], np.ndarray | None]
"""(values, episodes, step) → new values, or None to leave them. It gets the chosen rows only."""


@dataclass(frozen=True)
class Hook:
    site: str
    when: Callable[[Now], np.ndarray]
    """Which rows to visit."""
    visit: Visit


def taps_for(hooks: Sequence[Hook], now: Now) -> Taps:
    """The hooks that fire now, chained by site in their order."""
    firing: dict[str, list[tuple[Hook, np.ndarray]]] = {}
    for hook in hooks:
        rows = hook.when(now) & now.active
        if rows.any():
            firing.setdefault(hook.site, []).append((hook, rows))
    return {site: partial(_visit, chain, now) for site, chain in firing.items()}


def _visit(chain: list[tuple[Hook, np.ndarray]], now: Now, values: np.ndarray) -> np.ndarray:
    for hook, rows in chain:
        new = hook.visit(values[rows], now.episodes[rows], now.step)
        if new is not None:
            values[rows] = new
    return values
