"""lesion's own checkpoints: safetensors, which hold no code, with the config in their header."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesion.agents.config import NetworkConfig
from lesion.agents.sources.base import AgentFile
from lesion.agents.sources.network import NetworkSource
from lesion.errors import LesionError
from lesion.tasks.base import Task

if TYPE_CHECKING:
    from lesion.agents.actor_critic import Network


class CheckpointSource(NetworkSource):
    """A file that `Network.save` wrote."""

    suffixes = (".safetensors",)

    def recognises(self, file: AgentFile) -> bool:
        return file.content[8:9] == b"{"  # eight bytes give the length of a JSON header

    def config(self, file: AgentFile) -> NetworkConfig:
        return NetworkConfig.from_checkpoint(file.path, file.content)

    def network(self, file: AgentFile) -> "Network":
        import safetensors.torch

        from lesion.agents.actor_critic import Network

        network = Network(self.config(file))
        try:
            network.load_state_dict(safetensors.torch.load(file.content))
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise LesionError(f"{file.path} is damaged: {error}") from None
        return network


def open_checkpoint(path: Path, content: bytes, task: Task) -> Any:
    """The `NetworkAgent` of the checkpoint with that content. Errors name it by `path`."""
    return CheckpointSource().build(AgentFile(path, content), task)
