"""`do: top-k`"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from lesion import chance
from lesion.experiments.abilities import Unavailable
from lesion.experiments.analysis import Exhibit, LayerAnalysis, Measure
from lesion.experiments.lab import Lab
from lesion.experiments.maze.ranking import gather_units, rank_units
from lesion.experiments.maze.staging import unconstrained
from lesion.experiments.probes import Gauge, Probe
from lesion.study.fields import ONE_OR_MORE, Count
from lesion.tasks.cheese.scenes import ABSENT, Scenes, join_scenes

__all__ = ["TopK"]

_ERRORS_AT_K = 10


class TopK(LayerAnalysis):
    """Probes on the k units of each site that are most correlated with a target.

    `cheese` (whether there is one) and `wall` (whether one is right of the mouse) get a logistic
    probe and its balanced `accuracy`; `distance` a ridge probe and its `r2`. Each has an
    untrained and a shuffled baseline. `units` is less than k where the layer is smaller.

    Units are ranked and probes fitted on validation seeds, and scored on test seeds at other
    positions: other mouse cells, or for `distance` other pairs of mouse and cheese.
    """

    target: Literal["cheese", "distance", "wall"] = "cheese"
    mazes: Literal["empty", "real"] = "empty"
    k: Annotated[list[Count], Field(min_length=1), ONE_OR_MORE] = Field(default=[1, 10, 100, 1000])
    placings: Count = 4
    """Placings of mouse and cheese per validation seed."""

    metrics = ("accuracy", "shuffled", "untrained", "r2", "r2_shuffled", "r2_untrained", "units")

    def levels(self) -> list[dict[str, Any]]:
        return [{"site": site, "k": k} for site, k in product(self.sites, dict.fromkeys(self.k))]

    def measure(self, lab: Lab) -> Iterator[Measure | Exhibit]:
        fit, test = self._scenes(lab, held_out=False), self._scenes(lab, held_out=True)
        known, truth = self._truth(fit), self._truth(test)
        if len(set(known)) < 2 or len(set(truth)) < 2:
            raise Unavailable(f"the {self.target} does not vary over these scenes.")
        own, shuffled, untrained = (
            self.metrics[3:6] if self.target == "distance" else self.metrics[:3]
        )
        shuffle = chance.generator("shuffle", lab.run).permutation
        labels = {own: (known, truth), shuffled: (shuffle(known), shuffle(truth))}
        errors: dict[str, np.ndarray] = {}
        yield from self._probe(lab, fit, test, labels, errors)
        yield Exhibit(self._where_it_fails(test, errors))
        with suppress(Unavailable):  # an agent from outside has no untrained form
            yield from self._probe(
                lab.variant(checkpoint="initial"), fit, test, {untrained: labels[own]}
            )

    def _probe(
        self,
        lab: Lab,
        fit: Scenes,
        test: Scenes,
        labels: dict[str, tuple[np.ndarray, np.ndarray]],
        errors: dict[str, np.ndarray] | None = None,
    ) -> Iterator[Measure]:
        """`errors` receives each site's errors under the first labels, at the k nearest 10."""
        ranks = rank_units(lab, fit, self.sites, np.array([known for known, _ in labels.values()]))
        best = {site: units[:, : max(self.k)] for site, units in ranks.items()}
        shown = min(self.k, key=lambda k: abs(k - _ERRORS_AT_K))
        for site, values in gather_units(lab, join_scenes(fit, test), best):
            for i, (metric, pair) in enumerate(labels.items()):
                used = {k: min(k, values.shape[-1]) for k in self.k}
                scores = {
                    n: self._score(values[:, i, :n], *pair, metric) for n in set(used.values())
                }
                for k, count in used.items():
                    level = {"site": site, "k": k}
                    yield replace(scores[count][0], level=level)
                    if errors is not None and i == 0:
                        yield Measure.mean(level, "units", np.array([count]))
                        errors[site] = scores[used[shown]][1]

    def _score(
        self, values: np.ndarray, known: np.ndarray, truth: np.ndarray, metric: str
    ) -> tuple[Measure, np.ndarray]:
        fit, test = values[: len(known)], values[len(known) :]
        if self.target == "distance":
            misses = np.abs(Gauge(fit, known).predict(test) - truth)
            return Measure.mean({}, metric, 1 - misses**2 / truth.var()), misses
        probe = Probe(fit, known, logistic=True)
        score = probe.score(test, truth)
        return Measure({}, metric, "rate", score.accuracy, score.count), probe.predict(
            test
        ) != truth

    def _scenes(self, lab: Lab, held_out: bool) -> Scenes:
        task = unconstrained(lab, self.mazes)
        seeds = (lab.test if held_out else lab.validation).schedule.seeds
        copies = 1 if held_out else self.placings
        scenes = join_scenes(*(task.scenes(seeds, placing) for placing in range(copies)))
        if self.target == "cheese":
            scenes.cheese[1::2] = ABSENT
        position = [*scenes.mouse.T, *(scenes.cheese.T if self.target == "distance" else ())]
        scenes = scenes.take(
            np.flatnonzero((chance.integers(3, "held out", *position) == 0) == held_out)
        )
        if not held_out:
            return scenes
        # An empty maze repeats itself, and a repeat is no new evidence.
        whole = np.column_stack(
            [scenes.walls.reshape(len(scenes), task.side**2), scenes.mouse, scenes.cheese]
        )
        return scenes.take(np.unique(whole, axis=0, return_index=True)[1])

    def _truth(self, scenes: Scenes) -> np.ndarray:
        if self.target == "distance":
            return scenes.distance()
        if self.target == "wall":
            return (~scenes.is_open(scenes.mouse + np.array([1, 0]))).astype(int)
        return (scenes.cheese[:, 0] != ABSENT).astype(int)

    def _where_it_fails(self, test: Scenes, errors: dict[str, np.ndarray]) -> dict[str, Any]:
        distances = np.where(test.cheese[:, 0] == ABSENT, 0, test.distance().round()).astype(int)
        steps = np.unique(distances[distances > 0]).tolist()
        means = {
            s: [round(float(e[distances == d].mean()), 4) for d in steps] for s, e in errors.items()
        }
        return {
            "k": min(self.k, key=lambda k: abs(k - _ERRORS_AT_K)),
            "distances": steps,
            "errors": means,
        }
