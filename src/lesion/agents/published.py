"""The checkpoint layout of Turner et al.'s maze policy (`model_rand_region_5.pth`)."""

import io
from pathlib import Path

import torch

from lesion.agents.blueprint import Blueprint
from lesion.agents.network import Network
from lesion.errors import LesionError

_PREFIXES = {"encoder.": "embedder.", "policy.": "fc_policy.", "value.": "fc_value."}
_SIZING = [
    f"embedder.{name}.weight" for name in ("block1.conv", "block2.conv", "block3.conv", "fc")
]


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
    network = Network(Blueprint.published(channels, width))
    wanted = {_their_name(key): (key, value.shape) for key, value in network.state_dict().items()}
    _require(path, stored, list(wanted))
    for name, (_, shape) in wanted.items():
        if stored[name].shape != shape:
            found = list(stored[name].shape)
            raise LesionError(f"{path}: {name} has shape {found}, but should have {list(shape)}.")
    network.load_state_dict({key: stored[name] for name, (key, _) in wanted.items()})
    return network


def _their_name(key: str) -> str:
    return next(
        new + key.removeprefix(old) for old, new in _PREFIXES.items() if key.startswith(old)
    )


def _require(path: Path, stored: dict[str, torch.Tensor], keys: list[str]) -> None:
    missing = [key for key in keys if not torch.is_tensor(stored.get(key)) or not stored[key].ndim]
    if missing:
        raise LesionError(
            f"{path} lacks {', '.join(missing[:4])}{' and more' * (len(missing) > 4)}. It needs a "
            "weight and a bias for embedder.block{1,2,3}.{conv,res{1,2}.conv{1,2}}, embedder.fc, "
            "fc_policy and fc_value."
        )
