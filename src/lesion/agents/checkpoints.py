"""Networks as safetensors files, which hold no code."""

from pathlib import Path

import safetensors.torch

from lesion.agents.blueprint import Blueprint, is_published
from lesion.agents.network import Network, NetworkAgent, use_one_thread
from lesion.agents.published import published_network
from lesion.errors import LesionError
from lesion.provenance.files import write_atomically
from lesion.tasks.base import Task


def save_network(network: Network, path: Path) -> None:
    content = safetensors.torch.save(network.state_dict(), network.blueprint.metadata())
    write_atomically(path, content)


def open_checkpoint(path: Path, content: bytes, task: Task) -> NetworkAgent:
    """Takes the file's bytes, so that a caller can hash exactly what gets loaded."""
    use_one_thread()
    blueprint = Blueprint.from_checkpoint(path, content)
    blueprint.check_fits(path, task)
    if is_published(path):
        return NetworkAgent(published_network(path, content), task)
    network = Network(blueprint)
    try:
        network.load_state_dict(safetensors.torch.load(content))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise LesionError(f"{path} is damaged: {error}") from None
    return NetworkAgent(network, task)
