"""Receipts: the hashes of a finished job's settings, code, inputs and outputs."""

import platform
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from lesion.provenance.files import data_hash, file_hash, read_json, write_json
from lesion.provenance.fingerprint import read_source
from lesion.provenance.job import Job

Hasher = Callable[[Path], str]
_path = cache(Path)  # hundreds of jobs name the same modules
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "PIL": "pillow", "ruamel": "ruamel.yaml"}


def causes(job: Job, hasher: Hasher = file_hash) -> dict[str, Any]:
    """What the job's outputs follow from, as it stands now."""
    return {**_settings_and_code(job, hasher), "inputs": _hashes(job.inputs.values(), hasher)}


def write_receipt(
    job: Job, started_from: dict[str, Any], staged: dict[str, Path], to: Path
) -> None:
    """`staged` gives, for each output's path, where it lies for now."""
    outputs = {
        Path(path, file.relative_to(place)).as_posix(): file_hash(file)
        for path, place in staged.items()
        for file in _files(place)
    }
    notes = {"study": job.settings, "device": job.device, "versions": versions(job.libraries)}
    ordered = dict(sorted(outputs.items(), key=lambda item: Path(item[0])))
    write_json(to, {"job": job.label, **started_from, "outputs": ordered, **notes})


def receipt_matches(job: Job, hasher: Hasher = file_hash) -> bool:
    try:
        receipt = read_json(Path(job.receipt))
        now = as_it_stands(job, hasher, receipt)
        intact = data_hash(receipt["study"]) == receipt["settings"]
        return intact and all(receipt[key] == value for key, value in now.items())
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False  # a file is missing, or the receipt is damaged


def as_it_stands(job: Job, hasher: Hasher, receipt: dict[str, Any]) -> dict[str, Any]:
    """What the receipt would hold now. A file that someone has put into a folder does not count."""
    now = _settings_and_code(job, hasher)
    for side, paths in (("inputs", job.inputs), ("outputs", job.outputs)):
        files = (file for path in paths.values() for file in _named(path, receipt[side]))
        now[side] = {file: hasher(_path(file)) for file in files}
    return now


def _named(path: str, recorded: Collection[str]) -> list[str]:
    inside = [] if path in recorded else [file for file in recorded if file.startswith(f"{path}/")]
    return inside or [path]


def _settings_and_code(job: Job, hasher: Hasher) -> dict[str, Any]:
    code = {name: _tree_hash(name, planned, hasher) for name, planned in job.code.items()}
    return {"settings": data_hash(job.settings), "code": code}


def _tree_hash(module: str, planned: dict[str, str], hasher: Hasher) -> str:
    """The file may have been edited since planning; the receipt names the code that ran."""
    path = _path(planned["path"])
    unchanged = hasher(path) == planned["file"]
    return planned["tree"] if unchanged else read_source(module, path).tree_hash


def _hashes(paths: Iterable[str], hasher: Hasher) -> dict[str, str]:
    files = sorted({file for path in paths for file in _files(Path(path))})
    return {file.as_posix(): hasher(file) for file in files}


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Hidden files are a file manager's or an editor's, not results.
    return [file for file in path.glob("[!.]*") if file.is_file()]


def versions(libraries: list[str]) -> dict[str, str]:
    """Recorded for the reader; a new version makes nothing stale."""
    versions = {"python": platform.python_version()}
    for top in sorted({"lesion", *(name.partition(".")[0] for name in libraries)}):
        name = _DISTRIBUTIONS.get(top, top)
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
