"""Keeps all finished training by the hash of what made it, so that no command loses any.

    results/.store/receipts/<hash of the settings and inputs>/<hash of the receipt>.json
    results/.store/files/<hash of the file>

It lies outside what git and DVC track, so it outlasts a change of branch. Only `lesion gc` deletes
from it.
"""

from collections.abc import Iterable
from pathlib import Path
from shutil import copyfile

from lesion.files import data_hash, file_hash, read_json, write_atomically
from lesion.pipeline.engine.receipts import Receipt, read_receipt, within_run
from lesion.pipeline.engine.usage import Hashes, changed_uses
from lesion.pipeline.job import TRAINING, Job
from lesion.study.secrets import hide

STORE = Path("results/.store")
_RECEIPTS = STORE / "receipts"
_FILES = STORE / "files"


def in_place(preset: str = "*") -> list[Receipt]:
    """Returns the receipts of the training that lies under `results/<preset>/`, not in the
    store."""
    patterns = (f"{preset}/*/receipts/{rule}/*/*.json" for rule in TRAINING)
    paths = sorted(path for pattern in patterns for path in Path("results").glob(pattern))
    return [receipt for receipt in map(read_receipt, paths) if receipt]


def stored() -> list[Receipt]:
    """Returns the receipts in the store, the newest first."""
    paths = sorted(_RECEIPTS.glob("*/*.json"), key=lambda path: -path.stat().st_mtime_ns)
    return [receipt for receipt in map(read_receipt, paths) if receipt]


def add(receipt: Receipt, hashes: Hashes) -> None:
    """Copies finished training into the store, unless it is damaged. The receipt is written
    last."""
    if not all(hashes.file(path) == digest for path, digest in receipt.outputs.items()):
        return
    for path, digest in receipt.outputs.items():
        if hashes.file(str(_FILES / digest)) != digest:
            write_atomically(_FILES / digest, Path(path).read_bytes())
    if not _path_of(receipt).exists():
        receipt.write(_path_of(receipt))


def add_all(preset: str, hashes: Hashes) -> None:
    """Stores the training under a preset that came from `dvc pull` or from an earlier lesion. A
    receipt that was written with secrets in it is written again without them."""
    for receipt in in_place(preset):
        if not _path_of(receipt).exists():
            add(receipt, hashes)
        written = read_json(Path(receipt.path))["study"]
        if hide(written) != written:
            receipt.write(Path(receipt.path))


def find(job: Job, inputs: Iterable[str], among: list[Receipt], hashes: Hashes) -> Receipt | None:
    """Returns the training, `among` the stored ones, that the job would only repeat. `inputs` are
    the hashes of its inputs. The names of the preset, the study and the agent do not count."""
    wanted = data_hash(job.settings), sorted(inputs)
    for receipt in among:
        if (receipt.settings, sorted(receipt.inputs.values())) != wanted:
            continue
        changed = changed_uses(receipt.used, hashes, job.import_path, training=True)
        if not changed and is_whole(receipt, hashes):
            return receipt
    return None


def is_whole(receipt: Receipt, hashes: Hashes) -> bool:
    """Whether each of the training's files is still there, in the store or in its place."""
    return all(
        hashes.file(str(_FILES / digest)) == digest or hashes.file(path) == digest
        for path, digest in receipt.outputs.items()
    )


def copy_out(receipt: Receipt, target: Path) -> None:
    """Writes a pilot's file to `target`, or a run's files into that folder."""
    for path, digest in receipt.outputs.items():
        copy = target / within_run(path) if receipt.rule == "train" else target
        copy.parent.mkdir(parents=True, exist_ok=True)
        is_stored = (_FILES / digest).exists() and file_hash(_FILES / digest) == digest
        copyfile(_FILES / digest if is_stored else path, copy)


def unused(wanted: Iterable[Receipt]) -> list[Path]:
    """Lists the store's files, receipts first, that belong neither to the `wanted` training nor to
    the training under `results/`."""
    needed = set()
    for receipt in [*wanted, *in_place()]:
        needed.add(_path_of(receipt))
        needed.update(_FILES / digest for digest in receipt.outputs.values())
    # A migrated receipt lies where its earlier form belonged.
    needed |= {Path(receipt.path) for receipt in stored() if _path_of(receipt) in needed}
    return [path for path in [*_RECEIPTS.glob("*/*"), *_FILES.glob("*")] if path not in needed]


def _path_of(receipt: Receipt) -> Path:
    """Returns where the receipt lies in the store."""
    folder = data_hash([receipt.settings, sorted(receipt.inputs.values())])
    name = data_hash(receipt.model_dump(include={"job", "code", "files", "outputs"}))
    return _RECEIPTS / folder[:16] / f"{name[:16]}.json"
