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


class Memory(NamedTuple):
    """The actor's LSTM, a leaf for each layer, and VecFrameStack's older frames."""

    h: State
    c: State
    frames: State


class Sb3Agent(Agent):
    """A critic's own LSTM picks no action, so it is kept outside the state."""

    from_outside = True

    def __init__(
        self, stored: Sb3Zip, statistics: bytes | None, frames: int, task: Task, sampled: bool
    ) -> None:
        self._actions, self._sampled, self._recurrent = task.actions, sampled, stored.recurrent
        live = LIVE.get(stored.path)
        self.module = policy = live.policy if live else _policy(stored)
        scaling = read_statistics(statistics, stored.trust) if statistics else None
        self._inputs = VecInputs(task.declared_space, policy.observation_space, frames, scaling)
        self.heeds_mask = "MaskableActorCriticPolicy" in _kinds(type(policy))
        self.caveats = _missing_wrappers(live, task) if live else ()
        self._noise_period = stored.get("sde_sample_freq") if stored.get("use_sde") else None
        self._epsilon = stored.get("exploration_rate")

    def begin(self, seed: int) -> None:
        chance.seed_torch(seed)

    def greedy(self) -> Agent | None:
        if not self._sampled:
            return None
        agent = copy(self)
        agent._sampled = False
        return agent

    @contextmanager
    def aside(self) -> Iterator[None]:
        kept = {name: one for name, one in vars(self).items() if name in _OUTSIDE_THE_STATE}
        with chance.restoring():
            yield
        vars(self).update(kept)

    def initial_state(self, batch: int) -> State:
        self._batch, self._steps, lstm = batch, 0, None
        if self._recurrent:
            count, _, units = self.module.lstm_hidden_state_shape
            lstm = np.zeros((2, count, batch, units), np.float32)
            self._critic_state = tuple(torch.as_tensor(lstm, device=self.module.device))
        return _memory(lstm, self._inputs.initial(batch))

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        policy, period = self.module, self._noise_period
        observation, frames = self._inputs(observation, state.frames)
        lstm = tuple(np.stack(leaves(part)) for part in state[:2]) if self._recurrent else None
        # As in training, each episode has its own noise.
        if self._sampled and period and (self._steps == 0 or (period > 0 == self._steps % period)):
            policy.reset_noise(self._batch)
        self._steps += 1
        q_net = getattr(policy, "q_net", getattr(policy, "quantile_net", None))
        masks = {"action_masks": mask} if self.heeds_mask else {}
        with _outputs(q_net or getattr(policy, "pi_features_extractor", None)) as seen:
            action, after = policy.predict(
                observation, lstm, deterministic=not self._sampled, **masks
            )
        with torch.no_grad():
            if q_net:
                value = seen[-1].reshape(self._batch, -1, self._actions.size).mean(1).amax(1)
            else:
                value = self._value(observation, lstm, action, seen)
        action = self._actions.from_env(action)
        if self._sampled and self._epsilon:
            anything = np.random.randint(self._actions.size, size=self._batch)
            action = np.where(np.random.random(self._batch) < self._epsilon, anything, action)
        values = None if value is None else value.reshape(self._batch, -1).mean(1).numpy(force=True)
        return Output(_memory(after, frames), self._logits(), action, values)

    def _logits(self) -> np.ndarray | None:
        """Action values are no logits, so DQN has none."""
        last = getattr(getattr(self.module, "action_dist", None), "distribution", None)
        return last.logits.numpy(force=True) if last and self._actions.single else None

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
            critic, starts = policy.lstm_critic, torch.zeros(self._batch, device=device)
            before = self._critic_state if critic else tuple(map(starts.new_tensor, lstm))
            with _outputs(critic) as seen:
                value = policy.predict_values(inputs, before, starts)
        self._critic_state = seen[-1][1] if seen else before
        return value


def _memory(lstm: Any, frames: Observation) -> Memory:
    """`lstm` is the library's pair of [layer, batch, unit]."""
    h, c = (None, None) if lstm is None else (tuple(x) if len(x) > 1 else x[0] for x in lstm)
    return Memory(h, c, frames)


