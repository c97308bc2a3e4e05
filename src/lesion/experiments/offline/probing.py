"""Makes the recordings that probes for variables need, and takes inputs and targets from them."""

import numpy as np
from gymnasium import spaces

from lesion.errors import Unavailable
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.lab import Lab
from lesion.experiments.offline.recording import Recording, Steps, stride_for
from lesion.methods.features import VariableEncoder, sum_pool
from lesion.methods.subspaces import Subspaces
from lesion.tasks.parts import Part
from lesion.tasks.spaces import Flattener, parts_of

_MOST_EPISODES = 400
_FEWEST_ROWS, _MOST_ROWS = 600, 3000
_MOST_NUMBERS = 4_000_000  # rows times units
_MOST_UNITS = 32_768


def record_for_probes(lab: Lab, split: EpisodeSet, site: str) -> Recording:
    """Records the first episodes of one of the lab's splits, with the site and the variables at a
    few thousand steps."""
    split = split.first_episodes(_MOST_EPISODES)
    if len(split.schedule) < 2:
        raise Unavailable("a probe needs two episodes or more in each split.")
    size = lab.test.site_size(site)
    if size > _MOST_UNITS:
        raise Unavailable(f"{site} has {size:,} numbers; a probe takes up to {_MOST_UNITS:,}.")
    rows = np.clip(_MOST_NUMBERS / max(1, size), _FEWEST_ROWS, _MOST_ROWS)
    return Recording(split, site, stride_for(split, lab.test.control, rows), with_variables=True)


def fit_encoders(recording: Recording) -> dict[str, VariableEncoder]:
    """Returns an encoder for each variable that is not constant in the recording."""
    log, constant = recording.variables, recording.variables.constant()
    return {
        name: VariableEncoder(log.values_at(name, *recording.sampled))
        for name in log.names
        if name not in constant
    }


def encode_variables(
    recording: Recording, encoders: dict[str, VariableEncoder]
) -> dict[str, np.ndarray]:
    """Returns each variable at the sampled steps [row, column], with NaN where it has no value."""
    return {
        name: encoder.encode(recording.variables.values_at(name, *recording.sampled))
        for name, encoder in encoders.items()
    }


def fit_subspaces(recording: Recording) -> Subspaces:
    """Finds the subspace of the recorded site that holds each variable."""
    targets = encode_variables(recording, fit_encoders(recording))
    return Subspaces(recording.activations, targets, recording.sampled.episodes, *recording.donors)


def observation_features(recording: Recording, part: Part, at: Steps, most: int) -> np.ndarray:
    """Returns a part of the observations at these steps, as numbers [row, column].

    Each of its arrays gives up to `most` columns. A Box is pooled, and categories are made one-hot,
    of which the columns that vary most are kept.
    """
    columns = []
    for name, space in part.arrays(recording.runner.task.observation_space).items():
        values = recording.seen[name].read(*at)[part.index]
        if isinstance(space, spaces.Box):
            columns.append(sum_pool(values, most))
            continue
        if isinstance(space, spaces.MultiDiscrete):
            counts, starts = space.nvec[None][part.index], space.start[None][part.index]
            space = spaces.MultiDiscrete(np.ravel(counts), start=np.ravel(starts))
        one_hot = Flattener(parts_of(space)["observation"])(values)
        most_varied = np.argsort(-one_hot.std(axis=0), kind="stable")[:most]
        columns.append(one_hot[:, np.sort(most_varied)])
    return np.hstack(columns)
