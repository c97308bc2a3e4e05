"""Joins a run's control and experiments, in the study's order."""

import pyarrow as pa
import pyarrow.compute as pc

from lesion.provenance.files import read_json, write_json
from lesion.provenance.tables import Groups, read_table, write_groups, write_table
from lesion.steps.context import Context


def run(job: Context) -> None:
    folders = job.each("played")
    order = {name: place for place, name in enumerate(["control", *job.settings["order"]])}
    parts = [Groups(folder / "episodes.parquet") for folder in folders.values()]
    keys = sorted(
        ((key, part) for part in parts for key in part.keys), key=lambda one: order[one[0][0]]
    )
    schema = pa.unify_schemas([part.schema for _, part in keys])
    write_groups(job.outputs["episodes"], schema, ((key, part.read(key)) for key, part in keys))

    measures = pa.concat_tables(read_table(one / "measures.parquet") for one in folders.values())
    places = pa.array([order[name] for name in measures["analysis"].to_pylist()], pa.int64())
    write_table(job.outputs["measures"], measures.take(pc.sort_indices(places)))

    notes = {name: read_json(folder / "levels.json") for name, folder in folders.items()}
    levels = [entry for note in notes.values() for entry in note["levels"]]
    joined = {
        "tells_success": any(note["tells_success"] for note in notes.values()),
        "levels": sorted(levels, key=lambda entry: order[entry["name"]]),
        "exhibits": {
            name: one for note in notes.values() for name, one in note["exhibits"].items()
        },
    }
    write_json(job.outputs["levels"], notes["control"] | joined)
