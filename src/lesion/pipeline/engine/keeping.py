"""Gives finished training a new receipt, so that it outlasts a refactor or a rename."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from lesion.errors import LesionError
from lesion.files import NEWEST_FORMAT, write_json
from lesion.pipeline.engine import store
from lesion.pipeline.engine.graph import Graph
from lesion.pipeline.engine.launch.worker import prepare_process, recorder_for
from lesion.pipeline.engine.receipts import Kept, Receipt
from lesion.pipeline.engine.retraining import Retraining
from lesion.pipeline.engine.usage import MISSING, Used, changed_uses, is_plain_file
from lesion.pipeline.engine.workspace import Workspace
from lesion.pipeline.job import Job

# Modules that `rehearse` imports, but a training does not.
_NOT_TRAINING = (
    "lesion.pipeline.engine.graph",
    "lesion.pipeline.engine.keeping",
    "lesion.pipeline.engine.retraining",
    "lesion.pipeline.revalidation",
)


def rehearse(job: Job, source: Receipt, check: Callable[[Path], None]) -> Used:
    """Returns the code and files that a training job would use today, without training it.

    `check` is called with a copy of the folder of the finished run `source`. It should do a little
    of all that training does, and raise unless that run reproduces. This needs a fresh process.
    """
    prepare_process(job)
    recorder = recorder_for(job)
    with TemporaryDirectory() as scratch, recorder.recording(job.settings):
        folder = Path(scratch, "source")
        store.copy_out(source, folder)
        check(folder)
    if not job.settings["inputs"]:
        _refuse_moved_files(source, recorder.uses())
    # Later training episodes may use what these did not.
    files = [key for key in source.files if not key.endswith("/**")]
    recorder.add(source.used.without_lesion().code, files)
    used = recorder.uses()
    code = {key: digest for key, digest in used.code.items() if key not in _NOT_TRAINING}
    return used._replace(code=code)


def uses_today(job: Job, source: Receipt, code: list[str]) -> Used:
    """Returns what the finished run `source` used, and the modules in `code`, as they are today."""
    recorder = recorder_for(job)
    with recorder.recording(job.settings):
        pass  # this notes what the settings name
    recorder.add(code, [key for key in source.files if not key.endswith("/**")])
    if not job.settings["inputs"]:
        _refuse_moved_files(source, recorder.uses())
    return recorder.uses().without_lesion()


def _refuse_moved_files(source: Receipt, used: Used) -> None:
    """Raises if a data file has moved to where no job sees it, and could be edited unnoticed."""
    for key, digest in source.files.items():
        if digest == MISSING or not is_plain_file(key):
            continue
        if not Path(key).exists() and digest not in used.files.values():
            raise LesionError(
                f"its training read {key}, which is gone. Name its new place under `inputs`."
            )


def carry_over(graph: Graph, preset: str, kept: list[tuple[Job, Receipt, Used]]) -> None:
    """Gives each job in `kept` the files of its finished run, and a receipt with the code and files
    that `rehearse` found. Versions and device stay those of the training. A run's pilots go with
    it."""
    retraining = Retraining(graph, preset)
    pilots = {}
    for job, source, used in kept:
        for pilot, finished in retraining.pilots(job, source):
            if not graph.is_current(pilot):
                pilots[pilot.label] = pilot, finished, used
    store.add_all(preset, graph.hashes)
    for job, source, used in [*pilots.values(), *kept]:
        for earlier_job in graph.before(job):
            if earlier_job.rule == "split":
                write_json(Path(earlier_job.outputs["split"]), earlier_job.settings)
        earlier = source.kept or Kept(source=source.name, changed=[])
        changed = changed_uses(source.used, graph.hashes, job.import_path, training=True)
        note = Kept(source=earlier.source, changed=sorted({*earlier.changed, *changed}))
        changes = {**used._asdict(), "kept": note, "format": NEWEST_FORMAT}
        Workspace(job).restore(source.model_copy(update=changes))
