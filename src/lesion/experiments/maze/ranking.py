"""Finds and gathers the units most correlated with a target, without holding whole layers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lesion.experiments.lab import Lab
from lesion.experiments.maze.staging import show
from lesion.tasks.cheese.scenes import Scenes

_NUMBERS_AT_ONCE = 60_000_000  # bounds memory; more sites take more passes


def rank_units(
    lab: Lab, scenes: Scenes, sites: list[str], targets: np.ndarray
) -> dict[str, np.ndarray]:
    """For `targets` [target, scene]: each site's units [target, unit], best first."""
    centred = targets - targets.mean(axis=1, keepdims=True)
    weights = np.vstack([np.ones(len(scenes)), centred])
    sums: dict[str, np.ndarray] = {}

    def add(site: str, values: np.ndarray, rows: np.ndarray, step: int) -> None:
        flat = values.reshape(len(rows), -1).astype(float)
        part = np.vstack([np.einsum("nu,nu->u", flat, flat), weights[:, rows] @ flat])
        sums[site] = sums.get(site, 0) + part

    show(lab, scenes, {site: partial(add, site) for site in sites})
    ranks = {}
    for site in sites:
        squares, total, *products = sums[site]
        scatter = squares - total**2 / len(scenes)
        varies = scatter > 1e-10 * squares
        strength = np.abs(products) / np.sqrt(np.where(varies, scatter, np.inf))
        ranks[site] = np.argsort(-strength, axis=1, kind="stable")
    return ranks


def gather_units(
    lab: Lab, scenes: Scenes, units: dict[str, np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    """Each site's chosen units, [scene, target, unit]."""
    widest = max(chosen.size for chosen in units.values())
    together, sites = max(1, _NUMBERS_AT_ONCE // (widest * len(scenes))), list(units)

    def keep(into: np.ndarray, site: str, values: np.ndarray, rows: np.ndarray, step: int) -> None:
        into[rows] = values.reshape(len(rows), -1)[:, units[site]]

    for start in range(0, len(sites), together):
        group = sites[start : start + together]
        found = {site: np.zeros((len(scenes), *units[site].shape), np.float32) for site in group}
        show(lab, scenes, {site: partial(keep, found[site], site) for site in group})
        yield from ((site, found.pop(site)) for site in group)
