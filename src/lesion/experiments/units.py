"""The units of a site, and edits that are confined to some of them.

A unit is an index on the first axis of a site that is longer than 1: a number of a state or of a
layer's output, and a whole channel of a feature map.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from lesion.agents.hooks import Hook
from lesion.errors import LesionError, Unavailable
from lesion.study.conditions import spell
from lesion.study.fields import as_list

UNITS = "units"
_RANGE = re.compile(r"(\d{1,6})(?:\s*:\s*(\d{1,6}))?")


def unit_count(shape: tuple[int, ...]) -> int:
    """For one episode's value of that shape."""
    return next((size for size in shape if size > 1), 1)


def by_unit(values: np.ndarray) -> np.ndarray:
    """[row, …] → [row, unit, the unit's numbers]"""
    return values.reshape(len(values), unit_count(values.shape[1:]), -1)


def units_text(written: Any) -> str | list[str]:
    """A list of units as one text, since any list is a sweep; a list of such lists stays one."""
    if any(isinstance(one, list) for one in as_list(written)):
        return [str(units_text(one)) for one in written]
    return ",".join(map(spell, as_list(written)))


def parse_units(text: Any) -> np.ndarray:
    """From `3`, `0:8` or `3, 5, 16:32`."""
    found = [_RANGE.fullmatch(one.strip()) for one in spell(text).split(",")]
    ranges = [range(int(m[1]), int(m[2] or int(m[1]) + 1)) if m else () for m in found]
    if not all(ranges):
        raise LesionError(f"should be indices from 0, like [3, 5] or '0:8', but is '{text}'.")
    return np.unique(np.concatenate(ranges))


def beyond(units: np.ndarray, site: str, shape: tuple[int, ...]) -> str | None:
    """Why the site cannot take these units, if it cannot."""
    if units.max() < (count := unit_count(shape)):
        return None
    return f"the site {site} has the units 0 to {count - 1}, so no unit {units.max()}."


def confined(hook: Hook, units: np.ndarray) -> Hook:
    """The hook, of whose edit only that of these units is kept."""

    def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        if reason := beyond(units, hook.site, values.shape[1:]):
            raise Unavailable(reason)
        edited, result = values.copy(), by_unit(values.copy())
        if (after := hook.fn(edited, episodes, step)) is not None:
            edited[...] = after
        result[:, units] = by_unit(edited)[:, units]
        return result.reshape(values.shape)

    return replace(hook, fn=hook_fn)
