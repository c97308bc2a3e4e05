"""Plays a network step by step, and skips the work whose result nobody needs."""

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
        self.sites, self.reach = network.config.sites(), network.config.declaration().reach
        self._actions, config, space = task.actions, network.config, task.observation_space
        usual = config.seen_space(task) == space and config.plain_bytes == has_plain_bytes(space)
        self._numbers = (
            task.numbers if usual and not config.input_centre else config.flattener(task)
        )
        self._encode: Encode = network.encode

    def flattened(self, observation: Observation) -> np.ndarray:
        return self._numbers(observation)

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
        return _output(*self._step(self._numbers(observation), state, hooks))

    @torch.inference_mode()
    def step_live(
        self,
        observation: Observation,
        state: State,
        mask: np.ndarray | None,
        hooks: StepHooks,
        live: np.ndarray,
    ) -> Output:
        if state or not self.network.costly or live.all():
            return self.step(observation, state, mask, hooks)
        count = -(-int(live.sum()) // BATCH_STEP) * BATCH_STEP
        rows = np.argsort(~live, kind="stable")[:count]
        logits, value = torch.zeros(len(live), self._actions.outputs), torch.zeros(len(live))
        own = self._step(self._numbers(observation)[rows], state, hooks.of_rows(rows))
        logits[torch.as_tensor(rows)], value[torch.as_tensor(rows)] = own[1:]
        return _output(state, logits, value)

    def _step(
        self, numbers: np.ndarray, state: State, hooks: StepHooks
    ) -> tuple[State, Tensor, Tensor]:
        features = self.network.encode(hooks(FLATTENED, torch.as_tensor(numbers)), hooks)
        readout, state = self.network.memory.step(hooks("features", features), state, hooks)
        logits, value = self.network.heads(hooks("readout", readout))
        return state, hooks(POLICY_SITE, logits), value

    @torch.inference_mode()
    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, demand: Demand
    ) -> Output:
        numbers, (live, needed) = self._numbers(observation), demand
        if state and not _worth_picking(live):
            return _output(*self._skim(numbers, state, needed))
        picked = live if state else needed
        rows = torch.as_tensor(np.flatnonzero(picked))
        logits, value = torch.zeros(len(live), self._actions.outputs), torch.zeros(len(live))
        if len(rows):
            own = tuple(leaf.index_select(0, rows) for leaf in state)
            own, logits[rows], value[rows] = self._skim(numbers[picked], own, needed[picked])
            state = tuple(old.index_copy(0, rows, new) for old, new in zip(state, own, strict=True))
        return _output(state, logits, value)

    def _skim(
        self, numbers: np.ndarray, state: State, needed: np.ndarray
    ) -> tuple[State, Tensor, Tensor]:
        network, features = self.network, self._encode(torch.as_tensor(numbers))
        if needed.any() and not _worth_picking(needed, share=0.5):
            readout, state = network.memory.step(features, state, NO_HOOKS)
            return state, *network.heads(readout)
        logits, value = torch.zeros(len(needed), self._actions.outputs), torch.zeros(len(needed))
        if len(rows := torch.as_tensor(np.flatnonzero(needed))):
            own = (features[rows], tuple(leaf[rows] for leaf in state))
            logits[rows], value[rows] = network.heads(network.memory.step(*own, NO_HOOKS)[0])
        return network.memory.advance(features, state), logits, value

    @torch.inference_mode()
    def remember(self, state: State, actions: np.ndarray) -> State:
        taken = torch.as_tensor(self._actions.for_network(actions))
        return self.network.memory.remember(state, self.network.own_actions(taken))


def use_one_thread() -> None:
    """Sums split over threads round differently, and results must not depend on `--cores`."""
    torch.set_num_threads(1)


def _worth_picking(rows: np.ndarray, share: float = 0.25) -> bool:
    return len(rows) - int(np.count_nonzero(rows)) >= max(_ROWS_WORTH_SKIPPING, share * len(rows))


def _output(state: State, logits: Tensor, value: Tensor) -> Output:
    return Output(state, logits=logits.numpy(force=True), value=value.numpy(force=True))
