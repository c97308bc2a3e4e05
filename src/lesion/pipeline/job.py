"""A job: what one run of a rule depends on and makes; and what its step is handed."""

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


@dataclass(frozen=True)
class Job:
    """Everything that one run of a workflow rule depends on and makes."""

    rule: str
    name: str
    """Unique within its rule, such as `quick/seal/gru/0`."""
    settings: dict[str, Any]
    """Its spec, as its receipt holds it."""
    inputs: dict[str, str]
    """Files and folders, by the name under which the step reads them."""
    outputs: dict[str, str]
    receipt: str
    import_path: list[str]
    """Folders whose modules the study may name."""
    device: str = "cpu"
    """Where its networks run. Recorded, but no cause: results move between devices."""
    folder_receipts: dict[str, str] = field(default_factory=dict)
    """For each folder among its inputs, the receipt that lists the files."""

    @property
    def label(self) -> str:
        return f"{self.rule} {self.name}"

    def context(self) -> "Context":
        """For reading its inputs where they lie, outside a run."""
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
    tell: Callable[[str], None] = lambda text: None
    """Shows progress."""

    def spec(self, kind: type[Model]) -> Model:
        return kind.model_validate(self.settings)

    def split(self, name: str) -> range:
        split = read_json(self.inputs[name])
        return range(split["start"], split["stop"])

    def each(self, name: str) -> dict[str, Path]:
        """The inputs of a pattern with wildcards, by their values, such as `gru/0`."""
        end = "/" + name
        return {k.removesuffix(end): v for k, v in self.inputs.items() if k.endswith(end)}

    def group(self, prefix: str) -> dict[str, Path]:
        """The inputs named `<prefix>/<name>`, by name."""
        start = prefix + "/"
        return {k.removeprefix(start): v for k, v in self.inputs.items() if k.startswith(start)}


def sorted_keys(settings: Any) -> Any:
    """Sorts nested mappings by key, so that reordering a study's options rebuilds nothing."""
    if not isinstance(settings, dict):
        return settings
    return {key: sorted_keys(value) for key, value in sorted(settings.items())}
