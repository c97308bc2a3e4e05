"""Trains sb3-contrib's RecurrentPPO with its usual CheckpointCallback. It needs no lesion.

python sb3_lstm.py --seed 0 --out runs/0
"""

import argparse

from recall_task import Recall
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env

ENVS, CHECKPOINTS = 16, 8

parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, required=True)
parser.add_argument("--out", required=True)
parser.add_argument("--steps", type=int, default=8192)
parser.add_argument("--delay", type=int, default=3)
arguments = parser.parse_args()

model = RecurrentPPO(
    "MlpLstmPolicy",
    make_vec_env(Recall, ENVS, arguments.seed, env_kwargs={"delay": arguments.delay}),
    learning_rate=3e-3,
    n_steps=32,
    batch_size=256,
    n_epochs=4,
    policy_kwargs={"lstm_hidden_size": 16, "net_arch": []},
    seed=arguments.seed,
    verbose=1,
)
saving = CheckpointCallback(arguments.steps // CHECKPOINTS // ENVS, arguments.out)
model.learn(arguments.steps, callback=saving)
