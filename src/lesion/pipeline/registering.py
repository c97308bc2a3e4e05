"""Works out the entry that `lesion register` adds: the task's code, and the test seeds seen.

An entry freezes a study's claims and task before the test. Its terms are what it holds for one
preset.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lesion.files import read_json
from lesion.parts import extend_import_path
from lesion.pipeline import dvc
from lesion.pipeline.engine import UsageRecorder, Used, run_pinned
from lesion.pipeline.random_play import play_randomly
from lesion.pipeline.registration import Entry, Registration
from lesion.pipeline.tested import studies_on_record, tested_seeds
from lesion.study.config import study_files
from lesion.study.file import StudyFile
from lesion.study.model import Study
from lesion.study.task import Seeds
from lesion.tasks.make import make_task

_EPISODES, _STEPS = 4, 200  # of random play, to see which code and files the task uses


def is_as_registered(file: StudyFile, registration: Registration) -> bool:
    """Whether the study and its task's code are as the last entry froze them."""
    if not registration.entries:
        return False
    last = registration.entries[-1]
    now = Entry.of(file, last.task_code or Used({}, {}), played=[])
    ignored = {"presets": {"__all__": {"had_results"}}}
    is_same = now.model_dump(exclude=ignored) == last.model_dump(exclude=ignored)
    return is_same and not last.changed_code(file.import_path)


def new_entry(file: StudyFile, registration: Registration) -> Entry:
    """Returns the entry that freezes the study as it stands. Call `start_pinned` first."""
    first_terms = registration.entries[0].presets if registration.entries else {}
    test_splits = {preset: study.splits.test for preset, study in file.presets.items()}
    test_splits |= {preset: terms.test for preset, terms in first_terms.items()}
    played = [*_seeds_on_record(file), *_seeds_shown_by_results(file.name, test_splits)]
    for preset, terms in first_terms.items():
        if terms.had_results and preset != "smoke":
            played.append(terms.test)
    studies = [study.model_dump(exclude_unset=True) for study in file.presets.values()]
    return Entry.of(file, run_pinned(_task_code, studies, file.import_path), played)


def _seeds_on_record(file: StudyFile) -> Iterator[Seeds]:
    """Yields the tested seeds of this study, and of any study that may be this one under another
    name: one whose file is gone, or one that has the same task and one of the same agents."""
    paths = study_files()
    for name in studies_on_record():
        if name not in paths or _pairings(StudyFile(paths[name])) & _pairings(file):
            yield from tested_seeds(name)


def _pairings(file: StudyFile) -> set[tuple[str, str]]:
    """Returns each pair of a task and an agent that meet in the study, under any preset."""
    return {
        (subject.task.id, repr(subject.agent))
        for study in file.presets.values()
        for subject in study.subjects().values()
    }


def _seeds_shown_by_results(study: str, test_splits: Mapping[str, Seeds]) -> Iterator[Seeds]:
    """Yields the test seeds of results that may have left no record: results on disk, and those of
    which git holds the summary or the hashes. The latter are taken to have used `test_splits`."""
    for preset in test_splits.keys() - {"smoke"}:
        folder = Path("results", preset, study)
        summary = Path("reports", preset, "summary.csv")
        is_in_summary = summary.exists() and f"\n{study}," in summary.read_text(encoding="utf-8")
        if (folder / "experiments").exists() and (folder / "splits/test.json").exists():
            split = read_json(folder / "splits/test.json")
            yield split["start"], split["stop"]
        elif is_in_summary or dvc.pins(folder.as_posix()):
            yield test_splits[preset]


def _task_code(studies: list[dict[str, object]], import_path: list[str]) -> Used:
    """Returns the modules and files, other than lesion's, that the tasks use in a few validation
    episodes. It needs a process that has imported none of them yet."""
    extend_import_path(import_path)
    recorder = UsageRecorder(indirect=False)
    for study in map(Study.parse, studies):
        tasks = study.tasks()
        settings = {name: task.model_dump() for name, task in tasks.items()}
        seeds = range(*study.splits.validation)[:_EPISODES]
        with recorder.recording({"task": settings, "inputs": study.inputs}):
            for task in tasks.values():
                play_randomly(make_task(task), seeds, _STEPS)
    return recorder.uses().without_lesion()
