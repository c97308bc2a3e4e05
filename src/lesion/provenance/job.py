"""A job: everything that one run of a workflow rule depends on and makes."""

import json
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Job:
    rule: str
    name: str
    """Unique within its rule, such as `quick/seal/gru/0`."""
    settings: dict[str, Any]
    """Its slice of the study: only what can change its outputs."""
    inputs: dict[str, str]
    """Files and folders, by the name under which the step reads them."""
    outputs: dict[str, str]
    receipt: str
    import_path: list[str]
    """Folders whose modules the study may name."""
    device: str = "cpu"
    """Where its networks run. Recorded, but no cause: results move between devices."""

    @property
    def label(self) -> str:
        return f"{self.rule} {self.name}"

    def to_json(self) -> bytes:
        return json.dumps(vars(self)).encode()

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        return cls(**json.loads(content))
