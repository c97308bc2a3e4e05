"""Lists of values by dotted key, as an agent's `sweep` and `tune` give them.

A point is one combination of those values, with one for each key.
"""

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
    """Validates a grid. Nested mappings stand for dotted keys, and a single value for a list of
    one."""
    if not isinstance(value, dict):
        return value
    lists = {key: as_list(values) for key, values in dotted(value).items()}
    for key, values in lists.items():
        if not values:
            raise KeyMistake((key,), "an empty list tries nothing.")
        if len(set(map(spell, values))) < len(values):
            raise KeyMistake((key,), "lists a value twice.")
    if (count := prod(map(len, lists.values()))) > MOST_POINTS:
        raise ValueError(f"its lists give {count:,} settings; the limit is {MOST_POINTS}.")
    return lists


def dotted(nested: Mapping[str, Any]) -> Point:
    """Flattens nested mappings, so that `{a: {b: 1}}` becomes `{"a.b": 1}`."""
    flat: Point = {}
    for key, value in nested.items():
        if isinstance(value, dict) and value:
            flat |= {f"{key}.{inner}": item for inner, item in dotted(value).items()}
        else:
            flat[key] = value
    return flat


Grid = Annotated[dict[str, list[Any]], BeforeValidator(_lists, json_schema_input_type=dict)]


def points(grid: Mapping[str, list[Any]]) -> list[Point]:
    """Returns every combination, with the last list varying fastest. An empty grid has one, which
    is empty."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def with_point(settings: Mapping[str, Any], point: Point) -> dict[str, Any]:
    """Returns a copy of nested settings, in which each of the point's dotted keys is set."""
    changed = dict(settings)
    for key, value in point.items():
        first, _, rest = key.partition(".")
        if rest:
            inner = changed.get(first)
            changed[first] = with_point(inner if isinstance(inner, dict) else {}, {rest: value})
        else:
            changed[first] = value
    return changed


def suffix(point: Point) -> str:
    """Spells a point for the end of a name, which can hold no dot:
    `-width-32-learning_rate-0p001`."""
    words = (f"-{key.rpartition('.')[2]}-{spell(value)}" for key, value in point.items())
    return "".join(re.sub(r"[^\w-]+", "_", word.replace(".", "p").rstrip("]}")) for word in words)
