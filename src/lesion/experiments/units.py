"""The `units` option of a condition, which confines an edit to some units of its site."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from lesion.agents.hooks import Hook
from lesion.errors import LesionError, Unavailable
from lesion.methods.units import by_unit, unit_count
from lesion.study.conditions import spell
from lesion.study.fields import as_list

UNITS = "units"
_RANGE = re.compile(r"(\d{1,6})(?:\s*:\s*(\d{1,6}))?")


def units_text(written: Any) -> str | list[str]:
    """Writes a list of units as one text, since any list would be a sweep. A list of such lists
    becomes a list of texts, and so stays a sweep."""
    if any(isinstance(item, list) for item in as_list(written)):
        return [str(units_text(item)) for item in written]
    return ",".join(map(spell, as_list(written)))


def parse_units(text: Any) -> np.ndarray:
    """Returns the sorted indices that a text such as `3`, `0:8` or `3, 5, 16:32` names."""
    units: list[int] = []
    for item in spell(text).split(","):
        match = _RANGE.fullmatch(item.strip())
        named = range(int(match[1]), int(match[2] or int(match[1]) + 1)) if match else None
        if not named:
            raise LesionError(f"should be indices from 0, like [3, 5] or '0:8', but is '{text}'.")
        units += named
    return np.unique(units)


def units_out_of_range(units: np.ndarray, site: str, shape: tuple[int, ...]) -> str | None:
    """Returns a message if a site of that shape lacks any of these units."""
    count = unit_count(shape)
    if units.max() < count:
        return None
    return f"the site {site} has the units 0 to {count - 1}, so no unit {units.max()}."


def confined(hook: Hook, units: np.ndarray) -> Hook:
    """Returns a hook that makes the same edit, but only in these units."""

    def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        if reason := units_out_of_range(units, hook.site, values.shape[1:]):
            raise Unavailable(reason)
        edited = values.copy()
        returned = hook.fn(edited, episodes, step)
        if returned is not None:
            edited[...] = returned
        result = by_unit(values.copy())
        result[:, units] = by_unit(edited)[:, units]
        return result.reshape(values.shape)

    return replace(hook, fn=hook_fn)
