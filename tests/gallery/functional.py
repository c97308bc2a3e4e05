"""Tasks in gymnax's style, and JAX policies with ordinary states."""

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax import struct
from gymnax.environments import environment, spaces
from gymnax.wrappers.purerl import FlattenObservationWrapper, GymnaxWrapper, LogWrapper


def cartpole(limit=40):
    env, params = gymnax.make("CartPole-v1")
    return env, params.replace(max_steps_in_episode=limit)


def pendulum():
    env, params = gymnax.make("Pendulum-v1")
    return env, params.replace(max_steps_in_episode=12)


class Doubled(GymnaxWrapper):
    def step(self, key, state, action, params):
        observation, state, reward, *rest = self._env.step(key, state, action, params)
        return observation, state, 2 * reward, *rest


def chain(wrapped=False):
    env, params = gymnax.make("MemoryChain-bsuite")
    return Doubled(LogWrapper(FlattenObservationWrapper(env))) if wrapped else env, params


class Trials(GymnaxWrapper):
    """As in meta-RL, three of the inner episodes make one."""

    def reset(self, key, params):
        observation, state = self._env.reset(key, params)
        return observation, (state, 0)

    def step(self, key, state, action, params):
        observation, inner, reward, done, info = self._env.step(key, state[0], action, params)
        return observation, (inner, state[1] + done), reward, state[1] + done == 3, info


def trials():
    env, params = chain()
    return Trials(env), params


def trial_labels(state, params):
    return {"trial": state[1]}


def chain_labels(state, params):
    state = getattr(state, "env_state", state)
    return {"cue": state.context[0], "is_success": state.total_perfect > 0}


@struct.dataclass
class Place:
    x: jax.Array
    time: int


class Drift(environment.Environment):
    """A noisy walk that ends far from 0, with a dict for its observation. As in gymnax 1, its step
    tells a time limit from an end. With `own_reset`, it resets in a way of its own."""

    def __init__(self, own_reset=False):
        self.own_reset = own_reset

    def reset_env(self, key, params):
        return self.observe(state := Place(jax.random.normal(key) / 4, 0)), state

    def step_env(self, key, state, action, params):
        state = Place(state.x + (action - 0.5) / 4 + jax.random.normal(key) / 2, state.time + 1)
        return self.observe(state), state, -abs(state.x), abs(state.x) > 1.5, {}

    def step(self, key, state, action, params):
        fresh = self.reset_env(key, params) if self.own_reset else None
        *stepped, reward, ended, info = self.step_env(key, state, action, params)
        fresh = fresh or self.reset_env(key, params)
        cut = stepped[1].time >= params.max_steps_in_episode
        shown = jax.tree.map(lambda a, b: jnp.where(ended | cut, a, b), fresh, tuple(stepped))
        return *shown, reward, ended, cut, info

    def observe(self, state):
        return {"x": state.x[None], "time": jnp.int32(state.time)}

    def observation_space(self, params):
        return spaces.Dict({"x": spaces.Box(-9, 9, (1,)), "time": spaces.Discrete(9)})

    def action_space(self, params):
        return spaces.Discrete(2)


def drift(**options):
    return Drift(**options), environment.EnvParams(8)


def stayed(state, params):
    return {"is_success": abs(state.x) <= 1.5}


class Gru:
    """An untrained Flax GRU, on any of these tasks."""

    def __init__(self, inputs, continuous=False):
        cell = nn.GRUCell(8)
        params = jax.jit(cell.init)(jax.random.key(0), jnp.zeros(8), jnp.zeros(inputs))

        def step(observation, hidden):
            parts = [part.reshape(len(hidden), -1) for part in jax.tree.leaves(observation)]
            hidden, _ = cell.apply(params, hidden, 5 * jnp.hstack(parts))
            return hidden[:, :1] if continuous else (hidden[:, 0] > hidden[:, 1]) * 1, hidden

        self.jitted = jax.jit(step)

    def initial_state(self, batch):
        return jnp.zeros((batch, 8))

    def step(self, observation, state, mask):
        return self.jitted(observation, state)


def plain_loop(env, params, policy, seed):
    """One episode's return and length, with the keys that the docs give."""
    key = jax.random.PRNGKey(seed)
    observation, state = env.reset(jax.random.fold_in(key, 0), params)
    hidden, total = policy.initial_state(1), 0.0
    for time in range(1, 1000):
        action, hidden = policy.step(jax.tree.map(lambda x: x[None], observation), hidden, None)
        observation, state, reward, *ends, _ = env.step(
            jax.random.fold_in(key, time), state, action[0], params
        )
        total += float(reward)
        if any(ends):
            return total, time
    raise AssertionError("it never ended")


@struct.dataclass
class Carry:
    cue: jax.Array
    layers: tuple
    step: jax.Array
    key: jax.Array
    keys: jax.Array
    slots: jax.Array
    name: str = struct.field(pytree_node=False, default="carry")


class Everything:
    """For the hallway. Its state has every usual kind of leaf, and it checks their types. It acts
    on its cue only at the step that a counter, which the batch shares, says is the last."""

    def __init__(self):
        self.batches, self.keys_met = set(), []

    def initial_state(self, batch):
        self.batches.add(batch)
        layers = jnp.zeros((2, batch, 3), jnp.bfloat16), jnp.zeros((batch, 2), jnp.complex64)
        keys = jax.random.split(jax.random.PRNGKey(0), batch)
        return Carry(
            jnp.zeros(batch, jnp.int32), layers, jnp.int32(0), jax.random.key(0), keys, jnp.zeros(5)
        )

    def step(self, observation, state, mask):
        self.batches.add(len(observation))
        assert jax.tree.structure(state) == jax.tree.structure(self.initial_state(len(mask)))
        assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(state))
        assert str(jax.tree.map(jax.typeof, state.layers)) == (
            f"(ShapedArray(bfloat16[2,{len(mask)},3]), ShapedArray(complex64[{len(mask)},2]))"
        )
        assert (state.step.shape, state.step.dtype, state.cue.dtype) == ((), "int32", "int32")
        self.keys_met.append(tuple(np.asarray(jax.random.key_data(state.key))))
        return self.advance(observation, state)

    @staticmethod
    @jax.jit
    def advance(observation, state):
        cue = state.cue + (observation[:, 1] > 0)
        layers = state.layers[0] + 0.5, state.layers[1] + 1j
        key, keys = jax.random.fold_in(state.key, 1), state.keys + 1
        action = jnp.where(state.step == 3, cue, 0)
        return action, state.replace(
            cue=cue, layers=layers, step=state.step + 1, key=key, keys=keys
        )


class Sampler:
    """Guesses, with a key that it keeps in its state or as an attribute."""

    def __init__(self, in_state):
        self.key, self.in_state = jax.random.key(1), in_state

    def initial_state(self, batch):
        return {"key": jax.random.key(1)} if self.in_state else None

    def step(self, observation, state, mask):
        key, action = self.draw(state["key"] if self.in_state else self.key, mask)
        if self.in_state:
            return action, {"key": key}
        self.key = key
        return action, None

    @staticmethod
    @jax.jit
    def draw(key, mask):
        key, now = jax.random.split(key)
        return key, jax.random.categorical(now, jnp.where(mask, 0, -jnp.inf))
