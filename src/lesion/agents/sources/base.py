"""The interface of a kind of agent file: recognise it, list what it reads, and build its agent."""

import io
import zipfile
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from lesion.agents.config import NetworkConfig
from lesion.agents.sources.runs import check_independent
from lesion.errors import LesionError, Unavailable
from lesion.study.fields import Options, Settings
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task

_LEGACY_TORCH_MAGIC = b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"


class AgentFile:
    """The file of one training run, with what the study says about loading it."""

    def __init__(
        self,
        path: Path,
        content: bytes | None = None,
        companions: Sequence["AgentFile"] = (),
        *,
        trust: bool = False,
        sampled: bool = False,
    ) -> None:
        self.path = path
        self._content = content
        self.companions = companions
        """In `Source.build`, the run's other files, in the order in which its source lists them."""
        self.trust = trust
        """Whether the user allows the file to run code of its own."""
        self.sampled = sampled
        """Whether actions are to be sampled. If not, the likeliest are taken."""

    @cached_property
    def content(self) -> bytes:
        """The file's bytes, or none for a folder. In a job, the very bytes that were hashed."""
        if self._content is not None:
            return self._content
        return self.path.read_bytes() if self.path.is_file() else b""

    @cached_property
    def members(self) -> dict[str, str]:
        """If the file is a zip archive, the full name of each member by the name's last part."""
        try:
            with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
                return {name.rpartition("/")[2]: name for name in archive.namelist()}
        except (zipfile.BadZipFile, OSError, ValueError):
            return {}

    @cached_property
    def torch_pickle(self) -> bytes:
        """If `torch.save` wrote the file, the bytes of its pickle, which are not run."""
        if self.content.startswith(_LEGACY_TORCH_MAGIC):
            return self.content
        try:
            with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
                return archive.read(self.members["data.pkl"])
        except (zipfile.BadZipFile, OSError, ValueError, KeyError):
            return b""


@dataclass(frozen=True)
class Runs:
    """What a source can tell about an agent's training runs before any job has started."""

    files: list[list[Path]]
    """For each run its own file, and then the others that it reads. All get hashed and locked."""
    stateful: bool = True
    """False only if the agent is known to have no state."""
    networks: list[NetworkConfig] = field(default_factory=list)
    """The config of each run, if the agent is one of lesion's networks."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Values that the files give for the agent's keys, such as `frame_stack`."""
    sampled: bool = False
    """Whether its actions are sampled if the study does not say."""


@dataclass(frozen=True)
class Setup:
    """What an agent's files add to the command line of `lesion examine`."""

    files: list[Path]
    """The file of each run, which is copied into the study folder."""
    env: str | None = None
    options: Options = field(default_factory=dict)
    wrappers: Sequence[str | dict[str, Options]] = ()
    normalize: Sequence[str] = ()
    frame_stack: int | None = None
    sampled: bool | None = None
    modules: Sequence[str] = ()
    """The modules that loading the files will import. Those of the user's are copied too."""
    warnings: Sequence[str] = ()


class Source(Settings):
    """A kind of agent file. Its fields are the agent's `options`, and only `build` is required.

    The other methods run while a study is planned. They must run no code of the file's, and a
    built-in source leaves heavy imports to `build`.
    """

    suffixes: ClassVar[tuple[str, ...]] = ()
    """A file that no source recognises goes by its suffix, so that `build` can name its damage."""

    def recognises(self, file: AgentFile) -> bool:
        """Whether the file is of this kind. By default, any file is."""
        return file.path.is_file()

    def reads(self, path: Path) -> list[Path]:
        """The other files or folders that belong to the run at `path`.

        They are hashed, locked and copied with it, and a pattern that matches them too does not
        take them for runs.
        """
        return []

    @abstractmethod
    def build(self, file: AgentFile, task: Task) -> Any:
        """The run's policy: an object with `initial_state` and `step`, as an adapter returns.

        `task.observation_space` and `task.actions.space` are Gymnasium spaces. The built-in
        sources return an `Agent`, which the runner plays as it is.
        """

    def untrained(self, file: AgentFile, task: Task) -> Any:
        """As `build`, but with new weights like those from which its training started. It is the
        baseline that shows what training has added."""
        raise Unavailable("an agent from outside has no initial checkpoint.")

    def steps(self, file: AgentFile) -> int | None:
        """How many steps of training the file has had, if it records that. By default a
        checkpoint's step is read from its name."""
        return None

    def check_runs(self, files: list[AgentFile], task: Task, settings: TaskSettings) -> Runs:
        """Describes the runs in the files. Raises if they are not independent, or cannot be
        played on the task, which was made from `settings`."""
        check_independent([file.path for file in files])
        return Runs([[file.path, *self.companions(file.path)] for file in files])

    def setup(self, files: list[AgentFile], env: str | None, wrapped: bool) -> Setup:
        """What the files tell `lesion examine`, whose user named `env`, and wrappers if `wrapped`.

        Raises if they are not independent runs, which the names of their copies will not show.
        """
        paths = [file.path for file in files]
        check_independent(paths)
        return Setup(paths)

    def companions(self, path: Path) -> list[Path]:
        """The files that `reads` lists, with each folder replaced by the files in it."""
        files = []
        read = self.reads(path)
        for listed in map(Path, [read] if isinstance(read, str | Path) else read):
            if listed.is_dir():
                files += sorted(inside for inside in listed.rglob("*") if inside.is_file())
            else:
                files.append(listed)
        return [file for file in dict.fromkeys(files) if file != path]


def require_extra(path: Path, extra: str, modules: list[str]) -> None:
    """Raises unless the modules that the file needs are installed."""
    if not all(map(find_spec, modules)):
        packages = " ".join(name.replace("_", "-") for name in modules)
        raise LesionError(
            f"{path} needs lesion's extra {extra}, which is not installed. Run: "
            f"pip install {packages}"
        )
