"""How time and memory grow with runs and episodes, and the memory that a large network takes."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from lesion.agents.actor_critic import Network
from lesion.pipeline.scaffold.folder import fill
from lesion.replications.cheese.policy import maze_config, published_name
from workflow import job_costs, snakemake, summary

GROWING = """
task: {{id: lesion/Seal-v0, options: {{delay: 4}}}}
splits: {{test: [200000, {end}]}}
seeds: {runs}
training: {{steps: 4000, checkpoints: 2}}
agents: {{gru: {{memory: gru, width: 16}}}}
conditions:
  reset: {{do: reset, at: [1, 2, 3, 4]}}
  zero: {{do: zero, at: [1, 2, 3, 4], fraction: [0.25, 0.5, 0.75]}}
claims: {{hurts: {{agent: gru, condition: reset, metric: success_change, below: 0}}}}
"""
PUBLISHED_SIZE = """
task:
  id: lesion/Cheese-v0
  options: {size: 15, region: 5, pixels: procgen, sprites: ., time_limit: 2}
splits: {test: [200000, 200128]}
agents: {large: {load: large.pth}}
conditions:
  subtract: {do: subtract, site: &first embedder.block1.res1.resadd_out, along: random, during: all}
  retarget: {do: retarget, site: *first, during: all}
  farther: {do: farther, site: *first, during: all}
analyses:
  difference: {do: difference, sites: [embedder.block1.conv, *first, embedder.fc]}
  distance: {do: top-k, target: distance, k: [10, 10000], sites: [input, *first, embedder.fc]}
"""


def measure(title: str, study: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        fill(folder := Path(name), "it", study)
        if "large.pth" in study:
            add_stand_ins(folder)
        run, jobs = snakemake(folder, "--cores", "2", "report"), job_costs(folder / "logs/quick")
    print(f"{title}: {run.cpu + jobs['cpu'].sum():.0f} s of CPU, at most {jobs['mb'].max()} MB")
    print(summary(jobs, "rule"), "\n", flush=True)


def add_stand_ins(folder: Path) -> None:
    """Random weights and sprites: memory depends only on their sizes."""
    weights = {
        published_name(key): value for key, value in Network(maze_config()).state_dict().items()
    }
    torch.save({"model_state_dict": weights}, folder / "large.pth")
    for seed, name in enumerate(("sandCenter", "cheese", "mouse_move")):
        pixels = np.random.default_rng(seed).integers(256, size=(32, 32, 3), dtype=np.uint8)
        Image.fromarray(pixels).convert("RGBA").save(folder / f"{name}.png")


if __name__ == "__main__":
    if "published" not in sys.argv:
        for runs, episodes in ((3, 1000), (30, 1000), (3, 10_000), (30, 10_000)):
            study = GROWING.format(runs=runs, end=200_000 + episodes)
            measure(f"{runs} runs of {episodes:,} episodes", study)
    if "growing" not in sys.argv:
        measure("A network of the published size", PUBLISHED_SIZE)
