"""`do: subspace`"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lesion import chance
from lesion.agents.hooks import Hook, HookFn
from lesion.errors import SettingError, unknown
from lesion.experiments.abilities import Unavailable
from lesion.experiments.donors import Donors
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.lab import Lab
from lesion.experiments.samples import Samples
from lesion.experiments.subspaces import Along, Subspaces
from lesion.experiments.tape import Tape
from lesion.tasks.base import Task


@dataclass(frozen=True)
class _Moves:
    """Those of one fork, as coordinates in their subspace, and how many each episode had."""

    tape: Tape
    counts: np.ndarray


class Subspace(Intervention):
    """Replaces the subspace that holds a variable with a donor's, and leaves the other variables
    of `task.variables` as they are. It is fitted on validation episodes."""

    variable: str
    along: Literal["means", "probe", "random"] = "means"
    """`probe` is the shortest move. `random` is the control: it repeats the moves of `means` in a
    random subspace of the same rank, in which no variable is read."""

    methods_phrase = "replacing a variable's subspace of the state with a donor's"
    categorical_options = ("variable", "along")

    @property
    def names_read(self) -> tuple[str, ...]:
        return ("variables",)

    def check_task(self, task: Task) -> None:
        if self.variable not in (named := task.study_names.variables):
            raise SettingError(
                ("variable",), unknown("key of task.variables:", self.variable, named)
            )

    def edit(self, trial: Trial) -> HookFn:
        lab = trial.lab
        fitted = lab.once(("subspaces", self.site), lambda: _fit(lab, self.site))
        if self.variable not in fitted.columns:
            raise fitted.missing.get(self.variable, Unavailable("it is constant.", "unchanged"))
        key = "moves", self.site, self.variable, trial.timing
        if self.along != "random":
            hook_fn, moves = self._replacing(trial, fitted, self.along)
            if self.along == "means":
                lab.once(key, lambda: moves)
            return hook_fn
        bases = self._random_bases(trial, fitted)
        hook_fn, unplayed = self._replacing(trial, fitted, "means")
        if (moves := lab.once(key, lambda: unplayed)) is unplayed:
            lab.test.fork([Hook(self.site, trial.timing.firing(trial.first), hook_fn)], trial.first)
        turns = np.zeros(len(bases), np.int64)

        def at_random(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            turn = turns[episodes] % np.maximum(moves.counts[episodes], 1)
            turns[episodes] += 1
            sizes = moves.tape.replace(np.zeros((len(values), bases.shape[2])), episodes, turn)
            move = np.einsum("eur,er->eu", bases[episodes], sizes)
            return fitted.moved(values.reshape(len(values), -1), move).reshape(values.shape)

        return at_random

    def _replacing(self, trial: Trial, fitted: Subspaces, along: Along) -> tuple[HookFn, _Moves]:
        donors, count = Donors(trial.lab.test, "any", self.site, trial.timing), len(trial.first)
        trial.keep_only(donors.usable)
        moves = _Moves(Tape(count), np.zeros(count, np.int64))
        basis = np.linalg.qr(fitted.directions[along][:, fitted.columns[self.variable]])[0]

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            donor = donors.values(values, episodes, step, loop=True).reshape(len(values), -1)
            own = values.reshape(len(values), -1).astype(float)
            move = fitted.move(self.variable, along, own, donor)
            moves.tape.keep(move @ basis, episodes, moves.counts[episodes])
            moves.counts[episodes] += 1
            return fitted.moved(own, move).reshape(values.shape)

        return hook_fn, moves

    def _random_bases(self, trial: Trial, fitted: Subspaces) -> np.ndarray:
        """[episode, unit, rank], orthonormal."""
        read, own = np.linalg.qr(fitted.probes)[0], fitted.probes[:, fitted.columns[self.variable]]
        if len(own) < read.shape[1] + own.shape[1]:
            raise Unavailable("the site has no other subspace of that rank.", "no-room")
        seeds = trial.lab.test.schedule.seeds.tolist()
        draws = (
            chance.generator(trial.lab.run, "subspace", s).normal(size=own.shape) for s in seeds
        )
        return np.array([np.linalg.qr(x - read @ (read.T @ x))[0] for x in draws], np.float32)


def _fit(lab: Lab, site: str) -> Subspaces:
    samples = Samples.of(lab, lab.validation, site)
    return Subspaces(samples, samples.targets(samples.codings()))
