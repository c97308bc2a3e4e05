"""Finds an agent's files, and their source: the class that loads that kind of file. The built-in
sources are listed in builtin.py."""

from collections.abc import Iterator
from pathlib import Path

from lesion.agents.sources.base import AgentFile, Source
from lesion.agents.sources.runs import find_files
from lesion.errors import LesionError
from lesion.study.registry import Registry

SOURCES = Registry[Source]("source", "source", Source)


def source_of(files: list[AgentFile], named: Source | None = None) -> Source:
    """The source that the user `named`, or else the built-in one that recognises the files.
    Raises unless all of them are of its kind."""
    sources: list[Source] = []
    for file in files:
        source = _recognising(file, named)
        if source is None and named:
            raise LesionError(f"the source {type(named).__name__} does not recognise {file.path}.")
        if source is None:
            raise LesionError(_why_not_loaded(file))
        if sources and source != sources[0]:
            raise LesionError(
                f"{files[0].path} and {file.path} are of different kinds; make them two agents."
            )
        sources.append(source)
    return sources[0]


def find_runs(pattern: str, named: Source | None = None, folders: bool = True) -> list[Path]:
    """The runs that a glob pattern matches, in natural order. With `folders`, a folder counts if
    a source recognises it."""

    def is_run(folder: Path) -> bool:
        return folders and is_recognised(folder, named)

    return without_companions(find_files(pattern, is_run), named)


def is_recognised(path: Path, named: Source | None = None) -> bool:
    """Whether the source that the user `named`, or else a built-in one, loads this file."""
    return _recognising(AgentFile(path), named) is not None


def without_companions(paths: list[Path], named: Source | None = None) -> list[Path]:
    """The paths without those that belong to another, as an ONNX model's weights do."""
    if len(paths) == 1:
        return paths
    taken = {companion.resolve() for path in paths for companion in companions_of(path, named)}
    runs = [path for path in paths if path.resolve() not in taken]
    if paths and not runs:
        raise LesionError(f"{paths[0]} and the other files all read one another; name only runs.")
    return runs


def companions_of(path: Path, named: Source | None = None) -> list[Path]:
    """The other files of the run at `path`. A file of no known kind has none."""
    source = _recognising(AgentFile(path), named)
    return source.companions(path) if source else []


def _recognising(file: AgentFile, named: Source | None) -> Source | None:
    """The first source that recognises the file's content, or failing that has its suffix."""
    tried = []
    for source in [named] if named else _built_in():
        if source.recognises(file):
            return source
        tried.append(source)
    if not file.path.is_file() or _foreign_format(file):
        return None
    return next((source for source in tried if file.path.suffix.lower() in source.suffixes), None)


def _built_in() -> Iterator[Source]:
    """Yields the built-in sources, and imports each only when its turn comes."""
    for name in SOURCES.names():
        yield SOURCES.find(name)()


def _foreign_format(file: AgentFile) -> str | None:
    """What the file is, if it has a well-known format from which no agent can be built."""
    if file.torch_pickle:
        return "was written by torch.save, which keeps no network that runs by itself"
    if file.content.startswith(b"version https://git-lfs"):
        raise LesionError(f"{file.path} is a Git LFS pointer, not the agent. Run: git lfs pull")
    if "archive_format" in file.members:
        return "was written by torch.export"
    return None


def _why_not_loaded(file: AgentFile) -> str:
    """The error message for a file that no source recognises."""
    cause = _foreign_format(file)
    if not cause and file.content.startswith(b"PK") and not file.members:
        return f"{file.path} is damaged: it begins as a zip archive. Copy it again."
    if not cause:
        is_pickle = file.content.startswith(b"\x80")
        cause = "is a pickle" if is_pickle else "is of no kind that lesion knows"
    return (
        f"{file.path} {cause}. Give the agent an adapter too, whose build(path) loads it, or a "
        "source. Without one, lesion loads Stable-Baselines3 zips, RL Zoo folders, ONNX, "
        "TorchScript and its own checkpoints."
    )
