"""`lesion register` freezes a study's claims before they are tested."""

import typer

from lesion.errors import LesionError
from lesion.pipeline.checks.study import check_study
from lesion.pipeline.engine import start_pinned
from lesion.pipeline.registering import is_as_registered, new_entry
from lesion.pipeline.registration import Registration
from lesion.study.config import Project
from lesion.study.file import StudyFile


def register_studies(names: list[str], replace: bool) -> None:
    """Registers each of the named studies that has changed, or else each configured one. All are
    checked before anything is written."""
    project = Project({"studies": names} if names else {})
    files = [StudyFile(path) for path in project.paths]
    registrations = {file: Registration.of(file) for file in files}
    changed = [file for file in files if not is_as_registered(file, registrations[file])]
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
    entries = {file: new_entry(file, registrations[file]) for file in changed}
    for file in files:
        if file not in entries:
            typer.echo(f"{file.name} is registered as it stands.")
            continue
        registrations[file].add(entries[file], file)
        typer.echo(f"Wrote {Registration.path_of(file)}. Commit it before you run the test.")
        seen = [name for name, terms in entries[file].presets.items() if terms.had_results]
        if seen:
            typer.echo(
                f"  The test seeds of {', '.join(seen)} have been played already, so there a claim "
                "that is new or changed stays exploratory."
            )
