"""Generalised advantage estimation over padded episodes."""

import numpy as np


def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    real: np.ndarray,
    final_values: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """A_t = δ_t + γλ A_{t+1}, where δ_t = r_t + γ V_{t+1} − V_t.

    `rewards`, `values` and `real` are [episode, time]. `final_values` [episode] stands for
    V after the last step: 0 where the episode ended, the critic's value where it was cut.
    """
    result = np.zeros_like(values)
    next_value, running = final_values, np.zeros(len(values))
    for t in reversed(range(values.shape[1])):
        delta = rewards[:, t] + gamma * next_value - values[:, t]
        result[:, t] = running = np.where(real[:, t], delta + gamma * gae_lambda * running, 0)
        next_value = np.where(real[:, t], values[:, t], next_value)
    return result
