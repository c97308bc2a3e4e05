"""A job is one run of a workflow rule. Its step is the function that does the work."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from lesion.files import read_json

Model = TypeVar("Model", bound=BaseModel)
TRAINING = ("pilot", "train")
"""The rules whose finished jobs outlast an upgrade."""
OWN_LOG = "<the job's log>"
"""In a step's error, this stands for the path of its log."""


@dataclass(frozen=True)
class Job:
    """Everything that one run of a workflow rule depends on and makes."""

    rule: str
    name: str
    """Unique within its rule, such as `quick/seal/gru/0`."""
    settings: dict[str, Any]
    """The slice of the study that can change its outputs, as its receipt holds it."""
    inputs: dict[str, str]
    """Files and folders, by the name under which the step reads them."""
    outputs: dict[str, str]
    receipt: str
    import_path: list[str]
    """Folders whose modules the study may name."""
    device: str = "cpu"
    """Where its networks run. It is recorded, but results stay valid on another device."""
    folder_receipts: dict[str, str] = field(default_factory=dict)
    """For each folder among its inputs, the receipt that lists the files."""

    @property
    def label(self) -> str:
        return f"{self.rule} {self.name}"

    @property
    def runs_a_command(self) -> bool:
        """Whether it is a training by the user's own trainer."""
        return self.rule == "train" and "command" in self.settings

    def context(self) -> "Context":
        """Returns a context for reading the job's inputs where they lie, outside a run."""
        return Context(self.settings, {name: Path(path) for name, path in self.inputs.items()}, {})

    def to_json(self) -> bytes:
        return json.dumps(vars(self)).encode()

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        return cls(**json.loads(content))


@dataclass(frozen=True)
class Context:
    """What a step is handed: its job's settings, and its files by their names in the rule."""

    settings: dict[str, Any]
    inputs: dict[str, Path]
    outputs: dict[str, Path]
    """Where to write; they are moved into place once the step has finished."""
    show_progress: Callable[[str], None] = lambda text: None
    note_event: Callable[[str, list[Any], list[str]], None] = lambda *_: None
    """Records an audit event of another process as this job's: its name, its arguments, and the
    files of the calls that led to it."""

    def spec(self, kind: type[Model]) -> Model:
        """Returns the settings as the step's own kind of spec."""
        return kind.model_validate(self.settings)

    def split(self, name: str) -> range:
        """Returns the episode seeds of the split `train`, `validation` or `test`."""
        split = read_json(self.inputs[name])
        return range(split["start"], split["stop"])

    def each(self, name: str) -> dict[str, Path]:
        """Returns the files of an input whose pattern has wildcards, by the wildcards' values. So
        `each("lock")` gives each run's lock, under keys such as `gru/0`."""
        end = "/" + name
        return {
            key.removesuffix(end): path for key, path in self.inputs.items() if key.endswith(end)
        }

    def group(self, prefix: str) -> dict[str, Path]:
        """Returns the inputs that are named `<prefix>/<name>`, by name."""
        start = prefix + "/"
        return {k.removeprefix(start): v for k, v in self.inputs.items() if k.startswith(start)}


def sorted_keys(settings: Any) -> Any:
    """Sorts nested mappings by key, so that reordering a study's options rebuilds nothing."""
    if not isinstance(settings, dict):
        return settings
    return {key: sorted_keys(value) for key, value in sorted(settings.items())}
