"""Lists of values by dotted key, as an agent's `sweep` and `tune` give them."""

import re
from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Annotated, Any

from pydantic import BeforeValidator

from lesion.study.conditions import Point, spell
from lesion.study.fields import KeyMistake, as_list

MOST_POINTS = 256


def _lists(value: Any) -> Any:
    """Nested mappings stand for dotted keys, and one value for a list of it."""
    if not isinstance(value, dict):
        return value
    lists = {key: as_list(values) for key, values in _dotted(value).items()}
    for key, values in lists.items():
        if not values:
            raise KeyMistake((key,), "an empty list tries nothing.")
        if len(set(map(spell, values))) < len(values):
            raise KeyMistake((key,), "lists a value twice.")
    if (count := prod(map(len, lists.values()))) > MOST_POINTS:
        raise ValueError(f"its lists give {count:,} settings; the limit is {MOST_POINTS}.")
    return lists


def _dotted(nested: Mapping[str, Any]) -> Point:
    flat: Point = {}
    for key, value in nested.items():
        inner = _dotted(value) if isinstance(value, dict) and value else None
        flat |= {f"{key}.{k}": v for k, v in inner.items()} if inner else {key: value}
    return flat


Grid = Annotated[dict[str, list[Any]], BeforeValidator(_lists, json_schema_input_type=dict)]


def points(grid: Mapping[str, list[Any]]) -> list[Point]:
    """Every combination; the last list varies fastest. An empty grid has one, which is empty."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def with_point(settings: Mapping[str, Any], point: Point) -> dict[str, Any]:
    """A copy of nested settings, with each dotted key set."""
    changed = dict(settings)
    for key, value in point.items():
        first, _, rest = key.partition(".")
        inner = changed.get(first)
        changed[first] = (
            with_point(inner if isinstance(inner, dict) else {}, {rest: value}) if rest else value
        )
    return changed


def suffix(point: Point) -> str:
    """For a name, which can hold no dot: `-width-32-learning_rate-0p001`."""
    words = (f"-{key.rpartition('.')[2]}-{spell(value)}" for key, value in point.items())
    return "".join(re.sub(r"[^\w-]+", "_", word.replace(".", "p").rstrip("]}")) for word in words)
