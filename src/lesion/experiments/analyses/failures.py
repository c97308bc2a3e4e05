"""`do: failures`"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from lesion.experiments.abilities import Unavailable
from lesion.experiments.analysis import Analysis, Measure
from lesion.experiments.bench import Reading
from lesion.experiments.donors import twin_readings, twins_of
from lesion.experiments.lab import Lab
from lesion.experiments.probes import Probe
from lesion.experiments.timing import DECISION
from lesion.rollout.trace import NEVER
from lesion.study.fields import ONE_OR_MORE
from lesion.tasks.base import NO_ANSWER

__all__ = ["Failures"]

Checkpoint = Literal["selected", "early", "initial"]


class Failures(Analysis):
    """Sorts each cue's episodes by where the choice went wrong. The four shares sum to 1.

    `type_1` (readout): the choice is wrong, though a probe reads the cue from the site in both
    the episode and its twin. `type_2` (aggregation): it is wrong, and the probe does not.
    `unreached`: the episode had no decision. The rest are `right`.
    """

    checkpoint: Annotated[list[Checkpoint], Field(min_length=1), ONE_OR_MORE] = Field(
        default=["early", "selected"]
    )

    metrics = ("right", "type_1", "type_2", "unreached")

    @property
    def needs_cues(self) -> bool:
        return True

    def levels(self) -> list[dict[str, Any]]:
        return [{"checkpoint": name} for name in dict.fromkeys(self.checkpoint)]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        twins_of(lab.test)  # without twins, say so rather than skip every level
        for level in self.levels():
            with suppress(Unavailable):  # an outside agent has one checkpoint
                version = lab.variant(checkpoint=level["checkpoint"])
                for metric, outcome in zip(self.metrics, self._sorted(version), strict=True):
                    yield Measure.rate(level, metric, outcome)
                    for label in np.unique(version.test.labels[version.test.labels >= 0]):
                        own = outcome[version.test.labels == label]
                        yield Measure.rate(level, metric, own, cue=str(lab.task.cues[label]))

    def _sorted(self, lab: Lab) -> list[np.ndarray]:
        control = lab.test.control
        reached = control.decision != NEVER
        right = control.choices() == control.answer
        if control.success is not None:  # for a task that names no correct action
            right = np.where(control.answer == NO_ANSWER, control.success, right)
        elif (control.answer == NO_ANSWER).all():
            raise Unavailable("the task gives neither info['answer'] nor info['is_success'].")
        wrong, readable = reached & ~right, self._readable(lab)
        return [reached & right, wrong & readable, wrong & ~readable, ~reached]

    def _readable(self, lab: Lab) -> np.ndarray:
        """Both twins must be read rightly, or a probe that always says one cue would pass."""
        readable = np.zeros(len(lab.test.schedule), bool)
        (fit,) = lab.validation.read(self.site, [DECISION])
        with suppress(Unavailable):  # too few decisions to fit on: nothing is shown to be stored
            probe = Probe(fit.flat, lab.validation.labels[fit.found])
            own, twin, paired = twin_readings(lab.test, self.site)
            labels = (lab.test.labels, twins_of(lab.test)[0].labels)
            readable = paired & _reads(probe, own, labels[0]) & _reads(probe, twin, labels[1])
        return readable


def _reads(probe: Probe, reading: Reading, labels: np.ndarray) -> np.ndarray:
    return probe.predict(reading.values.reshape(len(labels), -1)) == labels
