"""Other people's agents: `python benchmarks/published.py WHAT CLONES`. See docs/speed.md.

CLONES is the folder that holds the clones which docs/examine.md names. WHAT is `cartpole`,
`humanoid` or `pong`, for the time to a PDF; or `zoo`, for each classic-control agent's score beside
its own library's.
"""

import pickle
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd

from lesion.errors import LesionError
from lesion.pipeline.engine.launch.worker import run_inline
from lesion.pipeline.plan import Plan
from lesion.pipeline.scaffold.examine import ExamineRequest, scaffold_study
from workflow import job_costs

EXAMPLES, EPISODES = Path(__file__).resolve().parents[1] / "examples", 5
COMMANDS = {
    "cartpole": "--agent rl-trained-agents/ppo/CartPole-v1_1",
    "humanoid": f"--env {EXAMPLES}/humanoid.py:Humanoid --episodes 50 "
    "--agent unitree_rl_gym/deploy/pre_train/h1/motion.pt "
    "--include unitree_rl_gym/resources/robots/h1 --variable velocity --part spin=0:3 "
    "--part gravity=3:6 --part command=6:9 --part 'joint angles=9:19' "
    "--part 'joint speeds=19:29' --part 'last action=29:39' --part 'gait phase=39:41'",
    "pong": f"--env {EXAMPLES}/pong.py:Pong --agent {EXAMPLES}/pong.py --minutes 10 "
    "--agent baby-a3c/pong-v4/model.80.tar --part 'opponent=:, :12' --part 'court=:, 12:68' "
    "--part 'own paddle=:, 68:'",
}


def time_to_pdf(name: str, clones: Path) -> None:
    out, start = Path(tempfile.mkdtemp(prefix=f"{name}-")), time.monotonic()
    command = [Path(sys.executable).with_name("lesion"), "examine", *shlex.split(COMMANDS[name])]
    subprocess.run([*command, "--out", out], cwd=clones, check=True)
    largest = job_costs(out / "logs/quick")["mb"].max()
    print(f"{name}: {time.monotonic() - start:.0f} s to the PDF, at most {largest} MB a job")


def our_returns(run: Path) -> np.ndarray:
    """The control's, in the study that the folder alone gives."""
    with tempfile.TemporaryDirectory() as folder:
        scaffold_study(ExamineRequest(None, [str(run)], episodes=EPISODES), Path(folder))
        with chdir(folder):
            for job in Plan({}).graph.jobs.values():
                files = run_inline(job, Path(), Path())
                if job.rule == "control":
                    rows = pd.read_parquet(files["control"] / "episodes.parquet")
                    return rows.query("condition == 'control'")["return"].to_numpy()
    raise AssertionError("the plan has no control")


def their_returns(run: Path) -> np.ndarray:
    """By the library's own `load` and `predict`. Old files need `pip install gym shimmy`."""
    import sb3_contrib
    import stable_baselines3

    name, algorithm = run.name.rpartition("_")[0], run.parent.name.upper()
    env, scale = gymnasium.make(name), np.asarray
    kind = getattr(stable_baselines3, algorithm, None) or getattr(sb3_contrib, algorithm)
    unused = dict.fromkeys(
        ("learning_rate", "lr_schedule", "clip_range", "exploration_schedule"), 0.0
    )
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    settings = {"buffer_size": 1, "delta_std_schedule": 0.0}
    model = kind.load(run / f"{name}.zip", custom_objects=unused | spaces | settings)
    with suppress(FileNotFoundError):
        scale = pickle.loads((run / name / "vecnormalize.pkl").read_bytes()).normalize_obs
    returns = np.zeros(EPISODES)
    for episode in range(EPISODES):
        observation, over = env.reset(seed=200_000 + episode)[0], False
        while not over:
            action = model.predict(scale(observation), deterministic=True)[0]
            observation, reward, terminated, truncated, _ = env.step(action[()])
            returns[episode], over = returns[episode] + reward, terminated or truncated
    return returns


def zoo(clones: Path) -> None:
    for run in sorted((clones / "rl-trained-agents").glob("*/*_1")):
        if re.match("CartPole|Acrobot|Pendulum|MountainCar", run.name):
            try:
                ours, theirs = our_returns(run), their_returns(run)
                found = f"{ours.mean():.2f} | {theirs.mean():.2f} | {abs(ours - theirs).max():.2g}"
            except LesionError as error:
                found = str(error)
            print(f"| {run.parent.name} {run.name} | {found} |", flush=True)


if __name__ == "__main__":
    what, clones = sys.argv[1], Path(sys.argv[2]).resolve()
    zoo(clones) if what == "zoo" else time_to_pdf(what, clones)
