"""Tells what kind of file an agent is loaded from, without loading it."""

import io
import zipfile
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from lesion.errors import LesionError

Format = Literal["lesion", "maze", "sb3", "onnx", "torchscript"]
EXPORTS = ("onnx", "torchscript")
_OLD_TORCH = b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"
_LOADED = (
    "Without one, lesion loads Stable-Baselines3 zips, RL Zoo folders, ONNX, TorchScript and its "
    "own checkpoints."
)


def format_of(path: Path, content: bytes) -> Format:
    """By content where that tells. A damaged file goes by its suffix, and its loader says so."""
    members, pickled = _archive(content)
    if "policy.pth" in members:  # first, so that no added member makes a program of a zip
        return "sb3"
    if "constants.pkl" in members:
        return "torchscript"
    if pickled or content.startswith(_OLD_TORCH):
        if b"embedder.block1." in (pickled or content):
            return "maze"
        found = "was written by torch.save, which keeps no network that runs by itself"
    elif content.startswith(b"version https://git-lfs"):
        raise LesionError(f"{path} is a Git LFS pointer, not the agent. Run: git lfs pull")
    elif "archive_format" in members:
        found = "was written by torch.export"
    elif content[8:9] == b"{" or path.suffix == ".safetensors":
        return "lesion"
    elif path.suffix.lower() in (".zip", ".onnx"):
        return "sb3" if path.suffix.lower() == ".zip" else "onnx"
    elif content.startswith(b"PK") and not members:
        raise LesionError(f"{path} is damaged: it begins as a zip archive. Copy it again.")
    else:
        found = "is a pickle" if content[:1] == b"\x80" else "is of no kind that lesion knows"
    raise LesionError(
        f"{path} {found}. Give the agent an adapter too, whose build(path) loads it. {_LOADED}"
    )


def require_extra(path: Path, extra: str, modules: list[str]) -> None:
    """Raises unless the modules that the file needs are installed."""
    if not all(map(find_spec, modules)):
        packages = " ".join(name.replace("_", "-") for name in modules)
        raise LesionError(
            f"{path} needs lesion's extra {extra}, which is not installed. Run: "
            f"pip install {packages}"
        )


def _archive(content: bytes) -> tuple[set[str], bytes]:
    """A zip's members without their folders, and the pickle in one that torch.save wrote."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            paths = {name.rpartition("/")[2]: name for name in archive.namelist()}
            return set(paths), archive.read(paths["data.pkl"]) if "data.pkl" in paths else b""
    except (zipfile.BadZipFile, OSError, ValueError):
        return set(), b""
