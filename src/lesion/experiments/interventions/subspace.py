"""`do: subspace`"""

from typing import Literal

import numpy as np

from lesion import chance
from lesion.agents.hooks import Hook, HookFn
from lesion.errors import SettingError, Unavailable, unknown
from lesion.experiments.donors import Donors
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.lab import Lab
from lesion.experiments.offline.recording import first_episodes
from lesion.experiments.offline.samples import Samples
from lesion.experiments.store import StepStore
from lesion.experiments.subspaces import ALONG, Along, Subspaces
from lesion.experiments.timing import Timing
from lesion.rollout.trace import Trace
from lesion.tasks.base import Task

_CHOOSING_EPISODES = 48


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
        if self.variable not in (named := task.study_names.variables):
            cause = unknown("key of task.variables:", self.variable, named)
            raise SettingError(("variable",), cause)

    def edit(self, trial: Trial) -> HookFn:
        lab, key = trial.lab, (self.site, self.variable, trial.timing)
        fitted = lab.once(("subspaces", self.site), lambda: _fit(lab, self.site))
        if self.variable not in fitted.columns:
            raise fitted.missing.get(self.variable, Unavailable("it is constant.", "unchanged"))
        along: Along = "means" if self.along == "means" else "probe"
        if self.along not in ALONG:
            along = lab.once(("strongest", *key), lambda: self._strongest(trial, fitted))
        fork = _Replacing(lab.test, fitted, along, *key)
        trial.keep_only(fork.donors.usable)
        played = lab.once(("fork", along, *key), lambda: fork)
        if self.along != "random":
            return fork.hook_fn
        bases = self._random_bases(trial, fitted)
        if played is fork:
            fork.play()
        turns = np.zeros(len(bases), np.int64)

        def at_random(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            turn = turns[episodes] % np.maximum(played.counts[episodes], 1)
            turns[episodes] += 1
            sizes = played.moves.replace(np.zeros((len(values), bases.shape[2])), episodes, turn)
            move = np.einsum("eur,er->eu", bases[episodes], sizes)
            return fitted.moved(values.reshape(len(values), -1), move).reshape(values.shape)

        return at_random

    def _strongest(self, trial: Trial, fitted: Subspaces) -> Along:
        lab, key = trial.lab, (self.site, self.variable, trial.timing)
        split = lab.once("choosing", lambda: first_episodes(lab.validation, _CHOOSING_EPISODES))
        return min(ALONG, key=lambda one: _Replacing(split, fitted, one, *key).play().returns.sum())

    def _random_bases(self, trial: Trial, fitted: Subspaces) -> np.ndarray:
        """[episode, unit, rank], orthonormal."""
        read, own = np.linalg.qr(fitted.probes)[0], fitted.probes[:, fitted.columns[self.variable]]
        if len(own) < read.shape[1] + own.shape[1]:
            raise Unavailable("the site has no other subspace of that rank.", "no-room")
        seeds = trial.lab.test.schedule.seeds.tolist()
        draws = (chance.generator(trial.lab.run, "basis", s).normal(size=own.shape) for s in seeds)
        return np.array([np.linalg.qr(x - read @ (read.T @ x))[0] for x in draws], np.float32)


class _Replacing:
    """One fork's edit. It keeps its `moves`, as coordinates in their subspace, and their `counts`
    [episode]."""

    def __init__(
        self,
        split: EpisodeSet,
        fitted: Subspaces,
        along: Along,
        site: str,
        variable: str,
        timing: Timing,
    ) -> None:
        self._split, self._fitted, self._site, self._timing = split, fitted, site, timing
        self._edit: tuple[str, Along] = variable, along
        self._basis, count = np.linalg.qr(fitted.edits[self._edit][1])[0], len(split.schedule)
        self.donors = Donors(split, "any", site, timing)
        self.moves, self.counts = StepStore(count), np.zeros(count, np.int64)

    def hook_fn(self, values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        donor = self.donors.values(values, episodes, step, loop=True).reshape(len(values), -1)
        own = values.reshape(len(values), -1).astype(float)
        move = self._fitted.move(*self._edit, own, donor)
        self.moves.keep(move @ self._basis, episodes, self.counts[episodes])
        self.counts[episodes] += 1
        return self._fitted.moved(own, move).reshape(values.shape)

    def play(self) -> Trace:
        first = self._timing.first(self._split.control)
        return self._split.fork([Hook(self._site, self._timing.firing(first), self.hook_fn)], first)


def _fit(lab: Lab, site: str) -> Subspaces:
    samples = Samples.of(lab, lab.validation, site)
    return Subspaces(samples, samples.targets(samples.codings()))
