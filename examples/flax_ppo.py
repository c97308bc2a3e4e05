"""Recurrent PPO on a gymnax task in one file, in the style of PureJaxRL. It needs no lesion.

python flax_ppo.py --env MemoryChain-bsuite --seed 0 --out runs/0
"""

import argparse
from functools import partial
from pathlib import Path

import flax.linen as nn
import gymnax
import jax
import jax.numpy as jnp
import optax
from flax.serialization import to_bytes

ENVS, STEPS, EPOCHS = 64, 32, 4
DISCOUNT, LAMBDA, CLIP, ENTROPY = 0.99, 0.95, 0.2, 0.01


class ScannedRNN(nn.Module):
    @partial(nn.scan, variable_broadcast="params", split_rngs={"params": False})
    @nn.compact
    def __call__(self, hidden, inputs):
        features, done = inputs
        return nn.GRUCell(hidden.shape[1])(jnp.where(done[:, None], 0, hidden), features)

    @staticmethod
    def initialize_carry(batch, width):
        return jnp.zeros((batch, width))


class ActorCriticRNN(nn.Module):
    actions: int
    width: int

    @nn.compact
    def __call__(self, hidden, inputs):
        """Observations and `done` have time first. Returns the state, the logits and the value."""
        observation, done = inputs
        features = nn.relu(nn.Dense(self.width)(observation.reshape(*done.shape, -1)))
        hidden, features = ScannedRNN()(hidden, (features, done))
        logits = nn.Dense(self.actions, kernel_init=nn.initializers.orthogonal(0.01))(features)
        return hidden, logits, nn.Dense(1)(features)[..., 0]


def train(env, env_params, seed, updates, width=32, learning_rate=3e-3):
    """Yields the steps so far, the weights and the mean reward, after each update."""
    network = ActorCriticRNN(env.action_space(env_params).n, width)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(learning_rate))

    def act(params, carry, key):
        hidden, observation, state, done = carry
        hidden, logits, value = network.apply(params, hidden, (observation[None], done[None]))
        action_key, step_key = jax.random.split(key)
        action = jax.random.categorical(action_key, logits[0])
        step = jax.vmap(env.step, in_axes=(0, 0, 0, None))
        seen, state, reward, ended, *_ = step(
            jax.random.split(step_key, ENVS), state, action, env_params
        )
        taken = (
            observation,
            done,
            action,
            log_probability(logits[0], action),
            value[0],
            reward,
            ended,
        )
        return (hidden, seen, state, ended), taken

    def loss(params, hidden, observation, done, action, old, advantage, target):
        _, logits, value = network.apply(params, hidden, (observation, done))
        ratio = jnp.exp(log_probability(logits, action) - old)
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        gain = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage)
        entropy = -(nn.softmax(logits) * nn.log_softmax(logits)).sum(-1)
        return (0.25 * (value - target) ** 2 - gain - ENTROPY * entropy).mean()

    @jax.jit
    def update(params, optimizer_state, start, key):
        end, taken = jax.lax.scan(partial(act, params), start, jax.random.split(key, STEPS))
        observation, done, action, old, value, reward, ended = taken
        last_value = network.apply(params, end[0], (end[1][None], end[3][None]))[2][0]
        advantage = advantages(reward, value, ended, last_value)
        batch = start[0], observation, done, action, old, advantage, advantage + value

        def epoch(learner, _):
            changes, state = optimizer.update(jax.grad(loss)(learner[0], *batch), learner[1])
            return (optax.apply_updates(learner[0], changes), state), None

        learner, _ = jax.lax.scan(epoch, (params, optimizer_state), length=EPOCHS)
        return *learner, end, reward.mean()

    key, reset_key, weights_key = jax.random.split(jax.random.key(seed), 3)
    reset = jax.vmap(env.reset, in_axes=(0, None))
    observation, state = reset(jax.random.split(reset_key, ENVS), env_params)
    hidden, done = ScannedRNN.initialize_carry(ENVS, width), jnp.zeros(ENVS, bool)
    params = jax.jit(network.init)(weights_key, hidden, (observation[None], done[None]))
    optimizer_state, carry = optimizer.init(params), (hidden, observation, state, done)
    for number in range(1, updates + 1):
        update_key = jax.random.fold_in(key, number)
        params, optimizer_state, carry, reward = update(params, optimizer_state, carry, update_key)
        yield number * ENVS * STEPS, params, reward


def log_probability(logits, action):
    return jnp.take_along_axis(nn.log_softmax(logits), action[..., None], -1)[..., 0]


def advantages(reward, value, ended, last_value):
    """Generalised advantage estimation, for arrays [time, environment]."""

    def backward(later, step):
        (advantage, next_value), (reward, value, ended) = later, step
        future = DISCOUNT * (next_value + LAMBDA * advantage) * ~ended
        return (reward + future - value, value), reward + future - value

    start = jnp.zeros_like(last_value), last_value
    return jax.lax.scan(backward, start, (reward, value, ended), reverse=True)[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--env", default="MemoryChain-bsuite")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--updates", type=int, default=40)
    parser.add_argument("--save-every", type=int, default=5)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    training = train(*gymnax.make(arguments.env), arguments.seed, arguments.updates)
    for number, (steps, params, reward) in enumerate(training, start=1):
        if number % arguments.save_every == 0:
            print(f"{steps} steps: {reward:.3f} reward a step", flush=True)
            (arguments.out / f"step_{steps}.msgpack").write_bytes(to_bytes(params))
