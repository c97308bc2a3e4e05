"""Loads a run's agent through its selection lock, and only if its files match their hashes.

The lock is the record of which checkpoints were selected, with the hash of each file.
"""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer

from lesion.agents.base import Agent
from lesion.agents.sources.adapter import AdapterAgent, PolicyAgent, seed_for_building
from lesion.agents.sources.base import AgentFile, Source
from lesion.agents.sources.registry import SOURCES, source_of
from lesion.errors import LesionError, SettingError, Unavailable
from lesion.files import content_hash, path_hash
from lesion.study.fields import blame
from lesion.study.secrets import resolve
from lesion.tasks.base import Task
from lesion.training.selection import SOLVED, Checkpoint, Lock

_KEYS_FOR_SOURCES = ("normalize", "frame_stack")
"""Keys of the agent itself that reach its source as options."""


class AgentLoader(BaseModel, defer_build=True):
    """The keys of a study that say how an agent is loaded; `AgentSettings` describes them."""

    adapter: str | None
    options: dict[str, Any]
    sampled: bool
    normalize: str | None = None
    frame_stack: int | None = None
    trust: bool = False
    critic: bool = True
    """False for a network of ours whose values were never trained."""
    source: str | None = None

    @model_serializer(mode="wrap")
    def _without_empty_source(self, dump: SerializerFunctionWrapHandler) -> Any:
        return {key: value for key, value in dump(self).items() if key != "source" or value}

    @property
    def _run_seed(self) -> int:
        """Gives each run an untrained form of its own."""
        return 0

    def load(self, lock: Lock, checkpoint: str, task: Task) -> Agent:
        """The agent at the lock's `selected`, `solved`, `early` or `initial` checkpoint."""
        locked = getattr(lock, checkpoint)
        if locked is None and lock.rule and checkpoint == "solved":
            if lock.validation[-1].success is None:
                raise Unavailable("without info['is_success'], no checkpoint counts as solved.")
            raise Unavailable(f"no checkpoint reached {SOLVED:.0%} success in validation.")
        made_anew = locked is None and checkpoint == "initial" and not self.adapter
        if made_anew:
            locked = lock.selected
        if locked is None and checkpoint != "selected":
            raise Unavailable(f"an agent from outside has no {checkpoint} checkpoint.")
        if self.adapter and locked is None:
            return AdapterAgent(self.adapter, task, **self.options)
        file = self._verified(locked)
        if self.adapter:
            return AdapterAgent(self.adapter, task, str(file.path), **self.options)
        companions = locked.companions or lock.companions
        file.companions = [self._verified(companion) for companion in companions]
        source = self.source_of([file])
        seed_for_building(self._run_seed if made_anew else 0)
        built = source.untrained(file, task) if made_anew else source.build(file, task)
        if not isinstance(built, Agent):
            return PolicyAgent(built, f"the source {self.source or type(source).__name__}", task)
        if not self.critic:
            built.has_critic = False
        return built

    def named_source(self) -> Source | None:
        """The source that the study names, with the agent's options; None if it names none."""
        if self.source is None:
            return None
        with blame("source"):
            kind = SOURCES.find(self.source)
        return self._with_options(kind)

    def source_of(self, files: list[AgentFile]) -> Source:
        """The source that loads these files, with the agent's options."""
        named = self.named_source()
        detected = source_of(files, named)
        if named:
            return named
        if self.options and not type(detected).model_fields.keys() - _KEYS_FOR_SOURCES:
            raise SettingError(("options",), "this applies only to an adapter or an exported file.")
        return self._with_options(type(detected))

    def file(self, path: Path, content: bytes | None = None) -> AgentFile:
        """The file at `path`, as a source is handed it."""
        return AgentFile(path, content, trust=self.trust, sampled=self.sampled)

    def _with_options(self, kind: type[Source]) -> Source:
        """Makes a source of that kind from the agent's options, with secrets filled in."""
        options = resolve(self.options)
        for key in _KEYS_FOR_SOURCES:
            if value := getattr(self, key):
                if key not in kind.model_fields:
                    raise SettingError((key,), "this applies only to Stable-Baselines3 zips.")
                options = {**options, key: value}
        with blame("options"):
            return kind.parse(options)

    def _verified(self, locked: Checkpoint) -> AgentFile:
        """Reads a locked file, and raises unless it has the hash that was locked."""
        path = Path(locked.file)
        if not path.exists():
            raise LesionError(f"the selected checkpoint {path} is missing. Run the workflow again.")
        content = None if path.is_dir() else path.read_bytes()
        digest = path_hash(path) if content is None else content_hash(content)
        if digest != locked.sha256:
            raise LesionError(
                f"{path} has SHA-256 {digest[:12]}…, but the selection locked "
                f"{locked.sha256[:12]}…, so it is not used. Run the workflow again: it rebuilds "
                "what has changed."
            )
        return self.file(path, content)
