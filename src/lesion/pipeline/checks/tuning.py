"""Lays out the pilots of a study, so that its agents are tuned with the same effort."""

from collections import defaultdict
from math import ceil

import numpy as np

from lesion.errors import SettingError
from lesion.study.conditions import Point
from lesion.study.grid import points
from lesion.study.model import Study, Subject
from lesion.training.recipes import LEARNING_RATE

_RATE = "training.learning_rate"
_WIDEST_FACTOR = 3  # how far an added learning rate may lie beyond the tuned ones


def pilots_of(study: Study) -> dict[str, list[Point]]:
    """Returns the values that each pilot tries, by agent. All agents of a variant get as many."""
    by_variant = defaultdict(list)
    for subject in study.subjects().values():
        if subject.agent.trained:
            by_variant[subject.variant].append(subject)
    pilots = {}
    for rivals in by_variant.values():
        _check_recipes(rivals)
        if rivals[0].training.recipe or any(subject.agent.tune for subject in rivals):
            count = max(len(points(subject.agent.tune)) for subject in rivals)
            for subject in rivals:
                pilots[subject.name] = _pilot_values(subject, count)
    return pilots


def _check_recipes(subjects: list[Subject]) -> None:
    """Raises unless all or none of the agents have `training.recipe`, which lets pilots pick among
    ready sets of training settings."""
    if len({subject.training.recipe for subject in subjects}) > 1:
        name = next(subject.base for subject in subjects if "recipe" in subject.agent.training)
        cause = "every agent gets the same tuning effort; give this under the study's `training`."
        raise SettingError(("agents", name, "training", "recipe"), cause)


def _pilot_values(subject: Subject, count: int) -> list[Point]:
    """Returns `count` combinations for an agent to try. If its `tune` has fewer, those are tried
    again at lower and higher learning rates, spaced evenly on a log scale."""
    tuned = points(subject.agent.tune)
    lacking = count - len(tuned)
    if not lacking:
        return tuned
    if _RATE in subject.swept:
        cause = (
            f"every agent gets {count} pilots, in which one with fewer settings to tune tries "
            f"other learning rates. As these are swept, give it a `tune` of {count} combinations."
        )
        raise SettingError(("agents", subject.base, "sweep"), cause)
    default_rate = subject.training.learning_rate
    if subject.training.recipe and _RATE not in subject.written:
        default_rate = LEARNING_RATE
    rates = [float(point.get(_RATE, default_rate)) for point in tuned]
    # New rates move out past all of those that are tuned already, so that none is tried twice.
    spread = max(rates) / min(rates)
    added = []
    for power in np.linspace(0, 1, ceil(lacking / (2 * len(tuned))) + 1)[1:]:
        for side in (-1, 1):
            for point, rate in zip(tuned, rates, strict=True):
                moved = rate * spread**side * _WIDEST_FACTOR ** (side * power)
                added.append(point | {_RATE: float(f"{moved:.3g}")})
    return tuned + added[:lacking]
