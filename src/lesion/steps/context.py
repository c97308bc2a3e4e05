"""What a step is handed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lesion.provenance.files import read_json


@dataclass(frozen=True)
class Context:
    settings: dict[str, Any]
    inputs: dict[str, Path]
    outputs: dict[str, Path]
    """Where to write; they are moved into place once the step has finished."""
    tell: Callable[[str], None]
    """Shows progress."""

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
