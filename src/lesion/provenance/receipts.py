"""Receipts: the hashes of a finished job's settings, inputs and outputs, and of what it used."""

import platform
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

from lesion.bundled import is_library, is_users
from lesion.parts import IMPORTED_BY_NAME
from lesion.provenance.files import NEWEST_FORMAT, data_hash, file_hash, read_json, write_json
from lesion.provenance.job import Job
from lesion.provenance.usage import Present, changed_uses

Receipt = dict[str, Any]
_PARTS = {"job": str, "settings": str} | dict.fromkeys(
    ("code", "files", "inputs", "outputs", "study", "versions"), dict
)
# Noted for every job, since a forked one also holds what other jobs have imported.
_OUR_LIBRARIES = (
    *("lesion", "gymnasium", "matplotlib", "minigrid", "numpy", "pandas", "pyarrow", "pydantic"),
    *("safetensors", "scikit-learn", "scipy", "statsmodels", "torch", "typst"),
)
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "PIL": "pillow", "cv2": "opencv-python"}


class Difference(NamedTuple):
    """One way in which a job is not as its receipt says."""

    kind: Literal["receipt", "settings", "used", "input", "output"]
    name: str
    """A key of the settings or of a use, or a path."""


def causes(job: Job) -> dict[str, Any]:
    """What is known to decide the job's outputs before it runs."""
    files = sorted({file for path in job.inputs.values() for file in _files(Path(path))})
    inputs = {file.as_posix(): file_hash(file) for file in files}
    return {"settings": data_hash(job.settings), "inputs": inputs}


def write_receipt(job: Job, made_from: dict[str, Any], staged: dict[str, Path], to: Path) -> None:
    """`made_from` holds its causes and uses. `staged` gives where each output lies for now."""
    outputs = {
        Path(path, file.relative_to(place)).as_posix(): file_hash(file)
        for path, place in staged.items()
        for file in _files(place)
    }
    notes = {"study": job.settings, "device": job.device, "versions": versions(_users_libraries())}
    ordered = dict(sorted(outputs.items(), key=lambda item: Path(item[0])))
    save_receipt(to, {"job": job.label, **made_from, "outputs": ordered, **notes})


def save_receipt(path: Path, receipt: Receipt) -> None:
    write_json(path, {key: receipt[key] for key in receipt if key != "path"}, NEWEST_FORMAT)


def read_receipt(path: Path) -> Receipt | None:
    """None if it is missing or damaged. Format 1 named no files besides the inputs."""
    try:
        receipt = {"files": {}, **read_json(path)}
        whole = all(isinstance(receipt[key], kind) for key, kind in _PARTS.items())
        return {**receipt, "path": path.as_posix()} if whole else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def receipt_matches(job: Job) -> bool:
    return not differences(job, Present())


def differences(
    job: Job, present: Present, expected: Mapping[str, str] | None = None
) -> list[Difference]:
    """`expected` gives the hashes that some inputs will have by the time that the job runs."""
    receipt = read_receipt(Path(job.receipt))
    if receipt is None or data_hash(receipt["study"]) != receipt["settings"]:
        return [Difference("receipt", job.receipt)]
    found = []
    if data_hash(job.settings) != receipt["settings"]:
        keys = _differing(
            *({k: data_hash(v) for k, v in one.items()} for one in (job.settings, receipt["study"]))
        )
        found += [Difference("settings", key) for key in keys or ["their order"]]
    used = changed_uses(receipt, present, job.import_path, training=job.rule == "train")
    found += [Difference("used", key) for key in used]
    inputs = _hashes(job.inputs.values(), receipt["inputs"], present) | dict(expected or {})
    found += [Difference("input", path) for path in _differing(inputs, receipt["inputs"])]
    outputs = _hashes(job.outputs.values(), receipt["outputs"], present)
    return found + [Difference("output", path) for path in _differing(outputs, receipt["outputs"])]


def _hashes(paths: Iterable[str], recorded: Collection[str], present: Present) -> dict[str, str]:
    """Of a folder, the files on record: one that someone has put there does not count."""
    found: dict[str, str] = {}
    for path in paths:
        inside = [] if path in recorded else [f for f in recorded if f.startswith(f"{path}/")]
        found |= {file: present.file(file) for file in inside or [path]}
    return found


def _differing(one: dict[str, str], other: dict[str, str]) -> list[str]:
    return [key for key in {**one, **other} if one.get(key) != other.get(key)]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Hidden files are a file manager's or an editor's, not results.
    return [file for file in path.glob("[!.]*") if file.is_file()]


def versions(libraries: Iterable[str] = ()) -> dict[str, str]:
    """Recorded for the reader; a new version makes nothing stale."""
    found = {"python": platform.python_version()}
    for name in sorted({*_OUR_LIBRARIES, *libraries}):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def _users_libraries() -> set[str]:
    """Those that a study names, or that a user's module holds something of."""
    names = set(IMPORTED_BY_NAME)
    for module in list(sys.modules.values()):
        if is_users(str(getattr(module, "__dict__", {}).get("__file__") or "<none>")):
            held = vars(module).values()
            names |= {one.__name__ for one in held if isinstance(one, ModuleType)}
            names |= {one.__module__ for one in held if isinstance(one, type)}
    tops = {name.partition(".")[0] for name in names} - sys.stdlib_module_names
    installed = (t for t in tops if is_library(str(getattr(sys.modules.get(t), "__file__", ""))))
    return {_DISTRIBUTIONS.get(top, top) for top in installed}
