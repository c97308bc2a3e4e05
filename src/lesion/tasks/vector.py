"""Gymnasium's VectorEnv as a simulator, in any autoreset mode."""

import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import iterate

from lesion.errors import LesionError
from lesion.tasks.actions import Actions
from lesion.tasks.base import Cue, Info
from lesion.tasks.infos import stacked_masks
from lesion.tasks.labels import Labels, LabelsFailed
from lesion.tasks.simulator import Infos, Simulator, Step, ends_unseen
from lesion.tasks.spaces import Observation, stack
from lesion.tasks.success import SUCCESS_KEYS, final_info
from lesion.tasks.trees import is_tensor, leaves, map_with_path, to_numpy

_FINAL_OBSERVATION = ("final_obs", "final_observation")  # its key now, and before Gymnasium 1.1


class VectorSimulator(Simulator):
    """Gymnasium's own sync and async vectors give each slot its episode's seed. Any other is seeded
    as a whole, with the seed of the batch's first episode.

    `labels` are called with the vector, its observations and its `info`, and give columns [slot].
    """

    slots_may_interact = True
    slots: int

    def __init__(self, env: VectorEnv, labels: Labels | None, metrics: Sequence[str]) -> None:
        self.env, self.slots = env, env.num_envs
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space
        self._labels, self._scores = labels, {*SUCCESS_KEYS, *metrics}
        self._actions = Actions(self.action_space)
        self.seeds_each_slot = isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = getattr(mode, "value", mode)
        self._infos: list[Info] = []
        """Each slot's latest `info`."""

    def reset(
        self, seeds: np.ndarray, cues: Sequence[Cue]
    ) -> tuple[Observation, Sequence[Info], Collection[str]]:
        self._count = len(seeds)
        # Spare slots repeat the batch's episodes, so that no seed of another split is played.
        slot_seeds = np.resize(seeds, self.slots).tolist()
        slot_cues = [cues[slot % len(cues)] for slot in range(self.slots)]
        asked = [cue for cue in dict.fromkeys(cues) if cue is not None]
        if not self.seeds_each_slot:
            observation = self._reset(slot_seeds[0], {"cue": slot_cues} if asked else None)
        else:
            observation = self._reset(slot_seeds, None)
            for cue in asked:  # the options of one reset reach all of its slots
                mask = np.array([each == cue for each in slot_cues])
                observation = self._reset(slot_seeds, {"cue": cue}, mask)
        infos = self._infos[: self._count]
        return self._in_use(observation), infos, set().union(*infos)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Step:
        moves = self._idle_actions()
        moves[np.flatnonzero(active)] = actions[active]
        if self._tensor is not None:  # a simulator that gives tensors takes them too
            moves = sys.modules["torch"].as_tensor(moves, device=self._tensor.device)
        observation, *results, info = self.env.step(moves)
        reward, terminated, truncated = (np.array(to_numpy(values)) for values in results)
        terminated, truncated = terminated.astype(bool), truncated.astype(bool)
        self._infos = self._read(observation, info)
        ended = terminated | truncated
        infos, observation = self._infos[: self._count], self._in_use(observation)
        for slot in np.flatnonzero(ended[: self._count] & active).tolist():
            _put_final_observation(observation, slot, infos[slot])
            infos[slot] = _last_info(infos[slot])
        if self._mode == "Disabled" and ended.any():  # a finished slot may not be stepped
            self._reset(None, None, ended)
        used, keys = slice(self._count), set().union(*infos)
        return Step(observation, reward[used], terminated[used], truncated[used], infos, keys)

    def close(self) -> None:
        self.env.close()

    def _reset(self, seed: Any, options: Info | None, mask: np.ndarray | None = None) -> Any:
        """Resets all slots, or those that `mask` marks, and returns all slots' observations."""
        if mask is not None:
            options = {**(options or {}), "reset_mask": mask}
        asking = self._labels.asking_for(self.env, options) if self._labels else nullcontext()
        with asking:
            observation, info = self.env.reset(seed=seed, options=options)
        self._tensor = next(filter(is_tensor, leaves(observation)), None)
        infos = self._read(observation, info)
        if mask is not None:
            infos = [infos[slot] if mask[slot] else old for slot, old in enumerate(self._infos)]
        self._infos = infos
        return observation

    def _read(self, observation: Any, info: Mapping[str, Any]) -> list[Info]:
        """Each slot's `info`, with the labels."""
        if not isinstance(info, Mapping):
            raise LesionError("a vector's info should be one dict. Leave out DictInfoToList.")
        labels = self._labels(self.env, observation, info) if self._labels else {}
        sees_last_state = self._mode in ("NextStep", "Disabled")
        if not sees_last_state and (cause := ends_unseen(labels, self._scores)):
            raise LabelsFailed(cause)
        columns = {
            key: values for key, values in info.items() if key.removeprefix("_") not in labels
        }
        return list(Infos(_in_numpy(columns | labels), self.slots))

    def _in_use(self, observation: Any) -> Observation:
        """A copy of the observations of the batch's episodes."""
        if any(isinstance(leaf, str) for leaf in leaves(observation)):  # texts come as a tuple
            each = list(iterate(self.env.observation_space, observation))
            return stack(self.observation_space, each[: self._count])
        return map_with_path(lambda _, part: to_numpy(part)[: self._count].copy(), observation)

    def _idle_actions(self) -> np.ndarray:
        """For each slot its first legal action, or the centre of a Box."""
        given = [info.get("action_mask") for info in self._infos]
        has_mask = self._actions.counts and any(mask is not None for mask in given)
        mask = stacked_masks(given, self._actions) if has_mask else None
        draws = np.full((self.slots, self._actions.size), 0.5)
        return self._actions.batch_for_env(self._actions.pick(draws, mask))


def _in_numpy(tree: Any) -> Any:
    return map_with_path(lambda _, leaf: to_numpy(leaf) if is_tensor(leaf) else leaf, tree)


def _last_info(info: Info) -> Info:
    """The `info` of an episode's last step. In a slot that has been reset at once, all that lies
    outside `final_info` is of the next episode."""
    return final_info({"final_info": info["final_info"]}) if "final_info" in info else info


def _put_final_observation(observation: Observation, slot: int, info: Info) -> None:
    """Writes an episode's last observation into the batch, if a reset has taken its place."""
    for key in _FINAL_OBSERVATION:
        if key in info:
            for part, last in zip(leaves(observation), leaves(info[key]), strict=True):
                part[slot] = last
