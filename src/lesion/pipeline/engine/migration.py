"""Brings the receipts and registrations of earlier versions into today's form, as they are read.

No other module knows the earlier formats:

    1   Receipts name a user's module as it is imported. A registration is a single entry.
    2   Settings hold secrets, and a data file is hashed with its line endings, as in format 1.
    3   Today's.

A new key of `task`, `training` or `selection` needs nothing here. Stored training gets the key's
default, so that default must do what was done before there was such a key.
"""

import ast
import hashlib
import os
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import Any

from lesion.files import data_hash
from lesion.parts import locate
from lesion.pipeline.engine.fingerprint import fingerprint_of_tree
from lesion.pipeline.engine.usage import Hashes, Uses, is_lesions
from lesion.pipeline.job import TRAINING, sorted_keys
from lesion.study.fields import Settings
from lesion.study.secrets import hide
from lesion.study.task import TaskSettings
from lesion.study.training import Selection, Training

Json = dict[str, Any]
_MOST_GUESSES = 5000  # combinations of earlier import paths to try for one file


def migrate_receipt(receipt: Json) -> Json:
    """Returns the content of a receipt's file as today's lesion would have written it. Its `format`
    stays, since a use can be migrated only while the file that it names is in place."""
    receipt = {**receipt, "code": _with_module_paths(receipt["code"])}
    if receipt["format"] <= 2:
        files = receipt.get("files", {}).items()
        receipt["files"] = {key: _todays_hash(Path.cwd(), key, recorded) for key, recorded in files}

    # Other jobs run again after an upgrade anyway. A damaged receipt has to stay recognisable.
    is_training = receipt["job"].partition(" ")[0] in TRAINING
    is_ours = "command" not in receipt["study"]
    if is_training and is_ours and receipt["settings"] == data_hash(receipt["study"]):
        settings = _with_added_keys(receipt["study"])
        if receipt["format"] <= 2:
            settings = hide(settings)
        receipt |= {"study": settings, "settings": data_hash(settings)}
    return receipt


def migrate_registration(registration: Json) -> Json:
    """Returns the content of a registration's file as a list of entries, without secrets."""
    if "entries" in registration:
        return registration
    for terms in registration["presets"].values():
        terms["task"] = hide(terms["task"])
        terms["variants"] = {name: hide(entry) for name, entry in terms["variants"].items()}
    for claim in registration["claims"]:
        claim["claim"] = hide(claim["claim"])
        claim["experiments"] = {name: hide(entry) for name, entry in claim["experiments"].items()}
    return {"entries": [registration]}


def _with_added_keys(settings: Json) -> Json:
    """Gives the settings of a stored training the default of each key that has been added since."""
    # A new field of `TrainSpec` goes into this line.
    filled: Json = {"inputs": [], "selection": None, **settings}
    filled["task"] = _defaults(TaskSettings, but="metrics") | filled["task"]
    filled["training"] = _defaults(Training, but="task") | filled["training"]
    if filled["selection"]:
        filled["selection"] = _defaults(Selection) | filled["selection"]
    return sorted_keys(filled)


def _defaults(section: type[Settings], but: str = "") -> Json:
    """Returns a section's default values, but for the key that a training's settings leave out."""
    return section().model_dump(exclude={but})


@cache
def _todays_hash(project: Path, key: str, recorded: str) -> str:
    """Returns today's hash of a data file that still has the bytes on record, and else the hash on
    record. It is cached for each project folder, since many receipts may name one large file."""
    today = Hashes().data(key)
    if today != recorded and Hashes(hash_data_file=_hash_of_bytes).data(key) == recorded:
        return today
    return recorded


def _hash_of_bytes(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _with_module_paths(code: Uses) -> Uses:
    """Names each unchanged module of the user's by its path, where a receipt has its import name.
    A module that has changed keeps that name, which leads to no file and so counts as a change."""
    migrated = {}
    lesions_modules = [key for key in code if key.startswith("lesion.")]
    for key, recorded in code.items():
        is_import_name = not (is_lesions(key) or key.endswith(".py"))
        origin = getattr(locate(key), "origin", None) if is_import_name else None
        if origin and _had_fingerprint(Path(origin), recorded, lesions_modules):
            path = Path(os.path.relpath(origin)).as_posix()
            migrated[path] = Hashes().code(path)
        else:
            migrated[key] = recorded
    return migrated


def _had_fingerprint(file: Path, recorded: str, lesions_modules: list[str]) -> bool:
    """Whether the file has that fingerprint, or had it before its imports of lesion were updated.

    Many modules have moved since format 1. The earlier path of an import is among the
    `lesions_modules` that the receipt lists, so each one that no longer exists is tried.
    """
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return False
    moved = [name for name in lesions_modules if not locate(name)]
    updated = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and is_lesions(node.module or "")
        if node.module not in lesions_modules
    ]
    guesses = product(*([node.module, *moved] for node in updated))
    for modules in islice(guesses, _MOST_GUESSES):
        for node, module in zip(updated, modules, strict=True):
            node.module = module
        if fingerprint_of_tree(tree) == recorded:
            return True
    return False
