"""What ONNX and TorchScript policies share. Many take only a batch of 1, and are run row by row."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle

import numpy as np
from gymnasium import spaces

from lesion import chance
from lesion.agents.base import Agent, AgentFailed, Demand, Output, State, flatten_state
from lesion.agents.hooks import NO_HOOKS, StepHooks
from lesion.agents.sources.base import AgentFile
from lesion.agents.sources.exported import UNDER_OPTIONS, ExportSource
from lesion.errors import LesionError, unknown
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation, edited, parts_of, stack, values_of
from lesion.tasks.trees import leaves, with_leaves

Arrays = dict[str, np.ndarray]
NO_STATE = "action|reward|done|first|episode_start"
"""Names of inputs that the loop supplies, which an output of their shape must not be taken for."""
_TRIALS = 16
_FAR = (1e2, -1e2, 1e4, -1e4)  # factors of an observation that drive a policy to its limits
_SUM_ERROR = 0.02  # of probabilities in bfloat16, which has 8 bits
_NO_ACTION = "std|sigma|log_?prob|entropy|value|critic"  # outputs that may be as wide as one


class ExportedAgent(Agent):
    """A subclass sets `initial`, implements `run`, and then calls `find_outputs`."""

    opaque = from_outside = True
    heeds_mask = False
    draws = False
    """Whether the file has an operator that draws random numbers."""
    ends_in_tanh = False
    """Whether that is the last arithmetic in the file."""
    initial: Arrays
    """The state of one episode, in the file's own shapes."""

    def __init__(self, file: AgentFile, task: Task, options: ExportSource) -> None:
        self.path = file.path
        self.options = options
        self._sampled = file.sampled
        self.actions, self._space = task.actions, task.declared_space
        self._batched, self.clipped = False, options.clip
        self.parts = {name.partition(".")[2]: one for name, one in parts_of(self._space).items()}
        """The spaces of the observation's parts, by key; a plain one has the empty key."""
        self._joined: dict[str, list[str]] = {}
        """The keys that an input takes side by side, by that input's name."""

    @abstractmethod
    def run(self, observation: Arrays, state: Arrays, mask: np.ndarray) -> tuple[Arrays, Arrays]:
        """One step: its other outputs, and the next state. The batch is 1 until `try_batches`."""

    def trial_inputs(self) -> Iterator[tuple[Arrays, np.ndarray]]:
        """Random observations, each with a mask that allows all."""
        self._space.seed(0)
        for _ in range(_TRIALS):
            values = values_of(self._space, stack(self._space, [self._space.sample()])).values()
            yield (
                dict(zip(self.parts, map(_tame, values), strict=True)),
                np.ones((1, self.actions.size), bool),
            )

    def match_inputs(self, names: list[str]) -> dict[str, str]:
        """The observation's key for each input that is no state."""
        keys = list(self.parts)
        if stated := self.options.observation:
            for name, key in stated.items():
                self._require("input", name, names)
                for one in key if isinstance(key, list) else [key]:
                    self._require("key", one, keys)
            self._joined = {name: key for name, key in stated.items() if isinstance(key, list)}
            return {name: key if isinstance(key, str) else name for name, key in stated.items()}
        if named := [name for name in names if name in keys]:
            return {name: name for name in named}
        if len(keys) > 1 and not (
            isinstance(self._space, spaces.Tuple) and len(names) >= len(keys)
        ):
            raise self.error(
                f"takes {', '.join(names)}, but the observation has {', '.join(keys)}. Give "
                f"observation: {{input: key}} {UNDER_OPTIONS}, or {{input: [keys]}} to join "
                "several in the order that they had in training"
            )
        likely = sorted(names, key=lambda name: not re.search("obs", name, re.IGNORECASE))
        in_order = [name for name in names if name in likely[: len(keys)]]
        return dict(zip(in_order, keys, strict=False))

    def _require(self, kind: str, name: str, valid: list[str]) -> None:
        if name not in valid:
            raise self.error(f"has an {unknown(kind, name, valid).rstrip('.')}")

    def part(self, key: str, observation: Arrays) -> np.ndarray:
        """The values for a key that `match_inputs` gave."""
        if key not in self._joined:
            return observation[key]
        parts = (observation[one] for one in self._joined[key])
        return np.hstack([values.reshape(len(values), -1) for values in parts])

    def find_outputs(self) -> None:
        """Which outputs are the action, the logits and the value, by their sizes and names."""
        state, trials = self.initial, []
        for observation, mask in self.trial_inputs():
            try:
                outputs, state = self.run(observation, state, mask)
            except Exception as error:
                cause = f"fails on the task's observations, {self._space} ({brief(error)})"
                raise self.error(
                    f"{cause}. Name the environment and wrappers that it had"
                ) from None
            trials.append(outputs)
        seen = {name: np.array([one[name].ravel() for one in trials]) for name in trials[0]}
        roles = {name: role for name, values in seen.items() if (role := self._role(name, values))}
        chosen = self._choose(seen, roles)
        self._action = chosen if roles[chosen] == "action" else None
        named = [name for name in roles if roles[name] == "logits" and "logit" in name.lower()]
        self._logits = next(iter(named), None) if self._action else chosen
        if not (self.heeds_mask or self._action):
            self.heeds_mask = self.options.mask is not False
            self.mask_unknown = self.options.mask is None
        table = seen[self._logits].astype(float) if self._logits else np.zeros((1, 1))
        totals = np.array([part.sum(axis=1) for part in self.actions.parts(table)])
        self._probabilities = bool((table >= 0).all() and np.allclose(totals, 1, atol=_SUM_ERROR))
        values = (name for name, one in seen.items() if one.shape[1] == 1 and name != chosen)
        self._value = next((n for n in values if re.search("value|critic", n, re.I)), None)
        if not self._action:
            return
        if "deterministic" in chosen:  # ML-Agents' files sample for their other output
            self.draws = False
        elif self._sampled and not self.draws:
            self.caveats += ("it gives an action and no logits, so it could not be sampled.",)
        self._check_scale(chosen, seen[chosen])

    def _check_scale(self, output: str, actions: np.ndarray) -> None:
        """Libraries such as Stable-Baselines3 rescale a squashed action outside the network."""
        box, rescale = self.actions.space, self.options.rescale
        if not (isinstance(box, spaces.Box) and box.is_bounded()):
            if rescale:
                raise self.error(f"cannot have its actions rescaled to {box}, which has no bounds")
            return
        other_low, other_high = box.low.ravel() != -1, box.high.ravel() != 1
        if rescale is not None or not (other_low | other_high).any() or np.abs(actions).max() > 1:
            return
        actions = np.array([*actions, *self._far_actions(output)])
        at_limit = ((actions < -0.999) & other_low) | ((actions > 0.999) & other_high)
        if np.abs(actions).max() <= 1 and (self.ends_in_tanh or at_limit.any()):
            raise self.error(
                f"gives actions from −1 to 1, but the task's are {box}, and it does not say "
                "whether they were rescaled in training, as SAC's and TD3's are and as "
                f"RescaleAction does. Give rescale: true or false {UNDER_OPTIONS}"
            )

    def _far_actions(self, output: str) -> Iterator[np.ndarray]:
        for (observation, mask), factor in zip(self.trial_inputs(), cycle(_FAR)):
            far = {key: x * factor if x.dtype.kind == "f" else x for key, x in observation.items()}
            with suppress(Exception):  # it need not take such values
                action = self.run(far, self.initial, mask)[0][output].ravel()
                if np.isfinite(action).all():
                    yield action

    def require_state(self, sign: str | None) -> None:
        """Refuses a file in which no state was found, though it has that `sign` of a memory."""
        if sign and not self.initial and self.options.state is None:
            raise self.error(
                f"has {sign}, but no state goes in or comes out, so it would forget at every "
                "step. Export it with its state, or give the agent an adapter. If one observation "
                f"is all that it reads, give state: [] {UNDER_OPTIONS}"
            )

    def doubt_pixels(self, name: str, key: str) -> None:
        """For an input that takes that part of the observation as floats."""
        if key in self.parts and self.parts[key].dtype == np.uint8:
            self.caveats += (
                f"its input {name} got pixels from 0 to 255. If it expects 0 to 1, add a "
                "wrapper that scales them.",
            )

    def try_batches(self) -> None:
        """Runs whole batches from now on, if a few steps of one give what its rows give alone."""
        self._space.seed(0)
        steps = [stack(self._space, [self._space.sample() for _ in range(5)]) for _ in range(3)]

        def played(batched: bool) -> np.ndarray:
            self._batched, state, seen = batched, self.initial_state(5), []
            for observation in steps:
                output = self.step(edited(observation, tame), state, None, NO_HOOKS)
                state = output.state
                seen.append(flatten_state((state, output.logits, output.action), 5))
            return np.array(seen)

        tame = dict.fromkeys(parts_of(self._space), _tame)
        try:
            self._batched = np.allclose(played(False), played(True), rtol=1e-4, atol=1e-5)
        except (AgentFailed, ValueError):
            self._batched = False

    def _role(self, name: str, values: np.ndarray) -> str | None:
        width, counts, real = values.shape[1], self.actions.counts, values.dtype.kind == "f"
        if not counts:
            return "action" if real and width == self.actions.size else None
        if width == len(counts) and (not real or "action" in name or name == self.options.action):
            return "action" if (values % 1 == 0).all() else None
        return "logits" if real and width == self.actions.size else None

    def _choose(self, seen: Arrays, roles: dict[str, str]) -> str:
        stated, names = self.options.action, list(seen)
        if stated is not None:
            stated = names[stated] if stated in range(len(names)) else str(stated)  # type: ignore[index]
            roles = {name: role for name, role in roles.items() if name == stated}
        if not roles:
            found = ", ".join(f"{name} ({x.shape[1]} {x.dtype})" for name, x in seen.items())
            which = "none" if stated is None else f"'{stated}' is not one that"
            raise self.error(
                f"gives {found}, and {which} fits the actions, {self.actions.space}. Name the "
                "environment that it was trained on, or give the agent an adapter"
            )

        def rank(name: str) -> tuple[bool, ...]:
            likely = not re.search(_NO_ACTION, name, re.IGNORECASE)
            acts = bool(re.search("action|logit", name, re.IGNORECASE))
            logits = roles[name] == "logits" and "logit" in name.lower()
            return likely, acts, logits, acts and ("deterministic" in name) != self._sampled

        chosen = max(roles, key=rank)
        if [rank(name) for name in roles].count(rank(chosen)) > 1:
            self.caveats += (
                f"its outputs {', '.join(roles)} all fit the actions, and {chosen} was taken. To "
                f"confirm that, give action {UNDER_OPTIONS}.",
            )
        return chosen

    def initial_state(self, batch: int) -> State:
        """Torch's [layers, 1, units] becomes a leaf for each layer."""
        state: dict[str, State] = {}
        for name, one in self.initial.items():
            layered = one.ndim == 3 and one.shape[0] > 1 == one.shape[1]
            rows = [x.reshape(1, -1).repeat(batch, axis=0) for x in (one if layered else [one])]
            state[name] = tuple(rows) if layered else rows[0]
        return state or None

    def leaf_names(self, state: State) -> list[str]:
        return [re.sub(r"_in\b", "", name) for name in super().leaf_names(state)]

    def begin(self, seed: int) -> None:
        chance.seed_torch(seed)

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        everyone = np.ones(len(next(iter(values_of(self._space, observation).values()))), bool)
        return self.skim(observation, state, mask, Demand(everyone, everyone))

    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, demand: Demand
    ) -> Output:
        batch, values = len(demand.live), values_of(self._space, observation).values()
        parts = dict(zip(self.parts, values, strict=True))
        mask = np.ones((batch, self.actions.size), bool) if mask is None else mask
        tables = {name: np.hstack(leaves(state[name])) for name in self.initial}
        widths = {self._action: len(self.actions.counts) or self.actions.size, self._value: 1}
        widths[self._logits] = self.actions.size
        found = {name: np.zeros((batch, width)) for name, width in widths.items() if name}
        # Skipping a finished episode would hand its random draws to the next row.
        singles = (slice(row, row + 1) for row in np.flatnonzero(demand.live | self.draws))
        for rows in [slice(0, batch)] if self._batched else singles:
            count = rows.stop - rows.start
            own = {name: _shaped(tables[name][rows], x.shape) for name, x in self.initial.items()}
            try:
                outputs, after = self.run(
                    {k: part[rows] for k, part in parts.items()}, own, mask[rows]
                )
            except Exception as error:
                raise AgentFailed(f"{self.path} failed: {brief(error)}.") from error
            for name, table in found.items():
                table[rows] = outputs[name].reshape(count, table.shape[1])
            for name, table in tables.items():
                new = (
                    after[name].swapaxes(0, _axis(after[name].shape)) if count > 1 else after[name]
                )
                table[rows] = new.reshape(count, table.shape[1])
        pieces = (np.hsplit(tables[name], len(leaves(state[name]))) for name in sorted(tables))
        logits = found.get(self._logits or "")
        if logits is not None and self._probabilities:
            logits = np.log(np.maximum(logits, np.finfo(np.float32).tiny))
        action = found.get(self._action or "")
        if action is not None and self.options.rescale:
            action = self.actions.from_standard(action)
        elif action is not None:
            action = self.actions.from_env(action[:, 0] if self.actions.single else action)
        value = found[self._value][:, 0] if self._value else None
        return Output(with_leaves(state, (x for own in pieces for x in own)), logits, action, value)

    def error(self, cause: str) -> LesionError:
        return LesionError(f"{self.path} {cause}.")


def _tame(values: np.ndarray) -> np.ndarray:
    """A space's bounds may be the largest floats."""
    return np.clip(values, -10, 10) if values.dtype.kind == "f" else values


def _axis(shape: tuple[int, ...]) -> int:
    """Where a state has its batch: second in torch's [layers, batch, units], and else first."""
    return int(len(shape) == 3)


def _shaped(rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """[episode, size] → the `shape` of one episode's state, grown along the batch's axis."""
    if len(rows) == 1:
        return rows.reshape(shape)
    return np.concatenate(rows.reshape(len(rows), *shape), _axis(shape))


def brief(error: Exception) -> str:
    """The runtimes' errors end with their cause, after a listing of code."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return " ".join(lines if len(lines) < 5 else lines[-1:]).rstrip(".")[:300]
