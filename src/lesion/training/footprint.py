"""How much memory training takes, from what autograd keeps of a few steps."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from lesion.agents.actor_critic import Network
from lesion.agents.config import NetworkConfig
from lesion.agents.hollow import hollow_network
from lesion.agents.modules import BATCH_STEP
from lesion.study.training import Training
from lesion.tasks.base import Task
from lesion.training.observations import MOST_IN_MEMORY

LIBRARIES = 400 * 2**20
"""The bytes that Python and its libraries take, whatever is trained."""
_MOST_ACTIVATIONS = 128 * 2**20  # of the encoder, in bytes
_BACKWARD = 2  # the peak of a backward pass, over what the forward one kept
_WEIGHT_COPIES = 8  # with gradients, Adam's two moments, and all three once more while saving
_RECORD = 200  # bytes a step, beside its logits and its mask
_LONGEST_TRIAL = 1024
"""About the most steps over which a network's memory module is run to measure it."""
_NARROW = 256
"""Networks more than twice this wide are not run; their needs are extrapolated."""


class Footprint(NamedTuple):
    """Bytes at the peak, by what they grow with."""

    network: int
    update: int
    """For the steps that an update plays."""
    minibatch: int

    @property
    def total(self) -> int:
        return LIBRARIES + sum(self)


def rows_at_once(network: Network) -> int:
    """How many observations the encoder can learn from in one piece."""
    return BATCH_STEP * max(1, _MOST_ACTIVATIONS // (BATCH_STEP * _encoder_bytes(network)))


def footprint_of(config: NetworkConfig, task: Task, settings: Training, length: int) -> Footprint:
    """The `footprint` of a network that need not fit here. Activations grow in proportion to the
    width, so those of a wide network follow from two narrower ones."""
    if config.width <= 2 * _NARROW:
        return footprint(hollow_network(config), task, settings, length)
    narrow, wider = (
        footprint_of(replace(config, width=width, head_width=width), task, settings, length)
        for width in (_NARROW, 2 * _NARROW)
    )
    further = config.width / _NARROW - 1
    return Footprint(
        network=4 * _WEIGHT_COPIES * hollow_network(config).parameter_count(),
        update=round(narrow.update + further * (wider.update - narrow.update)),
        minibatch=round(narrow.minibatch + further * (wider.minibatch - narrow.minibatch)),
    )


def footprint(network: Network, task: Task, settings: Training, length: int) -> Footprint:
    """Estimates the memory that training this network takes, on episodes of `length` steps."""
    episodes = settings.episodes_per_update(length)
    steps = episodes * length
    chunk = settings.chunk if settings.method == "ppo" else None
    sequence = min(length, chunk or length)
    minibatch_rows = sequence * ceil((steps // sequence) / settings.minibatches_per_update(steps))
    state_bytes = sum(leaf.nbytes for leaf in network.memory.initial(1))
    encoder_bytes = _encoder_bytes(network)

    observations = 2 * min(MOST_IN_MEMORY, 4 * network.config.inputs * steps)
    playing = episodes * (encoder_bytes + 3 * state_bytes)
    step_bytes = _RECORD + 5 * task.actions.outputs
    if chunk:
        step_bytes += state_bytes // sequence
    activations = minibatch_rows * _memory_bytes(network, task, length, bool(chunk))
    activations += min(minibatch_rows, rows_at_once(network)) * encoder_bytes
    return Footprint(
        network=4 * _WEIGHT_COPIES * network.parameter_count(),
        update=observations + playing + 3 * steps * step_bytes,
        minibatch=_BACKWARD * activations,
    )


def _encoder_bytes(network: Network) -> int:
    """The bytes that the encoder keeps for its gradient, for each observation."""
    inputs = network.config.inputs
    saved_bytes = _saved_bytes_per_row(
        network, lambda rows: network.encode(torch.zeros(rows, inputs)), BATCH_STEP
    )
    return 4 * inputs + saved_bytes


def _memory_bytes(network: Network, task: Task, length: int, chunked: bool) -> int:
    """The bytes that the memory and the heads keep for their gradient, for each step. A step costs
    most once a window is full."""
    full = (network.config.declaration().reach or BATCH_STEP) + 1

    def learn(steps: int) -> object:
        actions = torch.as_tensor(task.actions.for_network(task.actions.blank(steps)))
        features = torch.zeros(1, steps, network.config.width, requires_grad=True)
        return network.heads(network.memory(features, actions[None]))

    before = full if chunked or length > full else max(1, length - 4)
    return (
        _saved_bytes_per_row(network, learn, min(_LONGEST_TRIAL, before), more=4)
        + 20 * task.actions.outputs
    )


def _saved_bytes_per_row(
    network: Network, work: Callable[[int], object], count: int, more: int = 0
) -> int:
    """The bytes that `work(rows)` keeps for its gradient, for each further row. It compares `count`
    rows with `more` beyond that, by default twice as many."""

    def saved_bytes(rows: int) -> int:
        tensors: list[Tensor] = []
        with torch.autograd.graph.saved_tensors_hooks(tensors.append, lambda _: torch.empty(0)):
            work(rows)
        storages = (tensor.untyped_storage() for tensor in tensors if tensor is not None)
        return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())

    more = more or count
    network.eval()  # so that no running statistic takes in these zeros
    with torch.random.fork_rng([]):
        growth = saved_bytes(count + more) - saved_bytes(count)
    network.train()
    return max(0, growth // more)
