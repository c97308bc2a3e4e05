"""Joins the runs' own tables into a study's, one level of one agent at a time."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc

from lesion.results.records import ExperimentRecord, JobLevels, LevelRecord, Levels
from lesion.stats.measurements import Measurements, swept_column
from lesion.study.conditions import Point, spell
from lesion.tables import Groups, Key, read_table, write_groups

Run = tuple[str, int]
"""An agent and a seed."""


@contextmanager
def joined(
    folders: Mapping[Run, Path],
    experiments: Mapping[str, ExperimentRecord],
    tells_success: Collection[str],
    random_returns: Mapping[str, float],
) -> Iterator[Measurements]:
    """Yields the measurements in these folders, of which one job wrote each."""
    records = {run: JobLevels.load(folder / "levels.json") for run, folder in folders.items()}
    levels = join_levels({run: record.levels for run, record in records.items()})
    episodes = {run: Groups(folder / "episodes.parquet") for run, folder in folders.items()}
    measures = join_tables({run: read_table(f / "measures.parquet") for run, f in folders.items()})
    with TemporaryDirectory(prefix="lesion-") as scratch:
        path = Path(scratch, "episodes.parquet")
        join_episodes(path, episodes, levels, tells_success)
        yield Measurements(Groups(path), measures, levels, experiments, None, random_returns)


def join_tables(tables: dict[Run, pa.Table]) -> pa.Table:
    """Returns the runs' tables as one, with the columns `agent` and `run` first."""
    parts = []
    for (agent, run), table in tables.items():
        named = table.add_column(0, "agent", pa.repeat(agent, len(table)))
        parts.append(named.add_column(1, "run", pa.repeat(run, len(table))))
    return pa.concat_tables(parts, promote_options="default").combine_chunks()


def join_levels(levels: dict[Run, list[LevelRecord]]) -> Levels:
    """Merges the runs' levels by agent. A level is n/a only if it is so in every run."""
    merged: dict[str, dict[tuple[str, str], LevelRecord]] = {}
    for (agent, _), entries in levels.items():
        for entry in entries:
            kept = merged.setdefault(agent, {}).setdefault((entry.name, entry.level), entry)
            if entry.unavailable is None:
                kept.unavailable = None
            if entry.unpaired:
                kept.unpaired = True
    return {agent: list(entries.values()) for agent, entries in merged.items()}


def join_episodes(
    path: Path, runs: dict[Run, Groups], levels: Levels, tells_success: Collection[str]
) -> None:
    """Writes the study's `episodes.parquet`. `tells_success` names the agents in whose environment
    any episode gave info['is_success']."""
    played = [
        (agent, entry)
        for agent, entries in levels.items()
        for entry in entries
        if entry.kind == "condition" and not entry.unavailable
    ]
    swept = _swept_columns([entry.swept for _, entry in played])

    def groups() -> Iterator[tuple[Key, pa.Table]]:
        for i, (agent, entry) in enumerate(played):
            key = (entry.name, entry.level)
            having = [run for run in runs if run[0] == agent and key in runs[run].keys]
            rows = join_tables({run: runs[run].read(key) for run in having})
            for name, values in swept.items():
                rows = rows.append_column(name, pa.repeat(values[i], len(rows)))
            if agent in tells_success:
                rows = _with_failures(rows)
            yield (agent, *key), rows

    schema = join_tables({run: file.schema.empty_table() for run, file in runs.items()}).schema
    fields = [*schema, *((name, values.type) for name, values in swept.items())]
    write_groups(path, pa.schema(fields), groups())


def _with_failures(rows: pa.Table) -> pa.Table:
    """Fills in a missing success as false, since many tasks set `is_success` only when true."""
    for name in ("success", "control_success"):
        played = rows[name.replace("success", "return")].is_valid()
        filled = pc.if_else(played, rows[name].fill_null(False), None)
        rows = rows.set_column(rows.column_names.index(name), name, filled)
    return rows


def _swept_columns(levels: list[Point]) -> dict[str, pa.Array]:
    """Returns each swept setting's value at each level: as numbers if all are, else as text."""
    columns = {}
    for key in dict.fromkeys(key for swept in levels for key in swept):
        values = [swept.get(key) for swept in levels]
        if not all(value is None or type(value) in (int, float) for value in values):
            values = [None if value is None else spell(value) for value in values]
        columns[swept_column(key)] = pa.array(values)
    return columns
