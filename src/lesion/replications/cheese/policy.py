"""Published policies for Procgen's maze, as a source: IMPALA weights that `torch.save` wrote."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesion import AgentFile, LesionError, NetworkConfig, NetworkSource

if TYPE_CHECKING:
    from lesion import Network

_PUBLISHED_NAMES = {"encoder": "embedder", "policy": "fc_policy", "value": "fc_value"}
# The first axis of these gives the channels of each block, and then the width.
_SIZING_WEIGHTS = [*(f"embedder.block{i}.conv.weight" for i in (1, 2, 3)), "embedder.fc.weight"]


class MazePolicy(NetworkSource):
    """A `.pth` file with the weights under `model_state_dict` or `state_dict`."""

    misfit_remedy = "The published maze policy needs the option pixels: procgen."

    def recognises(self, file: AgentFile) -> bool:
        return b"embedder.block1." in file.torch_pickle

    def config(self, file: AgentFile) -> NetworkConfig:
        """Assumes the published widths without loading. Sites and spaces do not depend on them."""
        return maze_config()

    def network(self, file: AgentFile) -> "Network":
        from lesion import Network

        stored = _read_weights(file)
        _check_has_weights(file.path, stored, _SIZING_WEIGHTS)
        *channels, width = (len(stored[name]) for name in _SIZING_WEIGHTS)
        network = Network(maze_config(channels, width))
        blank = network.state_dict()
        names = {key: published_name(key) for key in blank}
        _check_has_weights(file.path, stored, list(names.values()))
        for key, name in names.items():
            found, wanted = list(stored[name].shape), list(blank[key].shape)
            if found != wanted:
                raise LesionError(
                    f"{file.path}: {name} has shape {found}, but should have {wanted}."
                )
        network.load_state_dict({key: stored[name] for key, name in names.items()})
        return network


def maze_config(channels: Sequence[int] = (64, 128, 128), width: int = 256) -> NetworkConfig:
    """The policy's network on Procgen's pictures and actions; by default at its published size."""
    return NetworkConfig(
        inputs=64 * 64 * 3,
        actions=15,
        memory="none",
        options={},
        width=width,
        head_width=width,
        encoder={"name": "impala", "channels": list(channels)},
        image=[64, 64, 3],
    )


def published_name(key: str) -> str:
    """The name that the published file has for a key of our network's `state_dict`."""
    module, _, rest = key.partition(".")
    return f"{_PUBLISHED_NAMES[module]}.{rest}"


def _read_weights(file: AgentFile) -> dict[str, Any]:
    """The file's tensors by name. `weights_only` keeps it from running any code."""
    import torch

    try:
        saved = torch.load(io.BytesIO(file.content), "cpu", weights_only=True)
        stored = dict(saved.get("model_state_dict") or saved["state_dict"])
    except Exception as error:
        raise LesionError(
            f"{file.path} should hold only tensors, under the key model_state_dict or state_dict "
            f"({type(error).__name__}). To load other files, give the agent an adapter."
        ) from None
    return {name: value for name, value in stored.items() if torch.is_tensor(value) and value.ndim}


def _check_has_weights(path: Path, stored: dict[str, Any], names: list[str]) -> None:
    if missing := [name for name in names if name not in stored]:
        more = " and more" if len(missing) > 4 else ""
        raise LesionError(
            f"{path} lacks {', '.join(missing[:4])}{more}. It needs a weight and a bias for "
            "embedder.block{1,2,3}.{conv,res{1,2}.conv{1,2}}, embedder.fc, fc_policy and fc_value."
        )
