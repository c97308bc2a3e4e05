"""Receipts: the hashes of a finished job's settings, inputs and outputs, and of what it used."""

import platform
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

from pydantic import Field

from lesion.bundled import is_library, is_users
from lesion.files import NEWEST_FORMAT, Record, data_hash, file_hash, read_json
from lesion.parts import IMPORTED_BY_NAME
from lesion.pipeline.job import TRAINING, Job
from lesion.pipeline.usage import Hashes, Used, Uses, changed_uses

# Noted for every job, since a forked one also holds what other jobs have imported.
_OUR_LIBRARIES = (
    *("lesion", "gymnasium", "matplotlib", "minigrid", "numpy", "pandas", "pyarrow", "pydantic"),
    *("safetensors", "scikit-learn", "scipy", "statsmodels", "torch", "typst"),
)
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "PIL": "pillow", "cv2": "opencv-python"}


class Kept(Record):
    """What `lesion keep` notes in a training's receipt."""

    source: str = Field(alias="from")
    changed: list[str]

    def __str__(self) -> str:
        since = f", though {', '.join(self.changed)} changed" if self.changed else ""
        return f"carried over by `lesion keep` from {self.source}{since}"


class Receipt(Record):
    """A finished job. `settings` is the hash of its spec, which is `study`; `inputs`, `code`,
    `files` and `outputs` hold a hash for each thing that it read, used or wrote."""

    job: str
    settings: str
    inputs: dict[str, str]
    code: Uses
    files: Uses = {}
    """Format 1 named none besides the inputs."""
    outputs: dict[str, str]
    study: dict[str, Any]
    device: str | None = None
    versions: dict[str, str]
    kept: Kept | None = None
    path: str = Field(default="", exclude=True)
    """Where it was read from."""

    @property
    def rule(self) -> str:
        return self.job.partition(" ")[0]

    @property
    def name(self) -> str:
        """The job's, such as `quick/seal/gru/0`."""
        return self.job.partition(" ")[2]


class Difference(NamedTuple):
    """One way in which a job is not as its receipt says."""

    kind: Literal["receipt", "settings", "used", "input", "output"]
    name: str
    """A key of the settings or of a use, or a path."""


def input_hashes(job: Job) -> dict[str, str]:
    """The SHA-256 of each file that the job is handed, by path."""
    files = sorted({file for path in job.inputs.values() for file in _files(Path(path))})
    return {file.as_posix(): file_hash(file) for file in files}


def write_receipt(
    job: Job, inputs: dict[str, str], used: Used, staged: dict[str, Path], to: Path
) -> None:
    """`inputs` are as `input_hashes` found them. `staged` gives where each output lies for now."""
    outputs = {
        Path(path, file.relative_to(place)).as_posix(): file_hash(file)
        for path, place in staged.items()
        for file in _files(place)
    }
    Receipt(
        job=job.label,
        settings=data_hash(job.settings),
        inputs=inputs,
        code=used.code,
        files=used.files,
        outputs=dict(sorted(outputs.items(), key=lambda item: Path(item[0]))),
        study=job.settings,
        device=job.device,
        versions=versions(_users_libraries()),
    ).save(to, NEWEST_FORMAT)


def read_receipt(path: Path) -> Receipt | None:
    """None if it is missing or damaged."""
    try:
        return Receipt.model_validate({**read_json(path), "path": path.as_posix()})
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def receipt_matches(job: Job) -> bool:
    """Whether the job is as its receipt says, leaving aside the jobs before it."""
    return not differences(job, Hashes())


def differences(
    job: Job, hashes: Hashes, expected: Mapping[str, str] | None = None
) -> list[Difference]:
    """`expected` gives the hashes that some inputs will have by the time that the job runs."""
    receipt = read_receipt(Path(job.receipt))
    if receipt is None or data_hash(receipt.study) != receipt.settings:
        return [Difference("receipt", job.receipt)]
    found = []
    if data_hash(job.settings) != receipt.settings:
        now, then = ({k: data_hash(v) for k, v in s.items()} for s in (job.settings, receipt.study))
        found += [Difference("settings", key) for key in _differing(now, then) or ["their order"]]
    recorded = Used(receipt.code, receipt.files)
    used = changed_uses(recorded, hashes, job.import_path, job.rule in TRAINING)
    found += [Difference("used", key) for key in used]
    inputs = _hashes(job.inputs.values(), receipt.inputs, hashes) | dict(expected or {})
    found += [Difference("input", path) for path in _differing(inputs, receipt.inputs)]
    outputs = _hashes(job.outputs.values(), receipt.outputs, hashes)
    return found + [Difference("output", path) for path in _differing(outputs, receipt.outputs)]


def _hashes(paths: Iterable[str], recorded: Collection[str], hashes: Hashes) -> dict[str, str]:
    """Of a folder, the files on record: one that someone has put there does not count."""
    found: dict[str, str] = {}
    for path in paths:
        inside = [] if path in recorded else [f for f in recorded if f.startswith(f"{path}/")]
        found |= {file: hashes.file(file) for file in inside or [path]}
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


def receipt_paths(preset: str) -> list[Path]:
    """Those on disk under a preset, of studies and of reports."""
    own = Path("results", preset).glob("*/receipts/**/*.json")
    return sorted([*own, *Path("reports", preset).glob("receipts/**/*.json")])


def _is_at_home(receipt: Receipt) -> bool:
    """False for one in a copy of a study's folder, such as a backup."""
    name = "/".join(receipt.name.split("/")[:2])
    return receipt.path.startswith(("reports/", f"results/{name}/"))


class History:
    """Receipts as a graph of what really ran, whatever the studies say now."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.receipts = [one for one in map(read_receipt, paths) if one and _is_at_home(one)]
        self.hashes = Hashes()
        self._makers: dict[str, list[Receipt]] = {}
        for receipt in self.receipts:
            for path in (*receipt.outputs, receipt.path):
                self._makers.setdefault(path, []).append(receipt)

    def maker(self, path: str) -> Receipt | None:
        """A subset's report writes the same tables as the whole one; the one that fits is taken."""
        makers = self._makers.get(path, [])
        fitting = (one for one in makers if one.outputs.get(path) == self.hashes.file(path))
        return next(fitting, makers[0]) if len(makers) > 1 else next(iter(makers), None)

    def sources(self, receipt: Receipt) -> list[tuple[Receipt | None, list[str]]]:
        """Its inputs, grouped by the job that made them; None for files from outside."""
        groups: dict[str, tuple[Receipt | None, list[str]]] = {}
        for path in receipt.inputs:
            maker = self.maker(path)
            groups.setdefault(maker.path if maker else "", (maker, []))[1].append(path)
        return list(groups.values())
