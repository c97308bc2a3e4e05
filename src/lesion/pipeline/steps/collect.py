"""The step that joins a run's tables."""

import pyarrow as pa
import pyarrow.compute as pc

from lesion.pipeline.job import Context
from lesion.pipeline.specs import CollectSpec
from lesion.results.records import JobLevels, RunLevels
from lesion.tables import Groups, read_table, write_groups, write_table


def collect(job: Context) -> None:
    """Joins a run's control and experiments, in the study's order."""
    folders = job.each("played")
    order = {name: place for place, name in enumerate(["control", *job.spec(CollectSpec).order])}
    parts = [Groups(folder / "episodes.parquet") for folder in folders.values()]
    keys = [(key, part) for part in parts for key in part.keys]
    keys.sort(key=lambda one: order[one[0][0]])
    schema = pa.unify_schemas([part.schema for _, part in keys])
    write_groups(job.outputs["episodes"], schema, ((key, part.read(key)) for key, part in keys))

    measures = pa.concat_tables(read_table(one / "measures.parquet") for one in folders.values())
    places = pa.array([order[name] for name in measures["analysis"].to_pylist()], pa.int64())
    write_table(job.outputs["measures"], measures.take(pc.sort_indices(places)))

    notes = [JobLevels.load(folder / "levels.json") for folder in folders.values()]
    run = RunLevels.load(folders["control"] / "levels.json")
    run.tells_success = any(note.tells_success for note in notes)
    run.levels = sorted((e for note in notes for e in note.levels), key=lambda e: order[e.name])
    run.exhibits = {name: one for note in notes for name, one in note.exhibits.items()}
    run.save(job.outputs["levels"])
