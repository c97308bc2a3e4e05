"""Any policy of Stable-Baselines3 or sb3-contrib, acting through its own `predict`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import ActionWrapper, ObservationWrapper
from torch import Tensor, nn

from lesion import chance
from lesion.agents.base import Agent, Output, State
from lesion.agents.hooks import StepHooks
from lesion.agents.sources.sb3_inputs import VecInputs
from lesion.agents.sources.sb3_statistics import read_statistics
from lesion.agents.sources.sb3_zip import LIVE, Sb3Zip
from lesion.errors import LesionError
from lesion.parts import import_module
from lesion.tasks.base import Task
from lesion.tasks.instances import layers
from lesion.tasks.spaces import Observation
from lesion.tasks.trees import leaves

_LIBRARIES = ("stable_baselines3", "sb3_contrib")
_OUTSIDE_THE_STATE = ("_steps", "_critic_state")


class Sb3State(NamedTuple):
    """The actor's LSTM, a leaf for each layer, and VecFrameStack's older frames."""

    h: State
    c: State
    frames: State


class Sb3Agent(Agent):
    """Plays a saved policy. A critic's own LSTM picks no action, so it is kept outside the
    state."""

    from_outside = True

    def __init__(
        self, saved: Sb3Zip, statistics: bytes | None, frames: int, task: Task, sampled: bool
    ) -> None:
        """`statistics` is the content of a VecNormalize file, and `frames` is the stack's size."""
        self._actions = task.actions
        self._sampled = sampled
        self._recurrent = saved.recurrent
        live = LIVE.get(saved.path)
        self.module = policy = live.policy if live else _build_policy(saved)
        scaling = read_statistics(statistics, saved.trust) if statistics else None
        self._inputs = VecInputs(task.declared_space, policy.observation_space, frames, scaling)
        self.heeds_mask = "MaskableActorCriticPolicy" in _class_names(type(policy))
        self.caveats = _missing_wrappers(live, task) if live else ()
        self._noise_period = saved.get("sde_sample_freq") if saved.get("use_sde") else None
        self._epsilon = saved.get("exploration_rate")

    def begin(self, seed: int) -> None:
        chance.seed_torch(seed)

    def greedy(self) -> Agent | None:
        """A copy that takes its best actions, or None if this one does so already."""
        if not self._sampled:
            return None
        agent = copy(self)
        agent._sampled = False
        return agent

    @contextmanager
    def aside(self) -> Iterator[None]:
        """A context that restores the random generators, the step count and the critic's state."""
        kept = {name: value for name, value in vars(self).items() if name in _OUTSIDE_THE_STATE}
        with chance.restoring():
            yield
        vars(self).update(kept)

    def initial_state(self, batch: int) -> State:
        self._batch = batch
        self._steps = 0
        lstm = None
        if self._recurrent:
            layer_count, _, units = self.module.lstm_hidden_state_shape
            lstm = np.zeros((2, layer_count, batch, units), np.float32)
            self._critic_state = tuple(torch.as_tensor(lstm, device=self.module.device))
        return _as_state(lstm, self._inputs.initial(batch))

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        """Acts through the policy's `predict`, and adds its value and logits where it has them. A
        DQN that is sampled acts ε-greedily."""
        policy = self.module
        observation, frames = self._inputs(observation, state.frames)
        lstm = (np.stack(leaves(state.h)), np.stack(leaves(state.c))) if self._recurrent else None
        if self._needs_new_noise():
            policy.reset_noise(self._batch)  # as in training, each episode has its own
        self._steps += 1
        q_net = getattr(policy, "q_net", getattr(policy, "quantile_net", None))
        masks = {"action_masks": mask} if self.heeds_mask else {}
        with _recording(q_net or getattr(policy, "pi_features_extractor", None)) as outputs:
            action, next_lstm = policy.predict(
                observation, lstm, deterministic=not self._sampled, **masks
            )
        with torch.no_grad():
            if q_net:  # the best action's mean over its quantiles, of which DQN has one
                value = outputs[-1].reshape(self._batch, -1, self._actions.size).mean(1).amax(1)
            else:
                value = self._value(observation, lstm, action, outputs)
        action = self._actions.from_env(action)
        if self._sampled and self._epsilon:
            random_action = np.random.randint(self._actions.size, size=self._batch)
            action = np.where(np.random.random(self._batch) < self._epsilon, random_action, action)
        values = None if value is None else value.reshape(self._batch, -1).mean(1).numpy(force=True)
        return Output(_as_state(next_lstm, frames), self._logits(), action, values)

    def _needs_new_noise(self) -> bool:
        """Whether gSDE draws new noise at this step. With a negative period it draws only once."""
        period = self._noise_period
        if not (self._sampled and period):
            return False
        return self._steps == 0 or (period > 0 and self._steps % period == 0)

    def _logits(self) -> np.ndarray | None:
        """The logits of the last call of `predict`. Action values are no logits, so DQN has
        none."""
        distribution = getattr(getattr(self.module, "action_dist", None), "distribution", None)
        if distribution and self._actions.single:
            return distribution.logits.numpy(force=True)
        return None

    def _value(
        self, observation: Observation, lstm: Any, action: np.ndarray, features: list[Tensor]
    ) -> Tensor | None:
        """V(s), or the critics' Q(s, a) for the action taken. ARS has neither."""
        policy = self.module
        if not features and not hasattr(policy, "critic"):
            return None
        inputs, device = policy.obs_to_tensor(observation)[0], policy.device
        if not features:
            taken = torch.as_tensor(policy.scale_action(action), dtype=torch.float32, device=device)
            return torch.cat(leaves(policy.critic(inputs, taken.flatten(1))), dim=1)
        with _sharing(policy, features[-1]):
            if not self._recurrent:
                return policy.predict_values(inputs)
            starts = torch.zeros(self._batch, device=device)
            critic = policy.lstm_critic
            before = self._critic_state if critic else tuple(map(starts.new_tensor, lstm))
            with _recording(critic) as outputs:
                value = policy.predict_values(inputs, before, starts)
        self._critic_state = outputs[-1][1] if outputs else before
        return value


