"""What pilot runs found, and the settings that follow from their validation scores."""

from collections.abc import Collection, Sequence
from math import hypot
from typing import Self

from lesion.files import Record
from lesion.rollout.trace import Scores
from lesion.study.conditions import Point

RACE_EPISODES = 32
_SHARE, _SHORTEST_ROUND, _CLEAR = 10, 3000, 3


class Heat(Record):
    """One recipe in one round of a race: its validation return after so many steps."""

    steps: int
    mean: float | None
    """None if it has diverged."""
    error: float = 0.0
    """The standard error of that mean, over episodes."""


Race = dict[str, list[Heat]]
"""By recipe, the rounds that it took part in."""


def rounds(allowance: int) -> list[int]:
    """The steps at which each ends. They double, up to a tenth of a full run's."""
    ends = [max(1, allowance // _SHARE)]
    while ends[0] // 2 >= _SHORTEST_ROUND:
        ends.insert(0, ends[0] // 2)
    return ends if len(ends) > 2 else ends[-1:]  # in two, none could drop out before the end


def contenders(race: Race, done: int) -> list[str]:
    """Those that go on after so many rounds; none if one is left. It takes two rounds of being
    clearly behind to drop out, since a run's early progress comes in leaps."""
    left = [name for name, heats in race.items() if len(heats) >= done]
    if done >= 2:
        left = [n for n in left if n in _level(race, done - 1) + _level(race, done - 2)]
    return left if len(left) > 1 else []


def winner(race: Race, barred: Collection[str] = ()) -> str:
    """Of those that are not `barred`, the first that is not clearly behind in their last round."""
    race = {name: heats for name, heats in race.items() if name not in barred}
    return [*_level(race, max(map(len, race.values())) - 1), *race][0]


def _level(race: Race, number: int) -> list[str]:
    """Those that are within a few standard errors of that round's best."""
    heats = {name: own[number] for name, own in race.items() if len(own) > number}
    scores = {name: (one.mean, one.error) for name, one in heats.items() if one.mean is not None}
    best, doubt = max(scores.values(), default=(0, 0))
    return [n for n, (mean, error) in scores.items() if best - mean <= _CLEAR * hypot(doubt, error)]


class Pilot(Record):
    """`pilots/<agent>/<number>.json`: one combination of the values to tune."""

    values: Point
    allowance: int
    """The steps of a full run, of which a race may take a share."""
    race: Race = {}
    """For `recipe: auto`, each recipe's rounds."""
    recipes: dict[str, Point] = {}
    """Their settings, by dotted key."""
    short_sighted: list[str] = []
    """Those that cannot win, since the task's rewards come too late for their discount."""
    best: Scores | None = None
    """Where values are tuned: those of a full run's selected checkpoint."""
    diverged: bool = False
    steps: int = 0
    """All that it trained for."""

    @property
    def recipe(self) -> str | None:
        if self.race:
            return winner(self.race, self.short_sighted)
        return next(iter(self.recipes), None)

    @property
    def raced_fairly(self) -> bool:
        """Whether each recipe got the rounds that the rule gives it, and no others."""
        ends, due = rounds(self.allowance), dict.fromkeys(self.recipes if self.race else (), 0)
        for done in range(len(ends)):
            due |= dict.fromkeys(contenders(self.race, done), done + 1)
        heats = [pair for own in self.race.values() for pair in zip(own, ends, strict=False)]
        whole = all(heat.mean is None or heat.steps >= end for heat, end in heats)
        return whole and due == {name: len(own) for name, own in self.race.items()}

    @property
    def settings(self) -> Point:
        return self.recipes.get(self.recipe or "", {}) | self.values


class Tuning(Record):
    """An agent's pilots, and the number of the one whose settings its runs take."""

    pilots: list[Pilot]
    chosen: int

    @classmethod
    def of(cls, pilots: Sequence[Pilot], by: Sequence[str]) -> Self:
        """The best by these validation scores, in order; of equals, the first that finished."""

        def merit(number: int) -> list[float]:
            scores = (pilots[number].best or Scores()).by_name()
            scores["smin"] = scores["success"] if scores["smin"] is None else scores["smin"]
            return [*(scores[key] or 0 for key in by), not pilots[number].diverged]

        return cls(pilots=list(pilots), chosen=max(range(len(pilots)), key=merit))

    @property
    def settings(self) -> Point:
        return self.pilots[self.chosen].settings
