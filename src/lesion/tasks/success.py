"""Reads whether an episode succeeded, from wherever its benchmark reports that."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from lesion.tasks.base import Env, Info
from lesion.tasks.instances import layers

Reading = Literal["last", "any"]
SUCCESS_KEYS = ("is_success", "success_once", "success")
"""The keys of `info` for success, in order of preference. ManiSkill has the second, and Meta-World
the third."""
_COUNT_ANY_STEP = {"metaworld", "mani_skill", "robosuite"}
"""The libraries in which success at any step counts, and not only at the last."""


class SuccessReader:
    """Reads the success of environments like `env`. `stated` says whether the last step counts or
    any, and overrules the benchmark's own way."""

    def __init__(self, env: Env, stated: Reading | None) -> None:
        kinds = [kind for layer in layers(env) for kind in type(layer).__mro__]
        libraries = {kind.__module__.partition(".")[0] for kind in kinds}
        self._asks_env = "robosuite" in libraries
        self.reading = stated or ("any" if libraries & _COUNT_ANY_STEP else None)
        """Which steps count. None if nothing says which; the last step then counts."""
        self._keys_read: set[str] = set()

    @property
    def ambiguous(self) -> bool:
        """Whether nothing says which steps count. `is_success` does say: it is Stable-Baselines3's
        key, which it reads at the last step."""
        return self.reading is None and self._keys_read == {"success"}

    def read(
        self, envs: Sequence[Env], infos: Sequence[Info], keys: Collection[str], active: np.ndarray
    ) -> np.ndarray | None:
        """Each episode's success at this step, if any reports it. `keys` are all those in `infos`,
        and `active` marks the episodes that took the step."""
        if "episode" in keys:  # a wrapper's summary
            infos = [_summary(info) | info for info in infos]
            keys = set().union(*infos)
        succeeded = np.zeros(len(infos), bool)
        rows = np.flatnonzero(active).tolist()
        if key := next((key for key in SUCCESS_KEYS if key in keys), None):
            self._keys_read.add(key)
            succeeded[rows] = [_is_true(infos[row].get(key, False)) for row in rows]
        elif self._asks_env and envs:  # robosuite puts nothing in info
            succeeded[rows] = [_is_true(envs[row].unwrapped._check_success()) for row in rows]  # type: ignore[attr-defined]
        else:
            return None
        return succeeded


def final_info(info: Info) -> Info:
    """The `info` of an episode's last step. A wrapper that resets at once keeps it as
    `final_info`."""
    final = info.get("final_info")
    if isinstance(final, np.ndarray | list) and len(final) == 1:  # from a vector of one
        final = final[0]
    return {**info, **final} if isinstance(final, Mapping) else info


def _summary(info: Info) -> Info:
    summary = info.get("episode")
    return dict(summary) if isinstance(summary, Mapping) else {}


def _is_true(value: Any) -> bool:
    if isinstance(value, dict):  # robomimic's, with one for each stage
        value = value.get("task", all(value.values()))
    return bool(value) and bool(value == value)  # NaN is no success