def _as_state(lstm: Any, frames: Observation) -> Sb3State:
    """The state, from the library's pair (h, c) of [layer, batch, unit], or None without one."""
    if lstm is None:
        return Sb3State(None, None, frames)
    h, c = (tuple(part) if len(part) > 1 else part[0] for part in lstm)
    return Sb3State(h, c, frames)


@contextmanager
def _recording(module: nn.Module | None) -> Iterator[list[Any]]:
    """Yields a list that gathers what the module returns meanwhile, after any edit."""
    outputs: list[Any] = []
    if module is None:
        yield outputs
        return
    with module.register_forward_hook(lambda _, __, output: outputs.append(output)):
        yield outputs


class _Constant(nn.Module):
    """Returns the same features for any input."""

    def __init__(self, features: Tensor) -> None:
        super().__init__()
        self.forward = lambda _: features


@contextmanager
def _sharing(policy: Any, features: Tensor) -> Iterator[None]:
    """Hands the actor's `features` to the critic, if the two share an extractor. That then runs
    once a step, as in training, and an edit of it reaches both heads."""
    extractor = policy.vf_features_extractor
    if extractor is policy.pi_features_extractor:
        policy.vf_features_extractor = _Constant(features)
    try:
        yield
    finally:
        policy.vf_features_extractor = extractor


def _class_names(kind: type) -> set[str]:
    return {base.__name__ for base in kind.__mro__}


def _missing_wrappers(model: Any, task: Task) -> tuple[str, ...]:
    """A caveat for each wrapper of a live model's training environment that the task lacks. Such a
    wrapper may change the values and keep the spaces, so no other check would tell."""
    envs = getattr(model.get_env(), "envs", [])
    trained = layers(envs[0]) if envs else ()
    editing = (layer for layer in trained if isinstance(layer, ObservationWrapper | ActionWrapper))
    missing = sorted({type(wrapper).__name__ for wrapper in editing} - task.class_names)
    if "NormalizeObservation" in missing:
        raise LesionError(
            "the model was trained under NormalizeObservation, which the task lacks. Give the "
            "wrapped environment, with update_running_mean set to False."
        )
    return tuple(f"it was trained under {name}, which the task lacks." for name in missing)


def _build_policy(saved: Sb3Zip) -> Any:
    """Builds the policy alone. The rest of a model serves training, and does not outlast its
    versions."""
    for library in (name.partition(".")[0] for name in saved.modules):
        if library in _LIBRARIES:
            import_module(library)  # so that receipts name its version
    kind, options = saved.get("policy_class"), dict(saved.get("policy_kwargs") or {})
    if not isinstance(kind, type):
        raise LesionError(f"{saved.path} is damaged: its policy_class is no class.")
    arguments = [saved.get("observation_space"), saved.get("action_space")]
    for obsolete in ("device", "sde_net_arch"):
        options.pop(obsolete, None)
    sizes = options.get("net_arch")
    if isinstance(sizes, list) and sizes and isinstance(sizes[0], dict):
        options["net_arch"] = sizes[0]
    if "ActorCriticPolicy" in _class_names(kind):
        options["use_sde"] = bool(saved.get("use_sde"))
    if "ARSPolicy" not in _class_names(kind):
        arguments.append(lambda _: 0.0)  # the learning rate's schedule
        if kind.__module__.startswith(_LIBRARIES):  # making a real one takes seconds
            options["optimizer_class"] = lambda *_, **__: None
    try:
        policy = kind(*arguments, **options).to(torch.get_default_device())
        weights = torch.load(io.BytesIO(saved.weights), "cpu", weights_only=True)
        _load_weights(saved.path, policy, weights)
    except LesionError:
        raise
    except Exception as error:
        raise LesionError(
            f"{saved.path} cannot be loaded ({type(error).__name__}: {error}). Load it with the "
            "library versions that saved it and export it, or give the agent an adapter."
        ) from None
    return policy


def _load_weights(path: Path, policy: nn.Module, saved: dict[str, Tensor]) -> None:
    """Loads the weights into the policy, also under the names that older versions gave them."""
    wanted = policy.state_dict()
    weights = {name.replace("_orig_mod.", ""): value for name, value in saved.items()}  # compiled
    for kind in ("weight", "bias"):  # ARS's linear policy had no Sequential once
        if f"action_net.0.{kind}" in wanted and f"action_net.{kind}" in weights:
            weights[f"action_net.0.{kind}"] = weights.pop(f"action_net.{kind}")
    # Older files name a shared extractor's weights only once.
    covered = {wanted[name].data_ptr() for name in wanted.keys() & weights}
    if missing := [name for name, value in wanted.items() if value.data_ptr() not in covered]:
        raise LesionError(f"{path} has no weights for {missing[0]}, which its policy needs.")
    if surplus := sorted(weights.keys() - wanted.keys()):
        raise LesionError(f"{path} has weights for {surplus[0]}, which its policy lacks today.")
    policy.load_state_dict(weights, strict=False)