@contextmanager
def _outputs(module: nn.Module | None) -> Iterator[list[Any]]:
    """What the module returns meanwhile, after any edit."""
    seen: list[Any] = []
    with (module or _NOTHING).register_forward_hook(lambda _, __, output: seen.append(output)):
        yield seen


_NOTHING = nn.Identity()


class _Known(nn.Module):
    def __init__(self, features: Tensor) -> None:
        super().__init__()
        self.forward = lambda _: features


@contextmanager
def _sharing(policy: Any, features: Tensor) -> Iterator[None]:
    """A shared extractor runs once a step, as in training, so an edit of it reaches both heads."""
    own = policy.vf_features_extractor
    if own is policy.pi_features_extractor:
        policy.vf_features_extractor = _Known(features)
    try:
        yield
    finally:
        policy.vf_features_extractor = own


def _kinds(kind: type) -> set[str]:
    return {base.__name__ for base in kind.__mro__}


def _missing_wrappers(model: Any, task: Task) -> tuple[str, ...]:
    """A live model still has its training environment, whose wrappers may keep the spaces."""
    envs = getattr(model.get_env(), "envs", [])
    trained = layers(envs[0]) if envs else ()
    editing = (one for one in trained if isinstance(one, ObservationWrapper | ActionWrapper))
    missing = sorted({type(wrapper).__name__ for wrapper in editing} - task.class_names)
    if "NormalizeObservation" in missing:
        raise LesionError(
            "the model was trained under NormalizeObservation, which the task lacks. Give the "
            "wrapped environment, with update_running_mean set to False."
        )
    return tuple(f"it was trained under {name}, which the task lacks." for name in missing)


def _policy(stored: Sb3Zip) -> Any:
    """The policy alone. The rest of a model serves training, and does not outlast its versions."""
    for library in (name.partition(".")[0] for name in stored.modules):
        if library in _LIBRARIES:
            import_module(library)  # so that receipts name its version
    kind, options = stored.get("policy_class"), dict(stored.get("policy_kwargs") or {})
    if not isinstance(kind, type):
        raise LesionError(f"{stored.path} is damaged: its policy_class is no class.")
    arguments = [stored.get("observation_space"), stored.get("action_space")]
    for obsolete in ("device", "sde_net_arch"):
        options.pop(obsolete, None)
    if isinstance(sizes := options.get("net_arch"), list) and sizes and isinstance(sizes[0], dict):
        options["net_arch"] = sizes[0]
    if "ActorCriticPolicy" in _kinds(kind):
        options["use_sde"] = bool(stored.get("use_sde"))
    if "ARSPolicy" not in _kinds(kind):
        arguments.append(lambda _: 0.0)
        if kind.__module__.startswith(_LIBRARIES):  # making a real one takes seconds
            options["optimizer_class"] = lambda *_, **__: None
    try:
        policy = kind(*arguments, **options).to(torch.get_default_device())
        weights = torch.load(io.BytesIO(stored.weights), "cpu", weights_only=True)
        _load_weights(stored.path, policy, weights)
    except LesionError:
        raise
    except Exception as error:
        raise LesionError(
            f"{stored.path} cannot be loaded ({type(error).__name__}: {error}). Load it with the "
            "library versions that saved it and export it, or give the agent an adapter."
        ) from None
    return policy


def _load_weights(path: Path, policy: nn.Module, stored: dict[str, Tensor]) -> None:
    own = policy.state_dict()
    weights = {name.replace("_orig_mod.", ""): value for name, value in stored.items()}  # compiled
    for kind in ("weight", "bias"):  # ARS's linear policy had no Sequential once
        if f"action_net.0.{kind}" in own and f"action_net.{kind}" in weights:
            weights[f"action_net.0.{kind}"] = weights.pop(f"action_net.{kind}")
    # Older files name a shared extractor's weights only once.
    given = {own[name].data_ptr() for name in own.keys() & weights}
    for name in (name for name, value in own.items() if value.data_ptr() not in given):
        raise LesionError(f"{path} has no weights for {name}, which its policy needs.")
    for name in sorted(weights.keys() - own.keys()):
        raise LesionError(f"{path} has weights for {name}, which its policy lacks today.")
    policy.load_state_dict(weights, strict=False)
