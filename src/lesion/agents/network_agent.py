"""Plays a network step by step, and skips the work whose result nobody needs."""

from math import ceil

import numpy as np
import torch
from torch import Tensor

from lesion.agents.actor_critic import Network
from lesion.agents.base import Agent, Demand, Output, State
from lesion.agents.encoder import POLICY_SITE
from lesion.agents.encoding_cache import Encode, EncodingCache
from lesion.agents.hooks import FLATTENED, NO_HOOKS, StepHooks
from lesion.agents.modules import BATCH_STEP
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation, has_plain_bytes

_ROWS_WORTH_SKIPPING = 48  # for fewer, picking out the rest costs more than it saves


class NetworkAgent(Agent):
    """A network as the episode runner sees it."""

    def __init__(self, network: Network, task: Task) -> None:
        self.network = self.module = network
        config = network.config
        self.sites = config.sites()
        self.reach = config.declaration().reach
        self._actions = task.actions
        space = task.observation_space
        usual = config.seen_space(task) == space and config.plain_bytes == has_plain_bytes(space)
        if usual and not config.input_centre:
            self._flatten = task.numbers  # the recorder shares this, and its last result
        else:
            self._flatten = config.flattener(task)
        self._encode: Encode = network.encode

    def flattened(self, observation: Observation) -> np.ndarray:
        return self._flatten(observation)

    def begin(self, seed: int) -> None:
        if self.network.costly:
            self._encode = EncodingCache(self.network.encode)

    def initial_state(self, batch: int) -> State:
        return self.network.memory.initial(batch)

    def leaf_names(self, state: State) -> list[str]:
        return list(self.network.memory.state_names) or super().leaf_names(state)

    @torch.inference_mode()
    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        return _output(*self._step(self._flatten(observation), state, hooks))

    @torch.inference_mode()
    def step_live(
        self,
        observation: Observation,
        state: State,
        mask: np.ndarray | None,
        hooks: StepHooks,
        live: np.ndarray,
    ) -> Output:
        """A step with hooks. A network with a costly encoder and no state runs only the `live`
        rows, those of unfinished episodes, and gives zeros for the rest."""
        if state or not self.network.costly or live.all():
            return self.step(observation, state, mask, hooks)
        count = ceil(live.sum() / BATCH_STEP) * BATCH_STEP
        rows = np.argsort(~live, kind="stable")[:count]  # the live ones, and a few to fill up
        logits, value = self._zero_outputs(len(live))
        index = torch.as_tensor(rows)
        numbers = self._flatten(observation)[rows]
        _, logits[index], value[index] = self._step(numbers, state, hooks.of_rows(rows))
        return _output(state, logits, value)

    def _step(
        self, numbers: np.ndarray, state: State, hooks: StepHooks
    ) -> tuple[State, Tensor, Tensor]:
        """The next state, the logits and the values, with each site passed through the hooks."""
        features = self.network.encode(hooks(FLATTENED, torch.as_tensor(numbers)), hooks)
        readout, state = self.network.memory.step(hooks("features", features), state, hooks)
        logits, value = self.network.heads(hooks("readout", readout))
        return state, hooks(POLICY_SITE, logits), value

    @torch.inference_mode()
    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, demand: Demand
    ) -> Output:
        """A step without hooks. Where that saves time, it advances only the rows in `demand.live`,
        and computes logits and values only for those in `demand.needed`."""
        numbers = self._flatten(observation)
        live, needed = demand
        if state and not _worth_picking(live):
            return _output(*self._skim(numbers, state, needed))
        picked = live if state else needed
        rows = torch.as_tensor(np.flatnonzero(picked))
        logits, value = self._zero_outputs(len(live))
        if len(rows):
            part = tuple(leaf.index_select(0, rows) for leaf in state)
            part, logits[rows], value[rows] = self._skim(numbers[picked], part, needed[picked])
            state = tuple(
                old.index_copy(0, rows, new) for old, new in zip(state, part, strict=True)
            )
        return _output(state, logits, value)

    def _skim(
        self, numbers: np.ndarray, state: State, needed: np.ndarray
    ) -> tuple[State, Tensor, Tensor]:
        """The next state of every row, with logits and values at least in the `needed` ones."""
        network = self.network
        features = self._encode(torch.as_tensor(numbers))
        if needed.any() and not _worth_picking(needed, share=0.5):
            readout, state = network.memory.step(features, state, NO_HOOKS)
            return state, *network.heads(readout)
        logits, value = self._zero_outputs(len(needed))
        rows = torch.as_tensor(np.flatnonzero(needed))
        if len(rows):
            part = tuple(leaf[rows] for leaf in state)
            readout, _ = network.memory.step(features[rows], part, NO_HOOKS)
            logits[rows], value[rows] = network.heads(readout)
        return network.memory.advance(features, state), logits, value

    def _zero_outputs(self, batch: int) -> tuple[Tensor, Tensor]:
        return torch.zeros(batch, self._actions.outputs), torch.zeros(batch)

    @torch.inference_mode()
    def remember(self, state: State, actions: np.ndarray) -> State:
        taken = torch.as_tensor(self._actions.for_network(actions))
        return self.network.memory.remember(state, self.network.scaled_actions(taken))


def use_one_thread() -> None:
    """Limits torch to one thread. Sums that are split over threads round differently, and results
    must not depend on `--cores`."""
    torch.set_num_threads(1)


def _worth_picking(rows: np.ndarray, share: float = 0.25) -> bool:
    """Whether enough rows are false, in number and as a share, that skipping them pays."""
    return len(rows) - int(np.count_nonzero(rows)) >= max(_ROWS_WORTH_SKIPPING, share * len(rows))


def _output(state: State, logits: Tensor, value: Tensor) -> Output:
    return Output(state, logits=logits.numpy(force=True), value=value.numpy(force=True))
