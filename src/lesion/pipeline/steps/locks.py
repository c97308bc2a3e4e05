"""The steps that fix what a test may use: the seed ranges, and each run's checkpoint.

A lock is the file that names a run's selected checkpoint, with its hash.
"""

from pathlib import Path

from lesion.files import file_hash, read_json, write_json
from lesion.pipeline.job import Context
from lesion.pipeline.specs import SelectSpec
from lesion.study.training import Selection
from lesion.training.selection import Lock, RunSummary, StudyLocks
from lesion.training.tuning import Pilot, Tuning


def write_split(job: Context) -> None:
    """Writes one range of episode seeds. The study's model has checked that they are disjoint."""
    write_json(job.outputs["split"], job.settings)


def hash_checkpoints(job: Context) -> None:
    """Records the SHA-256 of every checkpoint of a run, or of the files it is loaded from."""
    files = list(job.inputs.values())
    if "train_receipt" in job.inputs:  # which of these are checkpoints is found in validation
        files = list(map(Path, read_json(job.inputs["train_receipt"])["outputs"]))
    elif folder := job.inputs.get("run"):
        files = [
            folder / checkpoint.file
            for checkpoint in RunSummary.load(folder / "run.json").validation
        ]
    write_json(job.outputs["hashes"], {"sha256": {f.as_posix(): file_hash(f) for f in files}})


def select_checkpoint(job: Context) -> None:
    """Locks a run's checkpoint, seeing validation scores only."""
    hashes = read_json(job.inputs["hashes"])["sha256"]
    selection = job.spec(SelectSpec).selection
    if selection and "scores" in job.inputs:
        Lock.of_validation(RunSummary.load(job.inputs["scores"]), selection).save(
            job.outputs["lock"]
        )
    elif selection:
        tuning = read_tuning(job, selection)
        Lock.of_training(job.inputs["run"], hashes, selection, tuning).save(job.outputs["lock"])
    else:
        Lock.of_files(hashes).save(job.outputs["lock"])


def read_tuning(job: Context, selection: Selection | None) -> Tuning | None:
    """Returns what the job's pilots picked, or None if it has no pilots."""
    pilots = [Pilot.load(path) for path in job.each("pilot").values()]
    if not pilots:
        return None
    return Tuning.of(pilots, selection.by if selection else [])


def gather_locks(job: Context) -> None:
    """Puts the locks of a study's runs in one file."""
    agents: dict[str, dict[str, Lock]] = {}
    for name, path in job.each("lock").items():
        agent, seed = name.split("/")
        agents.setdefault(agent, {})[seed] = Lock.load(path)
    StudyLocks(agents=agents).save(job.outputs["selection"])
