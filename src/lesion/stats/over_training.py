"""Estimates at each checkpoint: for each run alone, and over an agent's runs."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

from lesion.files import read_json
from lesion.results.records import ExperimentRecord
from lesion.stats.join import Run, joined

_ESTIMATE = ["condition", "metric", "estimate", "low", "high", "level"]
Row = list[object]


def over_training_tables(
    folders: Mapping[Run, Path],
    experiments: Mapping[str, ExperimentRecord],
    tells_success: list[str],
    random_returns: Mapping[str, float],
) -> dict[str, pd.DataFrame]:
    """Returns the tables `over_training` and `over_training_means`, from each run's folder.
    `tells_success` and `random_returns` are as for the study's other tables."""
    estimates = partial(_estimates, experiments, tells_success, random_returns)
    by_run: list[Row] = []
    means: list[Row] = []
    for agent in dict.fromkeys(agent for agent, _ in folders):
        own = {seed: folder for (name, seed), folder in folders.items() if name == agent}
        steps = {seed: read_json(folder / "steps.json")["steps"] for seed, folder in own.items()}

        for seed, folder in own.items():
            for step in steps[seed]:
                rows = estimates({(agent, seed): folder / str(step)})
                by_run += [[agent, seed, step, *row] for row in rows]
        for group in aligned(steps):
            rows = estimates({(agent, seed): own[seed] / str(step) for seed, step in group.items()})
            means += [[agent, len(group), round(fmean(group.values())), *row] for row in rows]
    return {
        "over_training": pd.DataFrame(by_run, columns=["agent", "run", "step", *_ESTIMATE]),
        "over_training_means": pd.DataFrame(means, columns=["agent", "runs", "step", *_ESTIMATE]),
    }


def aligned(steps: Mapping[int, list[int]]) -> list[dict[int, int]]:
    """Groups the runs' checkpoints, which need not fall on the same steps. Each group has a step
    for some of the runs, by their seeds.

    The run with the most checkpoints sets the marks. Each checkpoint goes to the nearest mark, and
    of a run's several there, the nearest counts.
    """
    marks = np.array(max(steps.values(), key=len))
    groups: list[dict[int, int]] = [{} for _ in marks]
    for seed, own in steps.items():
        for step in sorted(own, key=lambda step: -np.abs(marks - step).min()):
            groups[np.abs(marks - step).argmin()][seed] = step
    return groups


def _estimates(
    experiments: Mapping[str, ExperimentRecord],
    tells_success: list[str],
    random_returns: Mapping[str, float],
    folders: Mapping[Run, Path],
) -> Iterator[Row]:
    """Yields each estimate over these runs of one agent, each at one checkpoint."""
    with joined(folders, experiments, tells_success, random_returns) as data:
        for agent, condition, level in data.played:
            for metric in data.metrics(agent, condition, level):
                if estimate := data.estimate(agent, condition, level, metric):
                    yield [condition, metric, estimate.value, *estimate.interval(), level]
