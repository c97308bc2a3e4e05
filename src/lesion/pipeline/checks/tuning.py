"""Lays out the pilots of a study, so that its agents are tuned with the same effort."""

from collections import defaultdict

import numpy as np

from lesion.errors import SettingError
from lesion.study.conditions import Point
from lesion.study.grid import points
from lesion.study.model import Study, Subject
from lesion.training.recipes import LEARNING_RATE

_RATE, _WIDEST_FACTOR = "training.learning_rate", 3


def pilots_of(study: Study) -> dict[str, list[Point]]:
    """By agent, the values of each pilot. Those that meet one variant all get as many."""
    rivals, found = defaultdict(list), dict[str, list[Point]]()
    for subject in (one for one in study.subjects().values() if one.agent.trained):
        rivals[subject.variant].append(subject)
    for own in rivals.values():
        _check_recipes(own)
        most = max(len(points(one.agent.tune)) for one in own)
        if own[0].training.recipe or any(one.agent.tune for one in own):
            found |= {one.name: _filled(one, most) for one in own}
    return found


def _check_recipes(subjects: list[Subject]) -> None:
    if len({one.training.recipe for one in subjects}) > 1:
        name = next(one.base for one in subjects if "recipe" in one.agent.training)
        cause = "every agent gets the same tuning effort; give this under the study's `training`."
        raise SettingError(("agents", name, "training", "recipe"), cause)


def _filled(subject: Subject, count: int) -> list[Point]:
    """An agent with fewer combinations of its own tries those again, at other learning rates."""
    own = points(subject.agent.tune)
    lacking, rate = count - len(own), subject.training.learning_rate
    if lacking and _RATE in subject.swept:
        cause = (
            f"every agent gets {count} pilots, in which one with fewer settings to tune tries "
            f"other learning rates. As these are swept, give it a `tune` of {count} combinations."
        )
        raise SettingError(("agents", subject.base, "sweep"), cause)
    rate = LEARNING_RATE if subject.training.recipe and _RATE not in subject.written else rate
    rungs = -(-lacking // (2 * len(own)))
    powers = [side * power for power in np.linspace(0, 1, rungs + 1)[1:] for side in (-1, 1)]
    tried = [float(point.get(_RATE, rate)) for point in own]
    more = [
        point | {_RATE: float(f"{edge * _WIDEST_FACTOR**power:.3g}")}
        for power in powers
        for point, edge in zip(own, _edges(tried, power), strict=True)
    ]
    return own + more[:lacking]


def _edges(rates: list[float], power: float) -> list[float]:
    """Rates that are tuned already move out past all of those, so that none is tried twice."""
    return [rate * (max(rates) / min(rates)) ** float(np.sign(power)) for rate in rates]
