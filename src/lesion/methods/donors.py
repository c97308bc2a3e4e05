"""Chooses donors: the other episodes whose values are put in place of an episode's own."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from lesion import chance

NO_DONOR = -1


def draw_donors(
    groups: np.ndarray,
    keys: Sequence[np.ndarray],
    rule: Literal["same", "other", "cycle"],
    needed: np.ndarray | None = None,
) -> np.ndarray:
    """Draws a donor for each row. A row is never its own donor.

    Args:
        groups: [row], such as each episode's cue.
        keys: arrays [row] that identify each row, such as its seed. They fix the draws.
        rule: `same` draws uniformly from the row's group, and `other` from all other groups.
            `cycle` puts each group in a random circle and takes the next row, so that every row
            is a donor exactly once.
        needed: [row], the rows to draw for; by default all.

    Returns:
        [row]: the index of each row's donor, or NO_DONOR.
    """
    if needed is None:
        needed = np.ones(len(groups), bool)
    donors = np.full(len(groups), NO_DONOR)
    order = np.argsort(groups, kind="stable")
    starts = np.unique(groups[order], return_index=True)[1]
    for members in np.split(order, starts[1:]):
        if not needed[members].any():
            continue
        size = len(members)
        draw_keys: list[chance.Key] = ["donor", *(key[members] for key in keys)]
        if rule == "other" and size < len(groups):
            others = np.flatnonzero(groups != groups[members[0]])
            donors[members] = others[chance.integers(len(others), *draw_keys)]
        elif rule == "same" and size > 1:
            shifts = 1 + chance.integers(size - 1, *draw_keys)
            donors[members] = members[(np.arange(size) + shifts) % size]
        elif rule == "cycle" and size > 1:
            circle = members[np.argsort(chance.bits(*draw_keys), kind="stable")]
            donors[circle] = np.roll(circle, -1)
    return np.where(needed, donors, NO_DONOR)


def redraw_donors(
    rows: np.ndarray,
    available: np.ndarray,
    groups: np.ndarray,
    keys: np.ndarray,
    rule: Literal["same", "other"],
) -> np.ndarray:
    """Draws new donors for some rows, by the `rule` of `draw_donors`, from among the available.

    Args:
        rows: [drawn], the indices of the rows that need a new donor.
        available: [row], which rows can be donors, such as the episodes that are still running.
        groups, keys: [row], as in `draw_donors`.

    Returns:
        [drawn]: the index of each new donor, or NO_DONOR.
    """
    donors = np.full(len(rows), NO_DONOR)
    for group in np.unique(groups[rows]):
        pool = np.flatnonzero(available & ((groups == group) == (rule == "same")))
        drawing = groups[rows] == group
        if len(pool):
            places = chance.integers(len(pool), "donor", keys[rows[drawing]])
            places += pool[places] == rows[drawing]  # a row that drew itself takes the next
            donors[drawing] = pool[places % len(pool)]
    return np.where(donors == rows, NO_DONOR, donors)


def step_donors(episodes: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws a donor for each recorded step: the same step of another episode, so that a clock
    is alike in both. Failing that it is any step of another episode, or else the row itself.

    Takes `episodes` and `steps` [row]. Returns each donor's index [row], and whether it is of the
    same step [row].
    """
    donors = draw_donors(steps, (episodes, steps), "cycle")
    same_step = donors != NO_DONOR
    any_step = draw_donors(episodes, (episodes, steps), "other", needed=~same_step)
    donors = np.where(same_step, donors, any_step)
    return np.where(donors == NO_DONOR, np.arange(len(donors)), donors), same_step
