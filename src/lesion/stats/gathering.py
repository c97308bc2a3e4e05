"""Joins the runs' own tables into a study's."""

from typing import Any

import pyarrow as pa

from lesion.stats.measurements import Levels, swept_column
from lesion.study.sweeps import spell

Run = tuple[str, int]
"""An agent and a seed."""


def join_tables(tables: dict[Run, pa.Table]) -> pa.Table:
    parts = [
        table.add_column(0, "agent", pa.repeat(agent, len(table))).add_column(
            1, "run", pa.repeat(run, len(table))
        )
        for (agent, run), table in tables.items()
    ]
    return pa.concat_tables(parts, promote_options="default").combine_chunks()


def with_failures(episodes: pa.Table, seen_elsewhere: bool) -> pa.Table:
    """Many tasks set `is_success` only when true. If any episode has it, the others failed."""
    if not seen_elsewhere and episodes["success"].null_count == len(episodes):
        return episodes
    for name in ("success", "control_success"):
        place = episodes.column_names.index(name)
        episodes = episodes.set_column(place, name, episodes[name].fill_null(False))
    return episodes


def join_levels(levels: dict[Run, list[dict[str, Any]]]) -> Levels:
    """A level is n/a for an agent only if it is so in every run."""
    merged: dict[str, dict[tuple[str, str], dict[str, Any]]] = {}
    for (agent, _), entries in levels.items():
        for entry in entries:
            kept = merged.setdefault(agent, {}).setdefault((entry["name"], entry["level"]), entry)
            if entry["unavailable"] is None:
                kept["unavailable"] = None
    return {agent: list(entries.values()) for agent, entries in merged.items()}


def with_swept_columns(episodes: pa.Table, levels: Levels) -> pa.Table:
    """A column per swept setting: of numbers if all its values are, else of text."""
    swept = {
        entry["level"]: entry["swept"]
        for entries in levels.values()
        for entry in entries
        if entry["kind"] == "condition"
    }
    codes = episodes["level"].combine_chunks().dictionary_encode()
    for key in dict.fromkeys(key for values in swept.values() for key in values):
        values = [swept[level].get(key) for level in codes.dictionary.to_pylist()]
        if not all(value is None or type(value) in (int, float) for value in values):
            values = [None if value is None else spell(value) for value in values]
        episodes = episodes.append_column(swept_column(key), pa.array(values).take(codes.indices))
    return episodes
