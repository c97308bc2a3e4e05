"""Our networks as files: safetensors, which hold no code, and IMPALA weights in a `.pth`."""

import io
from pathlib import Path

import safetensors.torch
import torch

from lesion.agents.actor_critic import Network
from lesion.agents.config import NetworkConfig
from lesion.agents.loaders.formats import format_of
from lesion.agents.network_agent import NetworkAgent, use_one_thread
from lesion.errors import LesionError
from lesion.files import write_atomically
from lesion.tasks.base import Task

_PREFIXES = {"encoder.": "embedder.", "policy.": "fc_policy.", "value.": "fc_value."}
_SIZING = [*(f"embedder.block{i}.conv.weight" for i in (1, 2, 3)), "embedder.fc.weight"]


def save_network(network: Network, path: Path) -> None:
    """Writes the weights as safetensors, with the config in the header."""
    content = safetensors.torch.save(network.state_dict(), network.config.metadata())
    write_atomically(path, content)


def open_checkpoint(path: Path, content: bytes, task: Task) -> NetworkAgent:
    """Takes the file's bytes, so that a caller can hash exactly what gets loaded."""
    use_one_thread()
    config = NetworkConfig.from_checkpoint(path, content)
    config.check_fits(path, task)
    if format_of(path, content) == "maze":
        return NetworkAgent(published_network(path, content), task)
    network = Network(config)
    try:
        network.load_state_dict(safetensors.torch.load(content))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise LesionError(f"{path} is damaged: {error}") from None
    return NetworkAgent(network, task)


def published_network(path: Path, content: bytes) -> Network:
    """Widths are read from the file. `weights_only` keeps it from running any code."""
    try:
        stored = dict(torch.load(io.BytesIO(content), "cpu", weights_only=True)["model_state_dict"])
    except Exception as error:
        cause = f"should hold only tensors, under the key model_state_dict ({type(error).__name__})"
        raise LesionError(
            f"{path} {cause}. To load other files, give the agent an adapter."
        ) from None
    _require(path, stored, _SIZING)
    *channels, width = (len(stored[key]) for key in _SIZING)
    network = Network(NetworkConfig.published(channels, width))
    wanted = {_their_name(key): (key, value.shape) for key, value in network.state_dict().items()}
    _require(path, stored, list(wanted))
    for name, (_, shape) in wanted.items():
        if stored[name].shape != shape:
            found = list(stored[name].shape)
            raise LesionError(f"{path}: {name} has shape {found}, but should have {list(shape)}.")
    network.load_state_dict({key: stored[name] for name, (key, _) in wanted.items()})
    return network


def _their_name(key: str) -> str:
    return next(new + key[len(old) :] for old, new in _PREFIXES.items() if key.startswith(old))


def _require(path: Path, stored: dict[str, torch.Tensor], keys: list[str]) -> None:
    missing = [key for key in keys if not torch.is_tensor(stored.get(key)) or not stored[key].ndim]
    if missing:
        raise LesionError(
            f"{path} lacks {', '.join(missing[:4])}{' and more' * (len(missing) > 4)}. It needs a "
            "weight and a bias for embedder.block{1,2,3}.{conv,res{1,2}.conv{1,2}}, embedder.fc, "
            "fc_policy and fc_value."
        )
