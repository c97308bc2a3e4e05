"""`lesion register`"""

import typer

from lesion.errors import LesionError
from lesion.pipeline.checks.study import check_study
from lesion.pipeline.registration import Registration, registration_path, standing
from lesion.study.config import Project
from lesion.study.file import StudyFile


def register_studies(names: list[str], replace: bool) -> None:
    """Everything is checked before anything is written."""
    project = Project({"studies": names} if names else {})
    files = [StudyFile(path) for path in project.paths]
    changed = [file for file in files if replace or not _is_registered(file)]
    for file in changed:
        if not any(study.claims for study in file.presets.values()):
            raise LesionError(f"{file.path} has no claims to register.")
        if registration_path(file).exists() and not replace:
            raise LesionError(
                f"{file.name} is registered already, and has changed since; the report marks what "
                "differs as exploratory. To register it anew, add --replace."
            )
        check_study(file, project.preset)
    for file in files:
        if file not in changed:
            typer.echo(f"{file.name} is registered as it stands.")
            continue
        frozen = Registration.of(file)
        frozen.save(registration_path(file))
        typer.echo(f"Wrote {registration_path(file)}. Commit it before you run the test.")
        if seen := ", ".join(name for name, terms in frozen.presets.items() if terms.had_results):
            typer.echo(f"  There are results of {seen} already; that report will say so.")


def _is_registered(file: StudyFile) -> bool:
    found = {preset: standing(file, preset) for preset in file.presets}
    return all(
        one.exists and not one.withdrawn and one.registered == list(file.presets[preset].claims)
        for preset, one in found.items()
    )
