"""Checks the files that a study takes from outside the workflow."""

from pathlib import Path

from lesion.errors import LesionError
from lesion.study.fields import blame


def check_inputs(inputs: list[str]) -> None:
    for place, name in enumerate(inputs):
        with blame("inputs", place):
            if not name.strip() or not Path(name).exists():
                cause = f"there is no file or folder '{name}' (paths start at the project folder)."
                raise LesionError(cause)
            check_outside_results(Path(name))


def check_outside_results(path: Path) -> None:
    """Or a test result could reach a training, and a job could make itself stale."""
    results = Path("results").resolve()
    if path.resolve().is_relative_to(results):
        raise LesionError(f"{path} may be replaced by this workflow; load a copy of it.")
    if results.is_relative_to(path.resolve()):
        raise LesionError(f"{path} holds this workflow's own results; name what is used in it.")
