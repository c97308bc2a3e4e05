"""The step that joins a run's tables."""

import pyarrow as pa
import pyarrow.compute as pc

from lesion.pipeline.job import Context
from lesion.pipeline.specs import CollectSpec
from lesion.results.records import JobLevels, RunLevels
from lesion.tables import Groups, read_table, write_groups, write_table


def collect(job: Context) -> None:
    """Joins the tables of a run's control and experiments, in the study's order."""
    folders = job.each("played")
    order = {name: place for place, name in enumerate(["control", *job.spec(CollectSpec).order])}

    files = [Groups(folder / "episodes.parquet") for folder in folders.values()]
    groups = [(key, file) for file in files for key in file.keys]
    groups.sort(key=lambda group: order[group[0][0]])  # a key is (condition, level)
    schema = pa.unify_schemas([file.schema for _, file in groups])
    write_groups(job.outputs["episodes"], schema, ((key, file.read(key)) for key, file in groups))

    tables = [read_table(folder / "measures.parquet") for folder in folders.values()]
    measures = pa.concat_tables(tables)
    places = pa.array([order[name] for name in measures["analysis"].to_pylist()], pa.int64())
    write_table(job.outputs["measures"], measures.take(pc.sort_indices(places)))

    records = [JobLevels.load(folder / "levels.json") for folder in folders.values()]
    run = RunLevels.load(folders["control"] / "levels.json")
    run.tells_success = any(record.tells_success for record in records)
    levels = [level for record in records for level in record.levels]
    run.levels = sorted(levels, key=lambda level: order[level.name])
    run.exhibits = {name: item for record in records for name, item in record.exhibits.items()}
    run.save(job.outputs["levels"])
