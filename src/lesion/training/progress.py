"""A run's record so far, saved with the weights so that a killed run can resume."""

import csv
import io
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import safetensors
import safetensors.torch

from lesion.provenance.files import write_atomically
from lesion.training.optimizer import Optimizer


@dataclass
class Progress:
    steps: int = 0
    curve: list[dict[str, Any]] = field(default_factory=list)
    """A row per update."""
    validation: list[dict[str, Any]] = field(default_factory=list)
    """A row per checkpoint."""

    def save(self, path: Path, optimizer: Optimizer) -> None:
        metadata = {"progress": json.dumps(asdict(self))}
        write_atomically(path, safetensors.torch.save(optimizer.state(), metadata))

    @classmethod
    def resume(cls, path: Path, optimizer: Optimizer) -> Self:
        """Restore what `save` wrote, weights too; with no such file, start afresh."""
        try:
            with safetensors.safe_open(path, "pt") as file:
                for name, tensor in optimizer.state().items():
                    tensor.copy_(file.get_tensor(name))
                return cls(**json.loads(file.metadata()["progress"]))
        except (FileNotFoundError, safetensors.SafetensorError):
            return cls()

    def curve_csv(self) -> bytes:
        text = io.StringIO()
        columns = list(self.curve[0]) if self.curve else ["steps"]
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.curve)
        return text.getvalue().encode()
