"""`do: context`: edits the window of past steps that a Transformer attends to."""

from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from lesion.agents.hooks import Hook, HookFn
from lesion.agents.memory import DROPPED, PADDING, REAL
from lesion.errors import Unavailable
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.timing import CueSteps
from lesion.rollout.trace import NEVER
from lesion.study.fields import Index, KeyMistake

Change = Literal[
    "drop-cue", "keep-cue", "drop-others", "drop-padding", "shuffle", "keep-last", "drop-all"
]


class Context(Intervention):
    """Hides or reorders slots of the window, which is then encoded anew for this step alone."""

    change: Change
    """`drop-others` is the control of `drop-cue`: as many steps, but none that showed the cue."""
    k: Index | None = None
    """How many steps `keep-last` keeps."""
    site: Literal["context"] = "context"

    @model_validator(mode="after")
    def _k_goes_with_keep_last(self) -> Self:
        if (self.k is None) == (self.change == "keep-last"):
            raise KeyMistake(("k",), "keep-last needs k, and no other change takes it.")
        return self

    def hooks(self, trial: Trial) -> list[Hook]:
        unlabelled = (trial.lab.test.control.cue_seen == NEVER).all()
        if unlabelled and self.change in ("drop-cue", "keep-cue", "drop-others"):
            raise Unavailable("the task marks no step with info['cue_visible'].")
        cue = CueSteps(len(trial.first))
        return [cue.hook, Hook(self.site, trial.timing.firing(trial.first), self.edit(trial, cue))]

    def edit(self, trial: Trial, cue: CueSteps | None = None) -> HookFn:
        return partial(self._edit, trial, cue or CueSteps(len(trial.first)))

    def _edit(
        self, trial: Trial, cue: CueSteps, context: np.ndarray, episodes: np.ndarray, step: int
    ) -> np.ndarray:
        """Edits `context` [row, slot, feature], whose last feature is each slot's kind."""
        kinds = context[..., -1]
        real = kinds >= REAL
        draws = trial.keys(kinds, episodes, step) >> np.uint64(1)  # leaves room to add 1
        if self.change == "shuffle":  # padding sorts first, so it stays on the left
            order = np.where(real, draws + 1, 0).argsort(axis=1, kind="stable")
            return np.take_along_axis(context, order[..., None], axis=1)
        shown = cue.in_window(episodes, step, kinds.shape[1]) & real
        others = real & ~shown
        # A random order of the slots, in which `others` come first.
        ranks = np.where(others, draws, np.iinfo(np.uint64).max).argsort(axis=1).argsort(axis=1)
        dropped = {
            "drop-cue": shown,
            "keep-cue": others,
            "drop-others": others & (ranks < shown.sum(axis=1, keepdims=True)),
            "drop-padding": kinds == PADDING,
            "keep-last": real & (np.arange(kinds.shape[1], 0, -1) > (self.k or 0)),
            "drop-all": real,
        }[self.change]
        kinds[dropped] = DROPPED
        return context
