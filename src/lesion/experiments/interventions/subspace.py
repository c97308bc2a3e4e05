"""`do: subspace`: replaces one variable in a site with another episode's."""

from typing import Literal

import numpy as np

from lesion import chance
from lesion.agents.hooks import Hook, HookFn
from lesion.errors import SettingError, Unavailable, unknown
from lesion.experiments.donors import Donors
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.offline.probing import fit_subspaces, record_for_probes
from lesion.experiments.timing import Timing
from lesion.methods.subspaces import ALONG, Along, Subspaces
from lesion.rollout.store import StepStore
from lesion.rollout.trace import Trace
from lesion.tasks.base import Task

_CHOOSING_EPISODES = 48  # the validation episodes on which the strongest edit is chosen


class Subspace(Intervention):
    """Replaces the subspace that holds a variable with a donor's, and spares the other variables
    of `task.variables`. It is fitted on validation episodes."""

    variable: str
    along: Literal["strongest", "means", "probe", "random"] = "strongest"
    """`means` moves the site as it moves with the variable, and `probe` by the least. `strongest`
    is the one that costs more return on validation episodes. `random` is its control: it repeats
    that fork's moves in a random subspace of the same rank, in which no variable is read."""

    methods_phrase = "replacing a variable's subspace of the state with a donor's"
    plain_label = "a variable in the {site} replaced"
    categorical_options = ("variable", "along")

    @property
    def names_read(self) -> tuple[str, ...]:
        return ("variables",)

    def check_task(self, task: Task) -> None:
        named = task.study_names.variables
        if self.variable not in named:
            cause = unknown("key of task.variables:", self.variable, named)
            raise SettingError(("variable",), cause)

    def edit(self, trial: Trial) -> HookFn:
        lab = trial.lab
        subspaces = lab.once(
            ("subspaces", self.site),
            lambda: fit_subspaces(record_for_probes(lab, lab.validation, self.site)),
        )
        if self.variable not in subspaces.columns:
            raise subspaces.missing.get(self.variable, Unavailable("it is constant.", "unchanged"))
        key = self.site, self.variable, trial.timing
        along: Along
        if self.along in ("strongest", "random"):
            along = lab.once(("strongest", *key), lambda: self._strongest(trial, subspaces))
        else:
            along = "means" if self.along == "means" else "probe"
        fork = _Fork(lab.test, subspaces, along, *key)
        trial.keep_only(fork.donors.usable)
        first_fork = lab.once(("fork", along, *key), lambda: fork)
        if self.along != "random":
            return fork.hook_fn

        bases = self._random_bases(trial, subspaces)
        if first_fork is fork:  # no earlier level has played the moves that are to be repeated
            fork.play()
        next_moves = first_fork.moves.playback(np.arange(len(bases)), loop=True)

        def move_at_random(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            coordinates = next_moves(np.zeros((len(values), bases.shape[2])), episodes, step)
            move = np.einsum("eur,er->eu", bases[episodes], coordinates)
            return subspaces.apply(values.reshape(len(values), -1), move).reshape(values.shape)

        return move_at_random

    def _strongest(self, trial: Trial, subspaces: Subspaces) -> Along:
        """Returns the edit that leaves the lower return in a few validation episodes."""
        lab = trial.lab
        split = lab.once("choosing", lambda: lab.validation.first_episodes(_CHOOSING_EPISODES))

        def total_return(along: Along) -> float:
            fork = _Fork(split, subspaces, along, self.site, self.variable, trial.timing)
            return fork.play().returns.sum()

        return min(ALONG, key=total_return)

    def _random_bases(self, trial: Trial, subspaces: Subspaces) -> np.ndarray:
        """Draws an orthonormal basis for each episode [episode, unit, rank], of the variable's
        rank, and orthogonal to the probes of all variables."""
        units, rank = subspaces.probes[:, subspaces.columns[self.variable]].shape
        if units < subspaces.probes.shape[1] + rank:
            raise Unavailable("the site has no other subspace of that rank.", "no-room")
        probed = np.linalg.qr(subspaces.probes)[0]
        bases = []
        for seed in trial.lab.test.schedule.seeds.tolist():
            vectors = chance.generator(trial.lab.run, "basis", seed).normal(size=(units, rank))
            bases.append(np.linalg.qr(vectors - probed @ (probed.T @ vectors))[0])
        return np.array(bases, np.float32)


class _Fork:
    """One play of the split with a variable replaced. It keeps its `moves`, as coordinates in the
    variable's subspace."""

    def __init__(
        self,
        split: EpisodeSet,
        subspaces: Subspaces,
        along: Along,
        site: str,
        variable: str,
        timing: Timing,
    ) -> None:
        self._split, self._site, self._timing = split, site, timing
        self._subspaces, self._variable, self._along = subspaces, variable, along
        _, directions = subspaces.edits[variable, along]
        self._basis = np.linalg.qr(directions)[0]
        self.donors = Donors(split, "any", site, timing)
        self._from_donor = self.donors.playback(loop=True)
        self.moves = StepStore(len(split.schedule))

    def hook_fn(self, values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        donor = self._from_donor(values, episodes, step).reshape(len(values), -1)
        flat = values.reshape(len(values), -1).astype(float)
        move = self._subspaces.move(self._variable, self._along, flat, donor)
        self.moves.append(move @ self._basis, episodes)
        return self._subspaces.apply(flat, move).reshape(values.shape)

    def play(self) -> Trace:
        first = self._timing.first(self._split.control).copy()
        hook = Hook(self._site, self._timing.firing(first), self.hook_fn)
        return self._split.fork([hook], first, self._timing)
