"""`do: attention`"""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from lesion.experiments.analysis import Analysis, Measure
from lesion.experiments.bench import Reading
from lesion.experiments.lab import Lab
from lesion.experiments.timing import DECISION
from lesion.experiments.window import CueSteps
from lesion.rollout.hooks import Hook

__all__ = ["Attention"]


class Attention(Analysis):
    """Where the retrieval attends at the decision, averaged over heads.

    The weight on steps that showed the cue, on other steps and on padding: in total (`age: all`),
    and for each slot by how many steps back it lies.
    """

    site: Literal["attention"] = "attention"

    metrics = ("on_cue", "on_others", "on_padding")

    def levels(self) -> list[dict[str, Any]]:
        return [{"age": "all"}]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        count = len(lab.test.schedule)
        cue, parts = CueSteps(count), Reading(count)

        def split(weights: np.ndarray, episodes: np.ndarray, step: int) -> None:
            window = weights.shape[-1]
            shown, empty = cue.in_window(episodes, step, window), np.arange(window) < window - step
            kinds = np.stack(np.broadcast_arrays(shown, ~shown & ~empty, empty), axis=1)
            parts.keep(weights.mean(axis=1, keepdims=True) * kinds, episodes, step)

        when = DECISION.firing(lab.test.control.decision)
        lab.test.observe([cue.hook, Hook(self.site, when, split)])
        if not parts.found.any():
            return
        for metric, weights in zip(
            self.metrics, parts.values[parts.found].swapaxes(0, 1), strict=True
        ):
            yield Measure.mean({"age": "all"}, metric, weights.sum(axis=1))
            for age in range(1, weights.shape[1] + 1):
                yield Measure.mean({"age": age}, metric, weights[:, -age])
