"""Labels and twins for gymnax's MemoryChain, in which a bit is shown and later asked for."""

import jax.numpy as jnp


def labels(state, params):
    return {
        "cue": state.context[0],
        "cue_visible": state.time <= 1,  # its first step shows the first observation again
        "decision": state.time == params.memory_length,
        "answer": state.context[0],
        "is_success": state.total_perfect > 0,
    }


def twin(env, key, params, cue):
    _, state = env.reset(key, params)
    state = state.replace(context=jnp.array([cue]))
    return env.get_obs(state, params), state


labels.twin = twin
