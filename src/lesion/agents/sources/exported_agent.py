"""The base class of agents that play an ONNX or TorchScript file. Many files take only a batch of
1, and are run row by row."""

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
from lesion.agents.sources.exported_outputs import name_outputs
from lesion.errors import LesionError, unknown
from lesion.study.fields import as_list
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation, edited, parts_of, stack, values_of
from lesion.tasks.trees import leaves, with_leaves

Arrays = dict[str, np.ndarray]
NOT_STATE = "action|reward|done|first|episode_start"
"""Names of inputs that the loop supplies, which an output of their shape must not be taken for."""
_TRIALS = 16
"""The number of random observations on which a file is run to identify its outputs."""
_FAR_FACTORS = (1e2, -1e2, 1e4, -1e4)  # factors of an observation that drive a policy to its limits


class ExportedAgent(Agent):
    """Plays an exported file. A subclass sets `initial`, implements `run`, and then calls
    `find_outputs`."""

    runs_user_code = from_outside = True
    heeds_mask = False
    draws = False
    """Whether the file has an operator that draws random numbers."""
    ends_in_tanh = False
    """Whether the file's last arithmetic is a tanh."""
    initial: Arrays
    """The state of one episode, in the file's own shapes."""

    def __init__(self, file: AgentFile, task: Task, options: ExportSource) -> None:
        self.path = file.path
        self.options = options
        self._sampled = file.sampled
        self.actions = task.actions
        self.clipped = options.clip
        self._space = task.declared_space
        self._batched = False
        self.parts = {name.partition(".")[2]: part for name, part in parts_of(self._space).items()}
        """The spaces of the observation's parts, by key; a plain one has the empty key."""
        self._joined: dict[str, list[str]] = {}
        """The keys that an input takes side by side, by that input's name."""

    @abstractmethod
    def run(self, observation: Arrays, state: Arrays, mask: np.ndarray) -> tuple[Arrays, Arrays]:
        """Runs one step, and returns the outputs that are no state, and the next state. Each is by
        name. The batch has one row, until `try_batches` has found that more work."""

    def trial_inputs(self) -> Iterator[tuple[Arrays, np.ndarray]]:
        """Yields a few random observations, each with a mask that allows every action."""
        self._space.seed(0)
        for _ in range(_TRIALS):
            yield self._by_key(self._random_batch(1)), np.ones((1, self.actions.size), bool)

    def _random_batch(self, size: int) -> Observation:
        batch = stack(self._space, [self._space.sample() for _ in range(size)])
        return edited(batch, dict.fromkeys(parts_of(self._space), _clip_floats))

    def _by_key(self, observation: Observation) -> Arrays:
        return dict(zip(self.parts, values_of(self._space, observation).values(), strict=True))

    def match_inputs(self, names: list[str]) -> dict[str, str]:
        """Maps each of the inputs `names` that takes the observation to its key for `part`. It goes
        by the option `observation`, else by equal names, else by order."""
        keys = list(self.parts)
        if stated := self.options.observation:
            for name, wanted in stated.items():
                self._require("input", name, names)
                for key in as_list(wanted):
                    self._require("key", key, keys)
            self._joined = {name: key for name, key in stated.items() if isinstance(key, list)}
            return {name: key if isinstance(key, str) else name for name, key in stated.items()}
        if named := [name for name in names if name in keys]:
            return {name: name for name in named}
        by_position = isinstance(self._space, spaces.Tuple) and len(names) >= len(keys)
        if len(keys) > 1 and not by_position:
            raise self.error(
                f"takes {', '.join(names)}, but the observation has {', '.join(keys)}. Give "
                f"observation: {{input: key}} {UNDER_OPTIONS}, or {{input: [keys]}} to join "
                "several in the order that they had in training"
            )
        likeliest_first = sorted(names, key=lambda name: "obs" not in name.lower())
        in_order = [name for name in names if name in likeliest_first[: len(keys)]]
        return dict(zip(in_order, keys, strict=False))

    def _require(self, kind: str, name: str, valid: list[str]) -> None:
        if name not in valid:
            raise self.error(f"has an {unknown(kind, name, valid).rstrip('.')}")

    def part(self, key: str, observation: Arrays) -> np.ndarray:
        """The observation's values for a key that `match_inputs` gave."""
        if key not in self._joined:
            return observation[key]
        parts = [observation[joined] for joined in self._joined[key]]
        return np.hstack([values.reshape(len(values), -1) for values in parts])

    def find_outputs(self) -> None:
        """Runs the file on random observations, to find its action, its logits and its value."""
        samples = self._sample_outputs()
        try:
            self.names = name_outputs(samples, self.actions, self.options.action, self._sampled)
        except LesionError as error:
            raise self.error(str(error)) from None
        self.caveats += self.names.caveats
        action = self.names.action
        if action is None:
            if not self.heeds_mask:
                self.heeds_mask = self.options.mask is not False
                self.mask_unknown = self.options.mask is None
            return
        if "deterministic" in action:  # ML-Agents' files sample for their other output
            self.draws = False
        elif self._sampled and not self.draws:
            self.caveats += ("it gives an action and no logits, so it could not be sampled.",)
        self._check_scale(action, samples[action])

    def _sample_outputs(self) -> Arrays:
        """The values [trial, value] of each output, over the `trial_inputs`."""
        state = self.initial
        trials = []
        for observation, mask in self.trial_inputs():
            try:
                outputs, state = self.run(observation, state, mask)
            except Exception as error:
                raise self.error(
                    f"fails on the task's observations, {self._space} ({brief(error)}). Name the "
                    "environment and wrappers that it had"
                ) from None
            trials.append(outputs)
        return {name: np.array([trial[name].ravel() for trial in trials]) for name in trials[0]}

    def _check_scale(self, output: str, actions: np.ndarray) -> None:
        """Raises if the actions are squashed to ±1, the Box has other bounds, and the study does
        not say whether to rescale them, as Stable-Baselines3 does outside the network."""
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
        """Yields its actions on observations far beyond the usual ones."""
        for (observation, mask), factor in zip(self.trial_inputs(), cycle(_FAR_FACTORS)):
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

    def warn_of_pixels(self, name: str, key: str) -> None:
        """Adds a caveat if the input `name`, which takes floats, gets bytes under that key."""
        if key in self.parts and self.parts[key].dtype == np.uint8:
            self.caveats += (
                f"its input {name} got pixels from 0 to 255. If it expects 0 to 1, add a "
                "wrapper that scales them.",
            )

    def try_batches(self) -> None:
        """Runs whole batches from now on, if a few steps of one give what its rows give alone."""
        rows = 5
        self._space.seed(0)
        observations = [self._random_batch(rows) for _ in range(3)]

        def play(batched: bool) -> np.ndarray:
            self._batched = batched
            state = self.initial_state(rows)
            results = []
            for observation in observations:
                output = self.step(observation, state, None, NO_HOOKS)
                state = output.state
                results.append(flatten_state((state, output.logits, output.action), rows))
            return np.array(results)

        try:
            self._batched = np.allclose(
                play(batched=False), play(batched=True), rtol=1e-4, atol=1e-5
            )
        except (AgentFailed, ValueError):
            self._batched = False

    def initial_state(self, batch: int) -> State:
        """A dict of arrays [batch, size]. Torch's [layers, 1, units] becomes one for each layer."""
        state: dict[str, State] = {}
        for name, values in self.initial.items():
            if values.ndim == 3 and values.shape[0] > 1 and values.shape[1] == 1:
                state[name] = tuple(layer.repeat(batch, axis=0) for layer in values)
            else:
                state[name] = values.reshape(1, -1).repeat(batch, axis=0)
        return state or None

    def leaf_names(self, state: State) -> list[str]:
        """The names of the state's inputs, without the ending `_in`."""
        return [re.sub(r"_in\b", "", name) for name in super().leaf_names(state)]

    def begin(self, seed: int) -> None:
        chance.seed_torch(seed)

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        first_part, *_ = self._by_key(observation).values()
        all_rows = np.ones(len(first_part), bool)
        return self.skim(observation, state, mask, Demand(all_rows, all_rows))

    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, demand: Demand
    ) -> Output:
        """Runs the file for one step: on the whole batch if it can, and else on each row in
        `demand.live`."""
        batch = len(demand.live)
        parts = self._by_key(observation)
        if mask is None:
            mask = np.ones((batch, self.actions.size), bool)
        # Each is [batch, size], and is filled in as its rows are run.
        states = {name: np.hstack(leaves(state[name])) for name in self.initial}
        widths = {
            self.names.action: len(self.actions.counts) or self.actions.size,
            self.names.value: 1,
            self.names.logits: self.actions.size,
        }
        outputs = {name: np.zeros((batch, width)) for name, width in widths.items() if name}
        if self._batched:
            slices = [slice(0, batch)]
        else:  # skipping a finished episode would hand its random draws to the next row
            to_run = np.flatnonzero(demand.live | self.draws).tolist()
            slices = [slice(row, row + 1) for row in to_run]
        for rows in slices:
            self._run_rows(rows, parts, mask, states, outputs)
        new_leaves = []
        for name in sorted(states):
            new_leaves += np.hsplit(states[name], len(leaves(state[name])))
        return self._as_output(with_leaves(state, new_leaves), outputs)

    def _run_rows(
        self, rows: slice, observation: Arrays, mask: np.ndarray, states: Arrays, outputs: Arrays
    ) -> None:
        """Runs the file on those rows, and writes its results into `states` and `outputs`."""
        count = rows.stop - rows.start
        state = {name: _shaped(states[name][rows], x.shape) for name, x in self.initial.items()}
        observation = {key: part[rows] for key, part in observation.items()}
        try:
            results, next_state = self.run(observation, state, mask[rows])
        except Exception as error:
            raise AgentFailed(f"{self.path} failed: {brief(error)}.") from error
        for name, table in outputs.items():
            table[rows] = results[name].reshape(count, table.shape[1])
        for name, table in states.items():
            values = next_state[name]
            if count > 1:
                values = values.swapaxes(0, _batch_axis(values.shape))
            table[rows] = values.reshape(count, table.shape[1])

    def _as_output(self, state: State, outputs: Arrays) -> Output:
        """Converts the file's outputs, each [batch, size], to the runner's forms."""
        logits = action = value = None
        if self.names.logits:
            logits = outputs[self.names.logits]
            if self.names.probabilities:
                logits = np.log(np.maximum(logits, np.finfo(np.float32).tiny))
        if self.names.action:
            action = outputs[self.names.action]
            if self.options.rescale:
                action = self.actions.from_standard(action)
            else:
                action = self.actions.from_env(action[:, 0] if self.actions.single else action)
        if self.names.value:
            value = outputs[self.names.value][:, 0]
        return Output(state, logits, action, value)

    def error(self, cause: str) -> LesionError:
        return LesionError(f"{self.path} {cause}.")


def _clip_floats(values: np.ndarray) -> np.ndarray:
    """Clips random floats to a usual size, since a space's bounds may be the largest floats."""
    return np.clip(values, -10, 10) if values.dtype.kind == "f" else values


def _batch_axis(shape: tuple[int, ...]) -> int:
    """Where a state has its batch: second in torch's [layers, batch, units], and else first."""
    return int(len(shape) == 3)


def _shaped(rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """[episode, size] → the `shape` of one episode's state, grown along the batch's axis."""
    if len(rows) == 1:
        return rows.reshape(shape)
    stacked = rows.reshape(len(rows), *shape)  # `shape` has a 1 on the batch's axis
    return stacked.swapaxes(0, 1 + _batch_axis(shape))[0].copy()


def brief(error: Exception) -> str:
    """The cause of a runtime's error, without the listing of code that comes before it."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return " ".join(lines if len(lines) < 5 else lines[-1:]).rstrip(".")[:300]
