"""The analysis behind `stores-cue`: can any probe read the cue from the state?"""

from collections.abc import Iterator

import numpy as np

from lesion.agents.base import STATE
from lesion.agents.hooks import Hook
from lesion.experiments.analysis import Analysis, Measure
from lesion.experiments.episodes import Activations, EpisodeSet
from lesion.experiments.lab import Lab
from lesion.experiments.probes import Decoder, Rows, best_kind
from lesion.experiments.timing import RECALL
from lesion.experiments.yoke import play_yoked
from lesion.study.metrics import Metric

_EVIDENT = 0.75  # an accuracy at which there is no need to compare twins
_TRACE = 0.1  # of a unit's spread


class CueStorage(Analysis):
    """At the first decision from memory: `two_way` is how often the best of a linear and two
    non-linear probes prefers the true cue to another. Where they fail, `twins_differ` says
    whether the cue moves the state all the same."""

    metrics = (Metric.rate("two_way"), Metric.rate("twins_differ"))

    @property
    def needs_cues(self) -> bool:
        return True

    def measure(self, lab: Lab) -> Iterator[Measure]:
        fitting, scoring = _rows(lab.validation), _rows(lab.test)
        score = Decoder(fitting, best_kind(fitting)[0]).score(scoring)
        yield Measure({}, "two_way", "rate", score.accuracy, score.count)
        if score.accuracy < _EVIDENT and lab.test.yoke.usable and not lab.test.yoke.strays.any():
            yield Measure.of_run({}, "twins_differ", _twins_differ(lab.test))


def _rows(episode_set: EpisodeSet) -> Rows:
    (reading,) = episode_set.read(STATE, [RECALL])
    return Rows(reading.flat, episode_set.labels_at(episode_set.control.recall)[reading.found])


def _twins_differ(episode_set: EpisodeSet) -> bool:
    (own,), twin = episode_set.read(STATE, [RECALL]), Activations(len(episode_set.schedule))
    hook = Hook(STATE, RECALL.firing(episode_set.control.recall), twin.keep)
    play_yoked(episode_set.runner, episode_set.twins.schedule, episode_set.control, [hook])
    both = own.found & twin.found & episode_set.yoke.honoured
    if not both.any():
        return False
    gaps = np.sqrt(np.square(own.values[both] - twin.values[both], dtype=float).mean(axis=0))
    rounding = 1e-5 * np.abs(own.flat).mean(axis=0)
    return bool((gaps > _TRACE * own.flat.std(axis=0, dtype=float) + rounding).any())
