"""`lesion register`"""

import typer

from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError
from lesion.parts import extend_import_path
from lesion.pipeline import looks
from lesion.pipeline.checks.study import check_study
from lesion.pipeline.launch.processes import run_pinned, start_pinned
from lesion.pipeline.recording import UsageRecorder
from lesion.pipeline.registration import Entry, Registration
from lesion.pipeline.usage import Used, is_lesions
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.study.config import Project
from lesion.study.file import StudyFile
from lesion.study.model import Study
from lesion.tasks.make import make_task

_EPISODES, _STEPS = 4, 200


def register_studies(names: list[str], replace: bool) -> None:
    """Everything is checked before anything is written."""
    project = Project({"studies": names} if names else {})
    files = [StudyFile(path) for path in project.paths]
    registrations = {file: Registration.of(file) for file in files}
    changed = [file for file in files if not _is_as_registered(file, registrations[file])]
    for file in changed:
        if not any(study.claims for study in file.presets.values()):
            raise LesionError(f"{file.path} has no claims to register.")
        if registrations[file].entries and not replace:
            raise LesionError(
                f"{file.name} is registered already, and has changed since; the report marks what "
                "differs as exploratory. To register it again, add --replace."
            )
        check_study(file, project.preset)
    if changed:
        start_pinned(project.pin_instructions)
    entries = {file: _new_entry(file, registrations[file]) for file in changed}
    for file in files:
        if file not in entries:
            typer.echo(f"{file.name} is registered as it stands.")
            continue
        registrations[file].add(entries[file], file)
        typer.echo(f"Wrote {Registration.path_of(file)}. Commit it before you run the test.")
        if seen := [name for name, terms in entries[file].presets.items() if terms.had_results]:
            typer.echo(
                f"  The test seeds of {', '.join(seen)} have been played already, so there a claim "
                "that is new or changed stays exploratory."
            )


def _is_as_registered(file: StudyFile, registration: Registration) -> bool:
    if not registration.entries:
        return False
    last = registration.entries[-1]
    now = Entry.of(file, last.task_code or Used({}, {}), played=[])
    ignored = {"presets": {"__all__": {"had_results"}}}
    same = now.model_dump(exclude=ignored) == last.model_dump(exclude=ignored)
    return same and not last.changed_code(file.import_path)


def _new_entry(file: StudyFile, registration: Registration) -> Entry:
    first = registration.entries[0].presets if registration.entries else {}
    tests = {preset: study.splits.test for preset, study in file.presets.items()}
    tests |= {preset: terms.test for preset, terms in first.items()}
    played = [*looks.played_for(file), *looks.shown_by_results(file.name, tests)]
    played += [terms.test for name, terms in first.items() if terms.had_results and name != "smoke"]
    studies = [study.model_dump(exclude_unset=True) for study in file.presets.values()]
    return Entry.of(file, run_pinned(_task_code, studies, file.import_path), played)


def _task_code(studies: list[dict[str, object]], import_path: list[str]) -> Used:
    """The modules and files that the tasks use in a few validation episodes, other than lesion's.
    It needs a process that has imported none of them yet."""
    extend_import_path(import_path)
    recorder = UsageRecorder(indirect=False)
    for study in map(Study.parse, studies):
        tasks = study.tasks()
        settings = {name: task.model_dump() for name, task in tasks.items()}
        with recorder.recording({"task": settings, "inputs": study.inputs}):
            for task in map(make_task, tasks.values()):
                sampled, seeds = ActionSelector(sampled=True), range(*study.splits.validation)
                runner = Runner(task, UniformPolicy(task), _STEPS, sampled, singly=True)
                runner.play(Schedule.balanced(task, seeds[:_EPISODES]))
    used = recorder.uses()
    return used._replace(code={key: was for key, was in used.code.items() if not is_lesions(key)})
