"""Expands a condition into its levels: one for each combination of its lists."""

import json
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from lesion.errors import SettingError
from lesion.study.conditions import Condition
from lesion.study.fields import as_list

MAX_LEVELS = 1000


@dataclass(frozen=True)
class Level:
    own: dict[str, Any]
    """The timing and the intervention's options, one value each."""
    task: dict[str, Any]
    swept: dict[str, Any]
    """The settings above that come from a list."""

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that a claim's `where` can name."""
        return {**self.own, **self.task, **self.swept}

    @property
    def options(self) -> dict[str, Any]:
        return {key: value for key, value in self.own.items() if key not in ("at", "every")}


def levels(condition: Condition) -> list[Level]:
    timing = {key: value for key in ("at", "every") if (value := getattr(condition, key))}
    own = {key: value if len(value) > 1 else value[0] for key, value in timing.items()}
    own |= condition.model_extra or {}
    axes: dict[tuple[str, ...], Any] = {(key,): value for key, value in own.items()}
    axes |= {("task", key): value for key, value in condition.task.items()}
    _check_axes(axes)
    found = []
    for values in product(*map(as_list, axes.values())):
        chosen = dict(zip(axes, values, strict=True))
        swept = {
            ".".join(keys) if keys[-1] in own else keys[-1]: value
            for keys, value in chosen.items()
            if isinstance(axes[keys], list)
        }
        task = {key: chosen["task", key] for key in condition.task}
        found.append(Level({key: chosen[key,] for key in own}, task, swept))
    return found


def spell(value: Any) -> str:
    """A setting as text, the same for 1 and 1.0, and for '50 %' and '50%'."""
    if isinstance(value, str):
        return value.replace(" %", "%")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value)


def label(swept: dict[str, Any]) -> str:
    """The `level` column of the result tables."""
    return ", ".join(f"{key}={spell(value)}" for key, value in swept.items())


def matches(settings: dict[str, Any], where: dict[str, Any]) -> bool:
    return all(
        key in settings and spell(settings[key]) in map(spell, as_list(wanted))
        for key, wanted in where.items()
    )


def _check_axes(axes: dict[tuple[str, ...], Any]) -> None:
    for keys, value in axes.items():
        if value == []:
            raise SettingError(keys, "an empty list sweeps over nothing.")
        if len({spell(item) for item in as_list(value)}) < len(as_list(value)):
            raise SettingError(keys, "lists a value twice.")
    count = prod(len(as_list(value)) for value in axes.values())
    if count > MAX_LEVELS:
        raise SettingError((), f"its lists give {count:,} levels; the limit is {MAX_LEVELS:,}.")
