"""Each job's memory, for episodes of 1,000 steps of 84 × 84 × 3 pictures: the whole battery on 100
of them, or with the argument `train` one update of training, beside `lesion check`'s estimate."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

STUDY = """
task: {id: images:Corridor}
splits: {validation: [100000, 100100], test: [200000, 200100]}
agents: {keeper: {adapter: images:Keeper}}
"""
TRAINING = """
task: {id: images:Corridor}
splits: {validation: [100000, 100002]}
seeds: 1
training: {steps: 1, epochs: 1, checkpoints: 1}
agents:
  defaults: {memory: gru}
  conv: {memory: gru, encoder: conv, training: {episodes: 16}}
  impala: {memory: lstm, encoder: impala, training: {episodes: 8, chunk: 64, minibatch_size: 1024}}
"""
NOISE = np.random.default_rng(0).integers(0, 256, (1000, 84, 3), np.uint8)


class Corridor(gymnasium.Env):
    """One pixel shows the cue at the start, to be named at the end. The rest is noise."""

    observation_space = gymnasium.spaces.Box(0, 255, (84, 84, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.time, self.rows = 0, self.np_random.integers(len(NOISE) - 84, size=1001)
        self.cue = (options or {}).get("cue", int(self.np_random.integers(2)))
        return self.observe()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.time += 1
        right = bool(self.time == 1000 and action == self.cue)
        picture, info = self.observe()
        return picture, float(right), self.time == 1000, False, {**info, "is_success": right}

    def observe(self) -> tuple[np.ndarray, dict]:
        picture = NOISE[self.rows[self.time] :][:84].copy()
        picture[0, 0] = 255 * self.cue * (self.time == 0)
        return picture, {
            "cue": self.cue,
            "cue_visible": not self.time,
            "decision": self.time == 999,
        }


class Keeper:
    """Keeps that pixel among 256 units."""

    def initial_state(self, batch: int) -> np.ndarray:
        return np.zeros((batch, 256), np.float32)

    def step(self, observation: np.ndarray, state: np.ndarray, mask: None) -> tuple:
        state = np.hstack(
            [state[:, :1] + observation[:, 0, :1, 0], observation[:, 1:, 0, 0], state[:, 1:173]]
        )
        return (state[:, 0] > 127).astype(int), state


if __name__ == "__main__":
    from lesion.pipeline.scaffold.folder import fill
    from workflow import job_costs, snakemake, summary

    with tempfile.TemporaryDirectory() as name:
        fill(folder := Path(name), "it", TRAINING if sys.argv[1:] == ["train"] else STUDY)
        shutil.copy(__file__, folder)
        if sys.argv[1:] == ["train"]:
            subprocess.run([Path(sys.executable).with_name("lesion"), "check"], cwd=folder)
            snakemake(folder, "--cores", "2", "report", "--until", "train")
            for log in sorted(folder.glob("logs/quick/it/train/*/0.log")):
                print(log.parent.name, log.read_text().splitlines()[-1])
            sys.exit()
        run = snakemake(folder, "--cores", "2", "report")
        print(summary(job_costs(folder / "logs/quick"), "rule"), f"\n{run.wall:.0f} s on the clock")
        print((folder / "results/quick/it/verdicts.csv").read_text())
        levels = (folder / "results/quick/it/levels.json").read_text()
        print("n/a:", *re.findall(r'"unavailable": "(.*)"', levels), sep="\n")
