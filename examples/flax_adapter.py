"""Plays a PureJaxRL-style recurrent network, whose weights Flax's `to_bytes` has written."""

from pathlib import Path

import jax
import numpy as np
from flax.serialization import msgpack_restore
from flax_ppo import ActorCriticRNN, ScannedRNN

apply = jax.jit(ActorCriticRNN.apply, static_argnums=0)


class build:
    def __init__(self, path, actions=2, width=32):
        self.params = jax.device_put(msgpack_restore(Path(path).read_bytes()))
        self.network = ActorCriticRNN(actions, width)

    def initial_state(self, batch):
        return ScannedRNN.initialize_carry(batch, self.network.width)

    def step(self, observation, state, mask):
        done = np.zeros((1, len(observation)), bool)  # lesion starts each episode afresh itself
        state, logits, value = apply(self.network, self.params, state, (observation[None], done))
        return None, state, {"logits": logits, "value": value}
